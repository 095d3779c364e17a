"""The nodes of the autograd tape. A tensor's gradient edge is the node that receives it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oarlock.core.tensor import Tensor

next_order = itertools.count().__next__


class Node:
    """Turns the gradient of one result into gradients for `edges`."""

    name = "node"
    edges: Sequence[Node | None] = ()
    order: int  # nodes are made after the nodes that they feed, so this sorts them
    hooks: dict[int, Callable[[Tensor], Tensor | None]] | None = None
    keeps_grad = False
    grad: Tensor | None = None
    zeros: Any = None  # the shape and dtype of the zeros that a cleared `grad` reads as

    def backward(self, grad: Any, needs: Sequence[bool]) -> Sequence[Any]:
        """One gradient for each edge; None is zero, and anything will do where none is needed."""
        raise NotImplementedError

    def release(self) -> None:
        """Free what was saved for `backward`."""


class Leaf(Node):
    """Accumulates the gradient of a tensor that no recorded op produced."""

    name = "leaf"
    keeps_grad = True
    order = -1
    after_accumulation: dict[int, Callable[[], None]] | None = None


class Grads(dict[int, Any]):
    """The gradients of an op's several results, by position. Those that are zero are absent."""

    def __add__(self, other: Grads) -> Grads:
        for position, grad in other.items():
            self[position] = self[position] + grad if position in self else grad
        return self


class Output(Node):
    """The edge of one of several results. Their op's own node receives `Grads`."""

    def __init__(self, node: Node, position: int) -> None:
        self.name, self.edges, self.position = node.name, (node,), position
        self.order = next_order()

    def backward(self, grad: Tensor, needs: Sequence[bool]) -> Sequence[Any]:
        return (Grads({self.position: grad}),)


class Function(Node):
    """A node whose backward is a plain function that saves no tensors."""

    def __init__(
        self, name: str, edges: Sequence[Node | None], function: Callable[[Any], Sequence[Any]]
    ) -> None:
        self.name, self.edges, self.function = name, edges, function
        self.order = next_order()

    def backward(self, grad: Any, needs: Sequence[bool]) -> Sequence[Any]:
        return self.function(grad)
