"""Tuned kernels, one file a family. Each replaces the reference kernel of the op that it names."""

from oarlock.cpu.kernels import (
    attention,
    convolution,
    copying,
    fused_sums,
    gemm,
    indexing,
    normalization,
    pooling,
    random,
    reductions,
    softmax,
    sorting,
)
from oarlock.cpu.kernels.selection import SELECTORS
