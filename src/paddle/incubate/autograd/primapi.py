"""Derivatives of tensors that have been computed already, in a Program or eagerly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor, edge_of
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.tensor.gradients import detach
from paddle.static.backward import gradients
from paddle.static.program import program_of

Tensors = Tensor | Sequence[Tensor]


def listed(xs: Any, name: str) -> list[Tensor]:
    items = list(xs) if isinstance(xs, list | tuple) else [xs]
    if not all(isinstance(x, Tensor) for x in items):
        kinds = [type(x).__name__ for x in items]
        raise TypeError(f"{name} must be a tensor or a list of tensors, got {kinds}.")
    return items


def shaped_as(model: Any, items: Sequence[Any], kind: Any = tuple) -> Any:
    return items[0] if isinstance(model, Tensor) else kind(items)


def vectors_for(xs: Sequence[Tensor], given: Any) -> list[Tensor]:
    """A vector of each tensor's shape, by default of ones."""
    if given is None:
        given = [None] * len(xs)
    given = [given] if isinstance(given, Tensor) else list(given)
    if len(given) != len(xs) or any(
        v is not None and shapes_differ(v._shape, x._shape) for v, x in zip(given, xs)
    ):
        wanted, got = (
            [None if x is None else list(x._shape) for x in side] for side in (xs, given)
        )
        raise RuntimeError(f"expected vectors of shapes {wanted}, got {got}.")
    return [ops.ones_like(x) if v is None else v for v, x in zip(given, xs)]


def pull_back(ys: Sequence[Tensor], xs: Sequence[Tensor], vs: Sequence[Tensor]) -> list[Any]:
    """The products ``vs @ J``, which have gradients. An input that is not reached gets None."""
    pairs = [(y, v) for y, v in zip(ys, vs) if edge_of(y) is not None or program_of(y) is not None]
    if not pairs:
        return [None] * len(xs)
    return gradients([y for y, _ in pairs], xs, [v for _, v in pairs])


def or_zeros(grads: Sequence[Tensor | None], xs: Sequence[Tensor]) -> list[Tensor]:
    """Zeros for each None, which can be differentiated like the others."""
    return [fresh_leaf(ops.zeros_like(x)) if g is None else g for g, x in zip(grads, xs)]


def fresh_leaf(x: Tensor) -> Tensor:
    leaf = detach(x)
    leaf.stop_gradient = not (x.dtype.is_floating_point or x.dtype.is_complex)
    return leaf


def push_forward(ys: Sequence[Tensor], xs: Sequence[Tensor], vs: Sequence[Tensor]) -> list[Tensor]:
    """The products ``J @ vs``. ``u @ J`` is linear in u, so its gradient for u gives them."""
    probes = [fresh_leaf(ops.zeros_like(y)) for y in ys]
    reached = [(g, v) for g, v in zip(pull_back(ys, xs, probes), vs) if g is not None]
    return or_zeros(pull_back([g for g, _ in reached], probes, [v for _, v in reached]), ys)


def forward_grad(outputs: Tensors, inputs: Tensors, grad_inputs: Tensors | None = None) -> Any:
    """Return how the outputs change when the inputs move along `grad_inputs`, by default ones."""
    ys, xs = listed(outputs, "outputs"), listed(inputs, "inputs")
    with scoped(grad_enabled=True):
        return shaped_as(outputs, push_forward(ys, xs, vectors_for(xs, grad_inputs)), list)


def grad(outputs: Tensors, inputs: Tensors, grad_outputs: Tensors | None = None) -> Any:
    """Return the gradient of the outputs for each input, or None where they do not depend on it."""
    ys, xs = listed(outputs, "outputs"), listed(inputs, "inputs")
    with scoped(grad_enabled=True):
        return shaped_as(inputs, pull_back(ys, xs, vectors_for(ys, grad_outputs)), list)
