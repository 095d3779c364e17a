"""Watching and changing the gradients that reach a tensor."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.autograd.nodes import Node, Output
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, edge_of, storage_of
from oarlock.ops.define import method
from oarlock.ops.define.views import copy_op
from oarlock.ops.tensor.conversion import to_numpy

_hook_numbers = itertools.count()


class HookHandle:
    def __init__(self, hooks: dict[int, Any], hook: Callable[..., Any]) -> None:
        self._hooks, self._hook_id = hooks, next(_hook_numbers)
        hooks[self._hook_id] = hook

    def remove(self) -> bool:
        """Remove the hook, and say whether it was still there."""
        return self._hooks.pop(self._hook_id, None) is not None


def foreign(grad: Tensor, like: Any) -> Tensor:
    """A gradient from the program's own code, which may hold on to it."""
    grad = ops.cast(state.mode.lift(grad), like.dtype)
    storage_of(grad)  # so that whoever keeps it copies
    return grad


@method
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    """Call `hook` with this tensor's gradient in each backward pass. It may return another.

    >>> x = paddle.to_tensor([1.0], stop_gradient=False)
    >>> handle = x.register_hook(lambda grad: grad * 10)
    >>> (x * 2).backward()
    >>> x.grad.tolist(), handle.remove()
    ([20.0], True)
    """
    edge = edge_of(state.mode.lift(self))
    if edge is None:
        raise RuntimeError("register_hook: this tensor gets no gradient. Clear its stop_gradient.")

    def call(grad: Tensor) -> Any:
        own = copy_op(grad)  # other branches may hold the same tensor, and a hook may write to it
        changed = hook(own)
        changed = own if changed is None else changed
        return foreign(changed, grad) if isinstance(changed, Tensor) else changed

    if edge.hooks is None:
        edge.hooks = {}
    return HookHandle(edge.hooks, call)


@method
def retain_grads(self: Tensor) -> None:
    """Keep this tensor's gradient in `grad`, although it is not a leaf."""
    if (edge := edge_of(self)) is not None:
        edge.keeps_grad = True


@method
def gradient(self: Tensor) -> Array | None:
    """Return `grad` as a NumPy array."""
    return None if self.grad is None else to_numpy(self.grad)


class GradNode:
    """A step of backward, to look at."""

    def __init__(self, node: Node) -> None:
        self._node = node.edges[0] or node if isinstance(node, Output) else node

    def name(self) -> str:
        return self._node.name

    @property
    def next_functions(self) -> list[GradNode]:
        """The steps that this one sends gradients to."""
        return [GradNode(edge) for edge in self._node.edges if edge is not None]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GradNode) and self._node is other._node

    def __hash__(self) -> int:
        return hash(self._node)

    def __repr__(self) -> str:
        return f"<gradient of {self._node.name}>"


def _grad_fn(x: Tensor) -> GradNode | None:
    """The step of backward that receives this tensor's gradient."""
    edge = edge_of(x)
    return None if edge is None else GradNode(edge)


Tensor.grad_fn = property(_grad_fn)
Tensor.grad_ = Tensor.grad
