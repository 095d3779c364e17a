"""Putting each call of a native op in place of the nodes that it made."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from oarlock.core.dispatch import Op
from oarlock.core.trees import tree_leaves, tree_map
from oarlock.ir.graph import Graph, NativeCall, Node, Value
from oarlock.ir.sizes import Dim


class Called(Op):
    """Its node has the attributes `call`, and `sizes` for the unknown ones that the call uses."""

    name = "native"


called_op = Called()


def _twin(value: Value) -> Value:
    return Value(value.shape, value.dtype, value.tracer)


def _values(tree: Any) -> list[Value]:
    return [item for item in tree_leaves(tree) if isinstance(item, Value)]


def _node(call: NativeCall, made: set[Value], first: Node) -> Node:
    """A result that the call has only passed on, or gives twice, keeps the node that made it."""

    def own(item: Any) -> Any:
        if isinstance(item, Value) and item not in made:
            return _twin(item)
        made.discard(item)
        return item

    call = dataclasses.replace(call, results=tree_map(own, call.results))
    sizes = tuple(item for item in tree_leaves(call.arguments) if isinstance(item, Dim))
    inputs, outputs = tuple(_values(call.arguments)), tuple(_values(call.results))
    return Node(called_op, inputs, {"call": call, "sizes": sizes}, outputs, first.origin)


def outline(graph: Graph, keeps: Callable[[Any, dict[str, Any]], bool]) -> Graph:
    """The graph with a node for each outermost call that a format `keeps`.

    The call's own nodes stay, for pruning to drop unless something else reads from them.
    """
    made: dict[NativeCall, set[Value]] = {}
    for node in graph.nodes:
        for call in node.calls:
            made.setdefault(call, set()).update(node.outputs)
    nodes: list[Node] = []
    defined, kept = set(graph.inputs), dict[NativeCall, bool]()
    for node in graph.nodes:
        for call in node.calls:
            if call not in kept:
                has_inputs = defined.issuperset(_values(call.arguments))
                kept[call] = has_inputs and keeps(call.op, call.arguments)
                if kept[call]:
                    nodes.append(_node(call, made[call], node))
                    defined.update(nodes[-1].outputs)
            if kept[call]:
                break
        outputs = tuple(_twin(y) if y in defined else y for y in node.outputs)
        nodes.append(dataclasses.replace(node, outputs=outputs))
        defined.update(outputs)
    return Graph(graph.inputs, nodes, graph.outputs)
