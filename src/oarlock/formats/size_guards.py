"""What a model's graph takes for granted about its sizes. A call that differs runs op by op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.dispatch import Attrs, Op
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import Condition, Dim
from oarlock.ops.define import as_axes, as_ints


class WrongGuess(ValueError):
    """The graph of a model does not hold for these sizes."""


class Guess(Op):
    name = "guess"
    has_effect = True

    def infer(self, **attrs: Any) -> tuple[()]:
        return ()

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> tuple[()]:
        if not (condition := Condition(**attrs)).holds({}):
            raise WrongGuess(
                f"the number of axes of a result depends on a size, and {condition} does not hold. "
                "Give the model fixed sizes, or run it in a predictor."
            )
        return ()


guess_op = Guess()


def guard_squeeze(x: Tensor, axes: Any) -> None:
    """A graph drops an axis of unknown size if it is named, and otherwise keeps it."""
    named = as_ints(axes)
    for axis in as_axes(list({at % max(x.ndim, 1) for at in named}), x.ndim):
        if isinstance(size := x._shape[axis], Dim):
            guess_op(relation="==" if named else "!=", left=size, right=1)
