"""Running a graph on arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.core import backend
from oarlock.core.dims import evaluate
from oarlock.core.errors import label
from oarlock.core.state import scoped
from oarlock.core.tensor import Array
from oarlock.core.trace import Graph, Node, Value
from oarlock.graph.passes import decompose, defined_symbols, prune, used_symbols


class Step(NamedTuple):
    node: Node
    symbolic: bool  # whether its operands or attributes hold unknown sizes
    learns: list[tuple[str, Value, int]]  # sizes that depend on data
    frees: list[Value]  # what nothing needs afterwards


def lower(graph: Graph) -> Graph:
    """Expand the composites that have no kernel of their own."""
    has_kernel = backend.current().has_kernel
    return prune(decompose(graph, keep=lambda node: node.body is None or has_kernel(node.op.name)))


class Plan:
    """A lowered graph. It is made once, and runs on any sizes that its inputs allow."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph = lower(graph)
        self.inputs = graph.inputs  # only those that it needs
        self._learns = list(defined_symbols(graph.inputs))
        known = {symbol for symbol, _, _ in self._learns}
        last_use = {
            x: node
            for node in graph.nodes
            for x in (*node.outputs, *node.inputs)
            if type(x) is Value
        }
        results = set(graph.outputs)
        self._steps = []
        for node in graph.nodes:
            learns = [found for found in defined_symbols(node.outputs) if found[0] not in known]
            known.update(symbol for symbol, _, _ in learns)
            touched = {x for x in (*node.inputs, *node.outputs) if type(x) is Value}
            frees = [x for x in touched if last_use[x] is node and x not in results]
            self._steps.append(Step(node, bool(used_symbols(node)), learns, frees))

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        """The outputs for `self.inputs`. They may share memory with inputs and with each other."""
        values: dict[Value, Any] = dict(zip(self.inputs, arrays))
        sizes: dict[str, int] = {}
        for symbol, value, axis in self._learns:
            sizes.setdefault(symbol, values[value].shape[axis])
        with scoped(tracer=None, grad_enabled=False):
            for node, symbolic, learns, frees in self._steps:
                operands = [values[x] if type(x) is Value else x for x in node.inputs]
                attrs = node.attrs
                if symbolic:
                    operands = [evaluate(x, sizes) for x in operands]
                    attrs = {name: evaluate(value, sizes) for name, value in attrs.items()}
                try:
                    result = node.op.run(operands, attrs)
                except Exception as error:
                    label(error, node.origin.op)
                    error.add_note(f"The op was recorded at {node.origin.file}:{node.origin.line}")
                    raise
                values.update(zip(node.outputs, result if type(result) is tuple else [result]))
                for symbol, value, axis in learns:
                    sizes[symbol] = values[value].shape[axis]
                for value in frees:
                    del values[value]
        return [values[value] for value in self.graph.outputs]


def unshared(results: Sequence[Array], others: Sequence[Array]) -> list[Array]:
    """The results, with a copy in place of each that something else can see."""
    seen = {id(_owner(array)) for array in others}
    owned = []
    for array in results:
        if id(_owner(array)) in seen or not _is_dense(array):
            array = array.copy()
        seen.add(id(_owner(array)))
        owned.append(array)
    return owned


def _owner(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _is_dense(array: Array) -> bool:
    return array.flags.writeable and (array.base is None or array.flags.c_contiguous)
