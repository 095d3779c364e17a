"""Checks that many families share. Those on data are ops, so that a graph makes them too."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core import dtypes
from oarlock.ops.define import ArgumentTypeError, Array, Primitive, Size, Spec, Tensor, saves


class OutOfRangeError(IndexError, ValueError, RuntimeError):
    """An index beyond an axis. Which of the three Paddle raises depends on the op."""


def check_floats(x: Spec | Tensor) -> None:
    if not x.dtype.is_floating_point:
        raise ArgumentTypeError(f"expected floats, got {x.dtype.label}. Convert them with astype.")


def check_ordered(x: Spec | Tensor) -> None:
    if x.dtype.is_complex:
        raise ArgumentTypeError("complex numbers have no order. Compare their abs or real.")


class Require(Primitive):
    """`x`, if all of a condition on data holds. It raises when the op runs, in a graph too."""

    def infer(self, x: Spec, condition: Spec, *, message: str) -> Spec:
        return x

    def kernel(self, x: Array, condition: Array, *, message: str) -> Array:
        if not condition.all():
            raise ValueError(message)
        return x

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, condition: Spec, *, message: str) -> Any:
        return grad, None


class CheckedIds(Primitive):
    """Ids as int64, which must be from 0 to below `count`. The `ignored` one becomes 0."""

    def infer(self, ids: Spec, *, count: Size, what: str, ignored: int | None = None) -> Spec:
        if not ids.dtype.is_integer:
            raise ArgumentTypeError(
                f"each {what} must be an integer, got {ids.dtype.label}. Convert them with astype."
            )
        return Spec(ids.shape, dtypes.int64)

    def kernel(self, ids: Array, *, count: int, what: str, ignored: int | None = None) -> Array:
        result = ids.astype(np.int64, order="C")
        if ignored is not None:
            result[result == ignored] = 0
        if result.size and (unsigned := result.view(np.uint64)).max() >= count:
            raise OutOfRangeError(
                f"each {what} must be from 0 to {count - 1}, got {result[unsigned >= count][0]}."
            )
        return result


require_op, checked_ids_op = Require(), CheckedIds()
