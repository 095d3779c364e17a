"""Checking that a graph is well formed. The tests do so after every pass."""

from __future__ import annotations

from oarlock.core.modes import untraced
from oarlock.ir.graph import Expansion, Graph, Value, defined_symbols, used_symbols
from oarlock.ir.sizes import Dim
from oarlock.ir.text import render


def verify(graph: Graph) -> None:
    """Each value is defined once and before its uses, as what its op's shape rule says."""

    def require(condition: object, what: str) -> None:
        if not condition:
            raise AssertionError(f"{what}, in\n{render(graph)}")

    defined = set(graph.inputs)
    symbols = {symbol for symbol, _, _ in defined_symbols(graph.inputs)}
    for node in graph.nodes:
        name = node.op.name
        if not defined.issuperset(x for x in node.inputs if type(x) is Value):
            raise AssertionError(f"{name} reads a value that is not defined")
        require(used_symbols(node) <= symbols, f"{name} uses a size that is not known")
        require(defined.isdisjoint(node.outputs), f"{name} defines a value again")
        if node.body is None and node.outputs:
            with untraced():
                specs = node.op.infer(*node.inputs, **node.attrs)
            specs = specs.result if isinstance(specs, Expansion) else specs
            for spec, y in zip(specs if type(specs) is tuple else [specs], node.outputs):
                sizes = zip(spec.shape, y.shape)
                fits = all(isinstance(m, Dim) or isinstance(n, Dim) or m == n for m, n in sizes)
                require(
                    fits and (spec.ndim, spec.dtype) == (y.ndim, y.dtype), f"{name} gives {spec}"
                )
        defined.update(node.outputs)
        symbols.update(symbol for symbol, _, _ in defined_symbols(node.outputs))
    if not defined.issuperset(graph.outputs):
        raise AssertionError("a result is not defined")
