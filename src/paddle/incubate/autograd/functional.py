"""Derivatives of a function at a point. Each result can be differentiated again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor, edge_of
from oarlock.ir.sizes import violated
from paddle.autograd import matrices
from paddle.incubate.autograd.primapi import (
    Tensors,
    fresh_leaf,
    listed,
    or_zeros,
    pull_back,
    push_forward,
    shaped_as,
    vectors_for,
)


def _separate(xs: Tensors) -> list[Tensor]:
    """Inputs with gradients of their own, even if one is passed twice or depends on another."""
    return [fresh_leaf(x) if edge_of(x) is None else ops.clone(x) for x in listed(xs, "xs")]


def vjp(func: Callable[..., Any], xs: Tensors, v: Tensors | None = None) -> tuple[Any, Any]:
    """Return ``func(*xs)``, and the product of `v` (by default ones) with its Jacobian.

    >>> paddle.incubate.autograd.vjp(lambda x: x * x, paddle.to_tensor([1.0, 2.0]))[1].tolist()
    [2.0, 4.0]
    """
    with scoped(grad_enabled=True):
        inputs = _separate(xs)
        result = func(*inputs)
        ys = listed(result, "the function's result")
        return result, shaped_as(xs, or_zeros(pull_back(ys, inputs, vectors_for(ys, v)), inputs))


def jvp(func: Callable[..., Any], xs: Tensors, v: Tensors | None = None) -> tuple[Any, Any]:
    """Return ``func(*xs)``, and the product of its Jacobian with `v` (by default ones).

    >>> from paddle.incubate.autograd import jvp
    >>> jvp(lambda x: jvp(lambda y: y**3, x)[1], paddle.to_tensor([1.0, 2.0]))[1].tolist()
    [6.0, 12.0]
    """
    with scoped(grad_enabled=True):
        inputs = _separate(xs)
        result = func(*inputs)
        ys = listed(result, "the function's result")
        return result, shaped_as(result, push_forward(ys, inputs, vectors_for(inputs, v)))


def _joined(xs: Sequence[Tensor], is_batched: bool) -> Tensor:
    """One vector, or one for each item of the batch."""
    if is_batched and any(x.ndim == 0 for x in xs):
        raise ValueError("with is_batched, each tensor needs a batch axis. Got one without axes.")
    return ops.concat([ops.reshape(x, [*x._shape[:is_batched], -1]) for x in xs], -1)


class Jacobian(matrices.Jacobian):
    """The derivatives of a function's results for its inputs, both flattened and joined.

    Index it to compute rows. With `is_batched`, the first axis holds independent items.
    """

    def __init__(self, func: Callable[..., Any], xs: Tensors, is_batched: bool = False) -> None:
        with scoped(grad_enabled=True):
            inputs = _separate(xs)
            flat = _joined(inputs, is_batched)
            sizes = [_joined([x], is_batched)._shape[-1] for x in inputs]
            parts = zip(ops.split(flat, sizes, -1), inputs)
            result = func(*(ops.cast(ops.reshape(part, x._shape), x.dtype) for part, x in parts))
            ys = _joined(listed(result, "the function's result"), is_batched)
        super().__init__(ys, flat, is_batched)
        self.shape = tuple(self.shape)  # type: ignore[assignment]


class Hessian(Jacobian):
    """The second derivatives of a function that returns one number, or one for each item."""

    def __init__(self, func: Callable[..., Any], xs: Tensors, is_batched: bool = False) -> None:
        def slopes(*inputs: Tensor) -> Any:
            y, grads = vjp(func, inputs)
            if violated(_joined(listed(y, "the result"), is_batched)._shape[-1] != 1):
                raise RuntimeError(
                    "Hessian: the function must return one number, or with is_batched one for "
                    "each item. Sum its result."
                )
            return grads

        super().__init__(slopes, xs, is_batched)
