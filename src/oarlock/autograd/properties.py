"""What a tensor shows of the tape: `stop_gradient`, `is_leaf` and `grad`."""

from __future__ import annotations

from oarlock.autograd.nodes import Leaf
from oarlock.core.arrays import module_of
from oarlock.core.state import state
from oarlock.core.tensor import Tensor, edge_of, wrap


def _stop_gradient(x: Tensor) -> bool:
    """True unless gradients flow to this tensor."""
    return edge_of(x) is None


def _set_stop_gradient(x: Tensor, stop: bool) -> None:
    edge = edge_of(x)
    if bool(stop) == (edge is None):
        return
    if stop:
        x._edge, x._parked = None, edge
    else:
        edge = x._edge = x._parked or Leaf()
        x._parked = None
    if isinstance(edge, Leaf):
        edge.keeps_grad = not stop
    if x._view is not None:
        x._view.own_edge(x._edge)


def _is_leaf(x: Tensor) -> bool:
    """Whether no recorded op produced this tensor."""
    return isinstance(edge_of(x), Leaf | None)


def _grad(x: Tensor) -> Tensor | None:
    """The gradient that `backward` has accumulated here, if any."""
    node = x._edge or x._parked
    if node is None:
        return None
    if state.mode.steps and (traced := state.mode.steps.gradient_of(x)) is not None:
        return traced
    if node.grad is None and node.zeros is not None:
        node.grad = wrap(module_of(x._data).zeros(*node.zeros))
    grad = node.grad
    if state.mode.traces:  # the next backward may put another tensor here
        state.mode.assume(lambda: node.grad is grad)
    return grad


def _set_grad(x: Tensor, grad: Tensor | None) -> None:
    if grad is not None and (not isinstance(grad, Tensor) or grad._shape != x._shape):
        raise ValueError(f"grad: expected a Tensor of shape {list(x._shape)}, got {grad}.")
    if not (node := x._edge or x._parked):
        node = x._parked = Leaf()
    node.grad, node.zeros = grad, None


_PROPERTIES = {
    "stop_gradient": property(_stop_gradient, _set_stop_gradient),
    "is_leaf": property(_is_leaf),
    "grad": property(_grad, _set_grad),
}
for _name, _property in _PROPERTIES.items():
    setattr(Tensor, _name, _property)
