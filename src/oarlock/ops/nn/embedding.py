"""Ops on class numbers and token ids: embeddings, one-hot codes and masks."""

from __future__ import annotations

import math
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import (
    REAL_FLOAT,
    DTypeAttribute,
    DTypeLike,
    Int64,
    IntLike,
    IntScalar,
    Size,
    Tensor,
    as_int,
    elementwise,
    native,
    public,
    surely,
    truncated,
    violated,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.define.checks import checked_ids_op
from oarlock.ops.define.lazy_copies import without_gradient
from oarlock.ops.index.gather import gather_op
from oarlock.ops.index.scatter import scatter_along
from oarlock.ops.linalg.norms import vector_norm
from oarlock.ops.shape.reshape import with_shape


@elementwise(REAL_FLOAT)
def divide_gradient_op(x: Tensor, divisor: Tensor) -> Tensor:
    return x * 1


divide_gradient_op.gradient(lambda grad, out, x, divisor: grad / divisor)


def _row_numbers(x: Tensor, weight: Tensor) -> Tensor:
    if weight.ndim != 2:
        raise ValueError(f"the weight must be a matrix, got shape {list(weight._shape)}.")
    ids = checked_ids_op(x, count=weight._shape[0], what="id")
    return ids if x.ndim == 1 else with_shape(ids, [math.prod(x._shape)])


def padding_row(padding_idx: int | None, rows: Size) -> Any:
    """`padding_idx` counted from 0."""
    if padding_idx is None:
        return None
    if violated(padding_idx < -rows) or violated(padding_idx >= rows):
        raise ValueError(f"padding_idx must be from {-rows} to {rows - 1}, got {padding_idx}.")
    return padding_idx + rows if padding_idx < 0 else padding_idx


@public()
def embedding_renorm_(x: Tensor, weight: Tensor, max_norm: float, norm_type: float = 2.0) -> Tensor:
    """Shrink, in place, the rows of `weight` that `x` names to a norm of at most `max_norm`."""
    ids = _row_numbers(x, weight)
    with ops.no_grad():
        rows = gather_op(weight, ids, axis=0)
        norms = vector_norm(rows, norm_type, 1, keepdim=True)
        weight[ids] = ops.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    return weight


@public()
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """Look up a row of `weight` for each id. The id `padding_idx` gives zeros and no gradient.

    `sparse` is a hint: the gradient is dense.

    >>> paddle.nn.functional.embedding(paddle.to_tensor([1]), paddle.eye(2)).tolist()
    [[0.0, 1.0]]
    """
    ids = _row_numbers(x, weight)
    if max_norm:
        embedding_renorm_(x, weight, max_norm, norm_type)
    rows = gather_op(weight, ids, axis=0)
    if scale_grad_by_freq:
        none = ops.zeros(weight._shape[:1], dtypes.int64)
        counts = gather_op(scatter_along(none, ids, ops.ones_like(ids), 0, "add"), ids, axis=0)
        rows = divide_gradient_op(rows, ops.unsqueeze(counts, 1))
    if padding_idx is not None:
        padded = ids == padding_row(padding_idx, weight._shape[0])
        rows = ops.where(ops.unsqueeze(padded, 1), 0, rows)
    return rows if x.ndim == 1 else with_shape(rows, (*x._shape, weight._shape[1]))


@public()
def one_hot(x: Tensor, num_classes: IntLike = -1, name: str | None = None) -> Tensor:
    """Add a last axis that holds 1 at each class number. -1 classes means as many as `x` needs.

    >>> paddle.nn.functional.one_hot(paddle.to_tensor([2, 0]), 3).tolist()
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    count = as_int(truncated(num_classes), "num_classes")
    if type(count) is int and count == -1:
        count = as_int(ops.max(x)) + 1
    ids = checked_ids_op(x, count=count, what="class number")
    return ops.cast(ops.unsqueeze(ids, -1) == ops.arange(count), dtypes.float32)


@public()
def sequence_mask(
    x: Tensor, maxlen: IntLike | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Tensor:
    """Add a last axis that holds 1 within each length. No or a negative `maxlen` is the longest."""
    count = -1 if maxlen is None else as_int(truncated(maxlen), "maxlen")
    if surely(count < 0):
        count = 0 if surely(math.prod(x._shape) == 0) else as_int(ops.cast(ops.max(x), "int64"))
    return ops.cast(ops.arange(count) < ops.unsqueeze(x, -1), dtype)


@elementwise(REAL_FLOAT)
def label_smooth_op(label: Tensor, prior: Tensor, epsilon: Tensor) -> Tensor:
    return (1 - epsilon) * label + epsilon * prior


@public()
def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """Mix one-hot labels with the share `epsilon` of `prior_dist`, which is uniform by default."""
    if not 0 <= epsilon <= 1:
        raise ValueError(f"epsilon must be from 0 to 1, got {epsilon}.")
    classes = label._shape[axis_of(label, -1)]
    if prior_dist is None:
        return label_smooth_op(label, 1 if surely(classes == 0) else 1 / classes, epsilon)
    prior = without_gradient(prior_dist)
    is_number = surely(math.prod(prior._shape) == 1)
    return label_smooth_op(label, with_shape(prior, [] if is_number else [classes]), epsilon)


# Paddle's op types.


# Where a cluster kept the table while it was trained.
SERVER_HINTS = """is_sparse is_distributed remote_prefetch entry entry_config table_class
    table_names trainer_id slot grad_inplace epmap height_sections""".split()


@native(pir=False, slots={"weight": "W"}, hints=SERVER_HINTS, functions="embedding")
def lookup_table_native(ids: Tensor, weight: Tensor, padding_idx: Int64 = -1) -> Tensor:
    """Its ids have a last axis of size 1."""
    return embedding_native(with_shape(ids, ids._shape[:-1]), weight, padding_idx)


@native(
    legacy="one_hot_v2",
    slots={"num_classes": "depth"},
    tensors={"num_classes": "depth_tensor"},
    fixed={"dtype": 5},
)
def one_hot_native(
    x: Tensor, num_classes: IntScalar, *, allow_out_of_range: bool = False
) -> Tensor:
    if allow_out_of_range:
        return ops.cast(ops.unsqueeze(x, -1) == ops.arange(as_int(num_classes)), dtypes.float32)
    return one_hot(x, num_classes)


@native(
    legacy="lookup_table_v2",
    slots={"x": "Ids", "weight": "W", "sparse": "is_sparse"},
    hints=SERVER_HINTS,
    amp="always_wide",
)
def embedding_native(
    x: Tensor, weight: Tensor, padding_idx: Int64 = -1, sparse: bool = False
) -> Tensor:
    return embedding(x, weight, None if padding_idx == -1 else padding_idx)


@native(slots={"max_len": "maxlen"}, tensors={"max_len": "MaxLenTensor"}, results="Y")
def sequence_mask_native(
    x: Tensor, max_len: IntScalar = -1, out_dtype: DTypeAttribute = None
) -> Tensor:
    return sequence_mask(x, max_len, out_dtype or dtypes.int64)


@native(slots={"label": "X"})
def label_smooth_native(label: Tensor, prior_dist: Tensor | None, epsilon: float = 0.0) -> Tensor:
    return label_smooth(label, prior_dist, epsilon)
