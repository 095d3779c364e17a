"""Elementwise functions of sparse tensors. Those of one operand map zero to zero."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import DTypeLike, Tensor, as_dtype, check_choice, public
from oarlock.ops.sparse.tensor import (
    SparseTensor,
    by_element,
    check_same_shape,
    distinct,
    positions_of,
    sparse_operand,
    values_at,
)


def on_values(function: Callable[..., Tensor], x: Tensor, *args: Any) -> Tensor:
    stored = distinct(x)
    return stored._with(function(stored._values, *args))


def _unary(op: str) -> Callable[..., Tensor]:
    def function(x: Tensor, name: str | None = None) -> Tensor:
        return on_values(getattr(ops, op), x)

    function.__name__ = function.__qualname__ = op
    function.__doc__ = f"Apply `paddle.{op}` to the stored elements."
    return public()(function)


abs, neg, sqrt, square, isnan = map(_unary, ["abs", "neg", "sqrt", "square", "isnan"])
sin, tan, asin, atan = map(_unary, ["sin", "tan", "asin", "atan"])
sinh, tanh, asinh, atanh = map(_unary, ["sinh", "tanh", "asinh", "atanh"])
log1p, expm1, deg2rad, rad2deg = map(_unary, ["log1p", "expm1", "deg2rad", "rad2deg"])


@public()
def pow(x: Tensor, factor: float, name: str | None = None) -> Tensor:
    """Raise the stored elements to the power `factor`. The others stay zero."""
    return on_values(ops.pow, x, factor)


@public()
def cast(
    x: Tensor,
    index_dtype: DTypeLike | None = None,
    value_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> SparseTensor:
    """Convert the indices, the values or both."""
    x = distinct(x)
    result = x._with(
        ops.clone(x._values if value_dtype is None else ops.cast(x._values, value_dtype))
    )
    if index_dtype is not None:
        index = result._index_dtype = as_dtype(index_dtype)
        choices = [dtypes.uint8, dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64]
        check_choice("index_dtype", index, choices)
        if (largest := x._largest_index()) > np.iinfo(index.numpy).max:
            raise ValueError(f"the index {largest} does not fit in {index.label}.")
    return result


def _on_union(function: Callable[..., Tensor], x: SparseTensor, y: SparseTensor) -> Tensor:
    check_same_shape(x, y)
    x, y = by_element(x, len(y._positions)).coalesce(), by_element(y, len(x._positions)).coalesce()
    if np.array_equal(x._keys, y._keys):
        return x._with(function(x._values, y._values))
    positions = positions_of(np.union1d(x._keys, y._keys), x._shape[: len(x._positions)])
    inner = x._values._shape[1:]
    union = x._with(ops.zeros([positions.shape[1], *inner], dtypes.bool), positions)
    return union._with(function(values_at(x, union), values_at(y, union)))


def _sum(function: Callable[..., Tensor], x: Tensor, y: Tensor) -> Tensor:
    x = sparse_operand(x)
    if isinstance(y, Tensor) and y.is_dense() and y.ndim == 1 and x.dense_dim():
        return on_values(function, x, y)
    return _on_union(function, x, sparse_operand(y, "y"))


@public()
def add(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Add sparse tensors of one shape. A dense vector `y` is a bias for the stored slices."""
    return _sum(ops.add, x, y)


@public()
def subtract(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Subtract as `add` adds."""
    return _sum(ops.subtract, x, y)


def _scaled(function: Callable[..., Tensor], x: Tensor, y: Any) -> Tensor:
    """The stored elements of `x` with a number, or with those of a dense tensor at their places."""
    x = distinct(x)
    if isinstance(y, Tensor) and y.ndim:
        x = x if y.ndim <= x.dense_dim() else by_element(x)
        if y.ndim > x.dense_dim():
            if np.broadcast_shapes(x._shape, y._shape) != x._shape:
                check_same_shape(x, y)
            along = x._positions[-y.ndim :] * (np.array(y._shape) > 1)[:, None]
            y = values_at(y, SparseTensor(along, x._values, y._shape))
    elif not isinstance(y, Tensor | numbers.Number):
        sparse_operand(y, "y")
    return x._with(function(x._values, y))


@public()
def multiply(x: Tensor, y: Tensor | float, name: str | None = None) -> Tensor:
    """Multiply by a sparse tensor of the same shape, a dense one that broadcasts, or a number."""
    if isinstance(y, SparseTensor):
        return _on_union(ops.multiply, sparse_operand(x), y)
    return _scaled(ops.multiply, x, y)


@public()
def divide(x: Tensor, y: Tensor | float, name: str | None = None) -> Tensor:
    """Divide as `multiply` multiplies. As 0 / 0 is NaN, a sparse `y` stores every position."""
    if not isinstance(y, SparseTensor):
        return _scaled(ops.divide, x, y)
    check_same_shape(x := sparse_operand(x), y)
    outer = x._shape[: len(x._positions)]
    positions = np.indices(outer).reshape(len(outer), -1)
    quotient = ops.divide(x.to_dense(), y.to_dense())
    return x._with(ops.reshape(quotient, [positions.shape[1], *x._shape[len(outer) :]]), positions)


@public()
def is_same_shape(x: Tensor, y: Tensor) -> bool:
    """Whether the tensors, sparse or dense, have one shape."""
    return x._shape == y._shape


# Dense ops use operators too, so these leave out what touches only stored elements: biases, powers.
for _name, _operator in {
    "add": lambda x, y: add(x, sparse_operand(y, "y")),
    "sub": lambda x, y: subtract(x, sparse_operand(y, "y")),
    "mul": multiply,
    "rmul": multiply,
    "truediv": divide,
    "neg": neg,
    "abs": abs,
}.items():
    setattr(SparseTensor, f"__{_name}__", _operator)
