"""Marking a tensor as the loss."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.ops.nn.loss_natives import identity_loss_native

REDUCTIONS = ("sum", "mean", "none")


def identity_loss(x: Tensor, reduction: str | int = "none") -> Tensor:
    """Return the ``"sum"`` or ``"mean"`` of `x`, or a copy. The three are also 0, 1 and 2."""
    if isinstance(reduction, str):
        if reduction.lower() not in REDUCTIONS:
            raise TypeError(
                f"identity_loss: reduction must be one of {REDUCTIONS}, got {reduction!r}."
            )
        reduction = REDUCTIONS.index(reduction.lower())
    return identity_loss_native(x, reduction)
