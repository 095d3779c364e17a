"""Jacobians and Hessians, computed a row at a time when they are read."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor, edge_of
from oarlock.ops.shape.reshape import with_shape


class Jacobian:
    """The derivatives of `ys` for `xs`. Index it, or use it as a tensor, to compute them."""

    def __init__(self, ys: Tensor, xs: Tensor, is_batched: bool = False) -> None:
        for name, x in ("ys", ys), ("xs", xs):
            if not is_batched <= x.ndim <= is_batched + 1:
                ranks = "1 or 2 dimensions with" if is_batched else "0 or 1 dimensions without"
                raise ValueError(
                    f"{name} must have {ranks} a batch axis, got shape {list(x._shape)}. "
                    "Flatten it first."
                )
        self._batch = xs._shape[:is_batched]
        if ys._shape[:is_batched] != self._batch:
            raise ValueError(f"the batch sizes {ys._shape[0]} and {xs._shape[0]} must be equal.")
        heights, widths = ys._shape[is_batched:], xs._shape[is_batched:]
        if is_batched and (heights or widths):
            heights, widths = heights or (1,), widths or (1,)
        self.shape = [*self._batch, *heights, *widths]
        self._ys, self._xs, self._heights, self._widths = ys, xs, heights, widths
        self._rows: dict[int, Tensor] = {}

    def _row(self, at: int) -> Tensor:
        if at not in self._rows:
            ys, xs = self._ys, self._xs
            y = ys[..., at] if ys.ndim > len(self._batch) else ys
            row = ops.zeros_like(xs)
            if edge_of(y) is not None:
                (grad,) = ops.grad(y, xs, create_graph=True, allow_unused=True)
                row = row if grad is None else grad
            self._rows[at] = with_shape(row, (*self._batch, *self._widths))
        return self._rows[at]

    def _stacked(self, rows: Sequence[int]) -> Tensor:
        if not rows:
            return ops.zeros([*self._batch, 0, *self._widths], self._xs.dtype)
        return ops.stack([self._row(at) for at in rows], len(self._batch))

    def __getitem__(self, index: Any) -> Tensor:
        items = list(index) if isinstance(index, tuple) else [index]
        axis = len(self._batch)
        with scoped(grad_enabled=True):
            if not self._heights:
                return self._row(0)[index] if self.shape else self._row(0)
            rows = range(self._heights[0])
            if len(items) <= axis or not all(type(item) in (int, slice) for item in items):
                return self._stacked(rows)[index]
            picked = rows[items[axis]]
            items[axis] = 0 if isinstance(picked, int) else slice(None)
            return self._stacked([picked] if isinstance(picked, int) else picked)[tuple(items)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self[...], name)


def _forward(name: str) -> None:
    def apply(self: Jacobian, other: Any) -> Tensor:
        return getattr(operator, name)(
            self[...], other[...] if isinstance(other, Jacobian) else other
        )

    setattr(Jacobian, f"__{name}__", apply)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"):
    _forward(_name)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _forward(_name)


def _is_batched(batch_axis: int | None) -> bool:
    if batch_axis not in (None, 0):
        raise ValueError(f"batch_axis must be None or 0, got {batch_axis!r}.")
    return batch_axis is not None


def jacobian(
    ys: Tensor | Sequence[Tensor], xs: Tensor | Sequence[Tensor], batch_axis: int | None = None
) -> Any:
    """Return the Jacobian of vectors, or of batches of them. Lists give nested tuples.

    >>> x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> paddle.autograd.jacobian(x * x, x)[:].tolist()
    [[2.0, 0.0], [0.0, 4.0]]
    """
    if isinstance(ys, list | tuple):
        return tuple(jacobian(y, xs, batch_axis) for y in ys)
    if isinstance(xs, list | tuple):
        return tuple(jacobian(ys, x, batch_axis) for x in xs)
    if not (isinstance(ys, Tensor) and isinstance(xs, Tensor)):
        raise TypeError(f"expected tensors, got {type(ys).__name__} and {type(xs).__name__}.")
    return Jacobian(ys, xs, _is_batched(batch_axis))


def hessian(ys: Tensor, xs: Tensor | Sequence[Tensor], batch_axis: int | None = None) -> Any:
    """Return the second derivatives of one number, or of one for each item of a batch."""
    if any(size != 1 for size in ys._shape[_is_batched(batch_axis) :]):
        raise ValueError(f"ys must hold one number for each item, got shape {list(ys._shape)}.")
    listed = [xs] if isinstance(xs, Tensor) else list(xs)
    grads = ops.grad(ys, listed, create_graph=True, allow_unused=True)
    grads = [ops.zeros_like(x) if grad is None else grad for x, grad in zip(listed, grads)]
    return jacobian(grads[0] if isinstance(xs, Tensor) else grads, xs, batch_axis)
