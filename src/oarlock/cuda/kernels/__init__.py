"""Tuned kernels, one file a family. Each is attached to the op whose reference it replaces."""

from oarlock.cuda.kernels import (
    attention,
    convolution,
    indexing,
    linalg,
    normalization,
    pooling,
    products,
    random,
    recurrence,
    reductions,
    resizing,
    searching,
    softmax,
)
