"""A whole training step in one traced function.

Note [Traced steps]
`backward` runs under the tracer, so forward and backward are one plan, which frees each activation
after its last use. Whatever changes a gradient's owner (an optimizer's step, clearing, a scheduler)
is not traced. It is noted, and runs after the plan on each call, so weights are updated in place by
the code that serves eager mode. The price is that the graph cannot read what those calls change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.autograd.nodes import Node
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, edge_of
from oarlock.ir.tracer import Tracer, snapshot
from oarlock.ops.tensor.assignment import clear_gradient
from oarlock.ops.tensor.gradients import run


class Gradients(NamedTuple):
    """Some results of the graph, which are added to the gradients of some of its inputs."""

    owners: list[Tensor]
    values: list[Tensor]


Action = Gradients | Callable[[], Any]


class StepTracer(Tracer):
    def __init__(self) -> None:
        super().__init__()
        self.steps = self
        self.actions: list[Action] = []
        self.spent: set[Node] = set()  # the nodes that a backward pass has used up
        self._owners: dict[int, tuple[Tensor, Node]] = {}  # by the id of a tensor or its stand-in
        self._stepped: dict[int, str] = {}  # by the id of a tensor, what has changed it
        self._proxies: list[Tensor] = []  # kept, so that their ids stay theirs
        self._cleared: set[int] = set()

    def stand_in(self, x: Tensor, spec: Spec | None = None) -> Tensor:
        proxy = super().stand_in(x, spec)
        if (edge := proxy._edge) is not None:
            edge.keeps_grad = True
            self._proxies.append(proxy)
            self._owners[id(x)] = self._owners[id(proxy)] = x, edge
        return proxy

    def lift(self, x: Tensor) -> Tensor:
        if id(x) in self._stepped:
            raise NotImplementedError(
                f"to_static: {x.name} is used after {self._stepped[id(x)]}, which a whole graph "
                "takes last. Split the function there, or leave full_graph out."
            )
        return super().lift(x)

    def outside(self, x: Tensor) -> Tensor:
        """The eager tensor that `x` is, or stands for."""
        return self._owners.get(id(x), (x,))[0]

    def _hand_over(self, tensors: Iterable[Tensor]) -> None:
        """Note that their gradients so far go to the eager tensors."""
        found = Gradients([], [])
        for owner, edge in filter(None, map(self._owners.get, map(id, tensors))):
            if edge.grad is not None:
                found.owners.append(owner)
                found.values.append(snapshot(super().lift(edge.grad)))
                edge.grad = None
        self.actions += [found] * bool(found.owners)

    def afterwards(
        self, name: str, call: Callable[[], Any], changed: Sequence[Tensor] = ()
    ) -> None:
        """Run `call` after the graph. It may use the gradients of the tensors that it changes."""
        self._hand_over(changed)
        self.actions.append(call)
        self.reached.update(map(id, changed))
        trained = {id(x) for x in changed if edge_of(x) is not None}
        aliases = [key for key, (owner, _) in self._owners.items() if id(owner) in trained]
        self._stepped |= dict.fromkeys([*trained, *aliases], name)

    def clear_gradient(self, x: Tensor, set_to_zero: bool) -> None:
        self._hand_over([x])
        self._cleared.add(id(x))
        self.reached.add(id(x))
        self.actions.append(lambda: clear_gradient(x, set_to_zero))

    def gradient_of(self, x: Tensor) -> Tensor | None:
        """That of `x` if a traced pass has reached it. It then includes what `x` had before."""
        if id(x) in self._stepped:
            self.lift(x)
        if id(x) not in self._owners or self._owners[id(x)][1].grad is None:
            return ops.zeros_like(x) if id(self.outside(x)) in self._cleared else None
        owner, edge = self._owners[id(x)]
        if id(owner) not in self._cleared and (node := owner._edge) is not None:
            before = node.grad
            self.reached.add(id(owner))
            self.assume(lambda: node.grad is before)
            if before is not None:
                edge.grad = edge.grad + before
                self._cleared.add(id(owner))
                self.actions.append(lambda: setattr(node, "grad", None))
        return edge.grad

    def finish(self) -> None:
        self._hand_over([owner for owner, _ in self._owners.values()])
        self._stepped.clear()


def add_gradients(owners: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """As an eager pass would, with the owners' hooks and whatever lies behind them."""
    run(owners, values, retain_graph=False, gives_away=True)
