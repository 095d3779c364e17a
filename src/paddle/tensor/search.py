"""Searching and sorting, under the path that Paddle has for them."""

from oarlock import ops as _ops
from oarlock.core.tensor import Tensor as _Tensor
from paddle.tensor._names import finder as _finder


def _restrict_nonzero(condition: _Tensor, total_true_num: int) -> _Tensor:
    """`nonzero`, for a caller who knows how many elements are true."""
    found = _ops.nonzero(condition)
    return _ops.reshape(found, [total_true_num, condition.ndim])


__getattr__ = _finder(__name__)
