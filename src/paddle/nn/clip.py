"""Limits on gradients, for an optimizer. Parameters without `need_clip` are spared."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor
from oarlock.ops.define.writes import update, updates_together
from oarlock.ops.optimizers.updates import sum_of_squares_op, times_op

Pairs = Sequence[tuple[Tensor, Any]]


def _squared_l2_norm(x: Tensor) -> Tensor:
    """Of shape [1], as the libraries that define their own clipping concatenate these."""
    return ops.reshape(sum_of_squares_op(x), [1])


def _shrinkage(squared_norm: Tensor, limit: float) -> Tensor:
    norm = ops.sqrt(squared_norm)
    return ops.where(norm <= limit, 1.0, limit / norm)


def clip_by_norm(x: Tensor, max_norm: float, name: str | None = None) -> Tensor:
    """Scale `x` down, if need be, so that its L2 norm is at most `max_norm`."""
    return ops.cast(x * _shrinkage(sum_of_squares_op(x), max_norm), x.dtype)


class ClipGradBase:
    """Maps (parameter, gradient) pairs to clipped pairs. Subclasses define `_dygraph_clip`."""

    def __call__(self, params_grads: Pairs) -> Pairs:
        with scoped(grad_enabled=False):
            return self._dygraph_clip(params_grads)

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        return [
            (p, self._clip(g) if getattr(p, "need_clip", True) else g)
            for p, g in params_grads
            if g is not None
        ]

    def _pir_clip(self, params_grads: Pairs) -> Pairs:
        """A Program is clipped as eager tensors are."""
        return self._dygraph_clip(params_grads)

    _static_clip = _pir_clip

    def _clip(self, grad: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _dygraph_clip.")


class ClipGradByValue(ClipGradBase):
    """Keep each element of each gradient between `min`, by default ``-max``, and `max`."""

    def __init__(self, max: float, min: float | None = None) -> None:
        if min is None and not max > 0:
            raise AssertionError(f"ClipGradByValue: without min, max must be positive, got {max}.")
        self.max, self.min = float(max), float(-max if min is None else min)

    def _clip(self, grad: Tensor) -> Tensor:
        return ops.clip(grad, self.min, self.max)

    def __str__(self) -> str:
        return f"Clip Gradient By Value, min = {self.min:f}, max={self.max:f}"


class ClipGradByNorm(ClipGradBase):
    """Keep the L2 norm of each gradient at most `clip_norm`."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = float(clip_norm)

    def _clip(self, grad: Tensor) -> Tensor:
        return clip_by_norm(grad, self.clip_norm)

    def __str__(self) -> str:
        return f"Gradient Clip By Norm, clip_norm={self.clip_norm:f}"


class ClipGradByGlobalNorm(ClipGradBase):
    """Scale all gradients alike, in place, so that their joint L2 norm is at most `clip_norm`."""

    should_comm_on_shard_dim = False

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm = float(clip_norm)
        self.group_name, self.auto_skip_clip = group_name, auto_skip_clip

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        pairs = [(p, g) for p, g in params_grads if g is not None]
        if grads := [g for p, g in pairs if getattr(p, "need_clip", True)]:
            factor = _shrinkage(sum_of_squares_op(*grads), self.clip_norm)
            with updates_together():
                for grad in grads:
                    update(times_op, [grad], factor)
        return pairs

    def __str__(self) -> str:
        return f"Gradient Clip By GlobalNorm, global_norm={self.clip_norm:f}"


GradientClipBase, GradientClipByValue = ClipGradBase, ClipGradByValue
GradientClipByNorm, GradientClipByGlobalNorm = ClipGradByNorm, ClipGradByGlobalNorm
