"""A Program's ops, to be read in Paddle's terms. They cannot be changed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from oarlock.core.tensor import Tensor, graph_value, wrap
from oarlock.core.trees import tree_leaves
from oarlock.ir.graph import Node, Value
from oarlock.ops.define.native import SAVED_AS

if TYPE_CHECKING:
    from paddle.static.program import Program


@dataclass(frozen=True, eq=False)
class Operation:
    """An input, a parameter or an op. One that is no single op of Paddle's keeps its own name."""

    _name: str
    _attrs: dict[str, Any]
    _operands: list[Value]
    _results: list[Value]

    def name(self) -> str:
        return self._name

    def attrs(self) -> dict[str, Any]:
        return dict(self._attrs)

    def has_attr(self, name: str) -> bool:
        return name in self._attrs

    def operands_source(self) -> list[Tensor]:
        return [*map(wrap, self._operands)]

    def operand_source(self, index: int) -> Tensor:
        return wrap(self._operands[index])

    def results(self) -> list[Tensor]:
        return [*map(wrap, self._results)]

    def result(self, index: int) -> Tensor:
        return wrap(self._results[index])

    def num_operands(self) -> int:
        return len(self._operands)

    def num_results(self) -> int:
        return len(self._results)


def _values(tree: Any) -> list[Value]:
    return [x for x in tree_leaves(tree) if isinstance(x, Value)]


def _operation(node: Node) -> Operation:
    if node.calls:
        call = node.calls[0]
        attrs = {name: x for name, x in call.arguments.items() if not _values(x)}
        operands, results = _values(call.arguments), _values(call.results)
        return Operation(f"pd_op.{call.op.name}", attrs, operands, results)
    same = SAVED_AS.get(node.op)
    name = f"pd_op.{same.name}" if same else f"oarlock.{node.op.name}"
    return Operation(name, dict(node.attrs), _values(node.inputs), list(node.outputs))


def operations(program: Program) -> Iterator[Operation]:
    for name, (spec, _, value) in program._feeds.items():
        attrs = {"name": name, "shape": list(spec.shape), "dtype": spec.dtype}
        yield Operation("pd_op.data", attrs, [], [value])
    for source, _, start in program._tracer.captures.values():
        attrs = {"parameter_name": source.name}
        yield Operation("builtin.parameter", attrs, [], [graph_value(start)])
    seen = set()
    for node in program._tracer.graph.nodes:
        if (whole := node.calls[0] if node.calls else node) not in seen:
            seen.add(whole)
            yield _operation(node)
