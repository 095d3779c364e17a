"""Functions that make tensors, under the path that Paddle has for them."""

from __future__ import annotations

from oarlock import ops as _ops
from oarlock.ops.define import DTypeLike, Operand, ShapeLike, Tensor
from paddle import _paths
from paddle.tensor._names import finder as _finder

__getattr__ = _finder(__name__)


def fill_constant(
    shape: ShapeLike,
    dtype: DTypeLike,
    value: Operand,
    force_cpu: bool = False,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`paddle.full` with the older order of arguments."""
    return _ops.full(shape, value, dtype, out=out)


_paths.complete(__name__)
