"""Putting nodes on the tape, and running it backward."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from oarlock.autograd.nodes import Function, Leaf, Node, Output
from oarlock.core.dtypes import dtype_of
from oarlock.core.modes import at_once, catch_up
from oarlock.core.places import accelerators
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, edge_of, wrap

_order = operator.attrgetter("order")


def attach(node: Node, result: Any) -> None:
    """Make `node` the origin of a tensor, or of each of a tuple of them."""
    if type(result) is not tuple:
        if dtype_of(result._data.dtype).is_inexact:
            result._edge = node
        return
    for position, x in enumerate(result):
        if x.dtype.is_inexact:
            x._edge = Output(node, position)


def _schedule(roots: Iterable[Node], stop: Collection[Node], oldest: int) -> list[Node]:
    """The nodes that the roots reach, each after all that feed it, and leaves as early as that."""
    pending = list(roots)
    rank: dict[Node, float] = dict(zip(pending, map(_order, pending)))
    while pending:
        node = pending.pop()
        if node.order <= oldest or node in stop:
            continue
        for edge in node.edges:
            if type(edge) is Leaf:
                rank[edge] = min(rank.get(edge, node.order), node.order - 0.5)
            elif edge is not None and edge not in rank:
                rank[edge] = edge.order
                pending.append(edge)
    return sorted(rank, key=rank.__getitem__, reverse=True)


def reached_from(seeds: Sequence[tuple[Node, Any]]) -> list[Node]:
    """The nodes that a whole backward pass visits."""
    return _schedule(dict(seeds), (), -1)


def run_backward(
    seeds: Sequence[tuple[Node, Any]],
    *,
    retain_graph: bool,
    create_graph: bool,
    targets: Collection[Node] | None = None,
    stop: Collection[Node] = (),
    keep: Callable[[Node, Tensor], None] | None = None,
) -> dict[Node, Tensor]:
    """Send gradients back from the seeds, without recursion.

    With `targets`, only what leads to them runs, and their gradients are returned. Otherwise
    `keep` gets each node that accumulates its gradient. Nothing flows past the nodes in `stop`.
    """
    if state.mode.defers:
        catch_up()
        with at_once():
            options = {"targets": targets, "stop": stop, "keep": keep}
            return run_backward(
                seeds,
                retain_graph=retain_graph,
                create_graph=create_graph,
                **options,  # type: ignore[arg-type]
            )
    oldest = min(map(_order, targets)) if targets else -1
    order = _schedule(dict(seeds), stop, oldest)
    useful: set[Node] | None = None
    if targets is not None:
        useful = set(targets)
        for node in reversed(order):
            if node not in stop and not useful.isdisjoint(node.edges):
                useful.add(node)

    grads: dict[Node, Any] = {}
    found: dict[Node, Tensor] = {}
    enabled, state.grad_enabled = state.grad_enabled, create_graph
    try:
        for node, grad in seeds:
            grads[node] = grads[node] + grad if node in grads else grad
        for node in order:
            grad = grads.pop(node, None)
            if grad is None or (useful is not None and node not in useful):
                continue
            if node.hooks:
                grad = _run_hooks(node, grad)
            if targets is not None and node in targets:
                found[node] = grad
            elif keep is not None and node.keeps_grad:
                keep(node, grad)
            if not node.edges:
                continue
            if useful is None:
                needs = [edge is not None for edge in node.edges]
            else:
                needs = [*map(useful.__contains__, node.edges)]
            if True not in needs or node in stop:
                continue
            parts = _beside(node, grad, needs) if accelerators else node.backward(grad, needs)
            for edge, need, part in zip(node.edges, needs, parts):
                if need and part is not None:
                    assert edge is not None
                    grads[edge] = grads[edge] + part if edge in grads else part
            if not retain_graph and not state.mode.traces:  # a trace is differentiated again
                node.release()
    finally:
        state.grad_enabled = enabled
    return found


def _beside(node: Node, grad: Any, needs: Sequence[bool]) -> Sequence[Any]:
    """Run a node on the place of its gradient, in the dtypes that forward chose."""
    place = (grad if isinstance(grad, Tensor) else next(iter(grad.values())))._place
    if place is state.place and state.autocast is None:
        return node.backward(grad, needs)
    with scoped(place=place, autocast=None):
        return node.backward(grad, needs)


def _run_hooks(node: Node, grad: Tensor) -> Tensor:
    for hook in list((node.hooks or {}).values()):
        changed = hook(grad)
        if changed is None:
            continue
        if not isinstance(changed, Tensor) or changed._shape != grad._shape:
            raise ValueError(
                f"a gradient hook must return None or a Tensor of shape {list(grad._shape)}, "
                f"got {changed!r}."
            )
        grad = changed
    return grad


def pullback(
    function: Callable[..., Any],
    inputs: Sequence[Any],
    needs: Sequence[bool],
    grads: Sequence[Tensor | None],
) -> list[Tensor | None]:
    """Run `function` again on the tape, and return its partial derivatives times `grads`."""
    create_graph = state.grad_enabled
    inputs = list(inputs)
    starts: list[Node | None] = [None] * len(inputs)
    for position, x in enumerate(inputs):
        if needs[position]:
            inputs[position] = start = wrap(x._data)
            start._storage = x._storage
            start._edge = starts[position] = Function("input", [edge_of(x)], lambda grad: [grad])
    with scoped(grad_enabled=True, saved_hooks=None):
        result = function(*inputs)
    results = result if isinstance(result, tuple) else (result,)
    edges = [edge_of(y) if isinstance(y, Tensor) else None for y in results]
    seeds = [(edge, grad) for edge, grad in zip(edges, grads) if edge and grad is not None]
    targets = {node for node in starts if node is not None}
    found = run_backward(
        seeds, retain_graph=create_graph, create_graph=create_graph, targets=targets, stop=targets
    )
    return [found.get(node) if node else None for node in starts]
