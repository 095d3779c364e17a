"""Tuned kernels, one file a family. Products, convolution and attention have their own packages."""

from oarlock.cpu.kernels import (
    copying,
    fused_sums,
    indexing,
    normalization,
    pooling,
    random,
    reductions,
    rotation,
    sampling,
    softmax,
    sorting,
    suppression,
)
