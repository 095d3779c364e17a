"""A tensor's sizes, as tensors."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import Tensor, native, public, unary


@public()
def shape(input: Tensor) -> Tensor:
    """Return the sizes as an int64 vector. In a graph it has the real ones when that runs."""
    return ops.to_tensor(input._shape, dtypes.int64)


@public(method=True)
def numel(x: Tensor, name: str | None = None) -> Tensor:
    """Return the number of elements as a 0-d int64 tensor."""
    return ops.full([], math.prod(x._shape), dtypes.int64)


@public(method=True)
def rank(input: Tensor) -> Tensor:
    """Return the number of axes as a 0-d int32 tensor."""
    return ops.full([], input.ndim, dtypes.int32)


@public(method=True)
def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether there are no elements, as a 0-d bool tensor."""
    return numel(x) == 0


# Paddle's op types.


is_empty_native = unary("is_empty", is_empty)
numel_native = unary("numel", numel, legacy="size", slots={"x": "Input"})


@native()
def shape_native(input: Tensor) -> Tensor:
    return ops.to_tensor(list(input._shape), dtypes.int32)


@native(slots={"input": "input"}, results="out")
def shape64_native(input: Tensor) -> Tensor:
    return shape(input)
