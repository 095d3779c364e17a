"""Tensors that store only some of their elements, as COO or CSR."""

from oarlock.ops.sparse.arithmetic import (
    abs,
    add,
    asin,
    asinh,
    atan,
    atanh,
    cast,
    deg2rad,
    divide,
    expm1,
    is_same_shape,
    isnan,
    log1p,
    multiply,
    neg,
    pow,
    rad2deg,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
)
from oarlock.ops.sparse.creation import mask_as, sparse_coo_tensor, sparse_csr_tensor
from oarlock.ops.sparse.products import addmm, masked_matmul, matmul, mv, pca_lowrank
from oarlock.ops.sparse.shaping import coalesce, reshape, slice, sum, transpose
from paddle import _paths
from paddle.sparse import nn

__all__ = [
    "abs",
    "add",
    "addmm",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cast",
    "coalesce",
    "deg2rad",
    "divide",
    "expm1",
    "is_same_shape",
    "isnan",
    "log1p",
    "mask_as",
    "masked_matmul",
    "matmul",
    "multiply",
    "mv",
    "neg",
    "pca_lowrank",
    "pow",
    "rad2deg",
    "reshape",
    "sin",
    "sinh",
    "slice",
    "sparse_coo_tensor",
    "sparse_csr_tensor",
    "sqrt",
    "square",
    "subtract",
    "sum",
    "tan",
    "tanh",
    "transpose",
]


_paths.complete(__name__)
