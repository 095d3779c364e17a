"""The IR. It is pure: a write gives a tensor a new `Value`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from oarlock.core.dispatch import Attrs, Op
from oarlock.core.dtypes import DType
from oarlock.core.errors import SymbolicError
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.ir.sizes import Condition, Dim, Number, Size, symbols_in


class Value(Spec):
    """The result of a node, or an input of a graph. It stands in for a tensor's array."""

    __slots__ = ("constant", "name", "tracer")

    def __init__(self, shape: Iterable[Size], dtype: DType, tracer: Any) -> None:
        super().__init__(shape, dtype)
        self.tracer = tracer
        self.name: str | None = None
        self.constant: Array | None = None  # its elements, if the graph always has the same

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise SymbolicError(f"the elements of {self} are not known until its graph runs.")


class Origin(NamedTuple):
    """The public function, and the user's line, that recorded a node."""

    op: str
    file: str
    line: int


@dataclass(eq=False)
class NativeCall:
    """A call of one of Paddle's op types. See Note [Native ops] in `ops/define/native.py`."""

    op: Any
    arguments: dict[str, Any]  # with Values in place of tensors
    results: list[Any]  # a Value, a list of them or None for each


@dataclass(eq=False)
class Node:
    op: Op
    inputs: tuple[Any, ...]  # Values; an elementwise op also takes numbers and Dims
    attrs: Attrs
    outputs: tuple[Value, ...]
    origin: Origin
    body: Graph | None = None  # what a composite expands to
    calls: tuple[NativeCall, ...] = ()  # those that it is a part of, from the outermost in


@dataclass(eq=False)
class Graph:
    inputs: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)


class Expansion(NamedTuple):
    """What a composite's `infer` returns in place of specs."""

    result: Any
    body: Graph


class Literal:
    """An array as an attribute: hashable, and equal only to itself."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __repr__(self) -> str:
        return str(self.array.tolist()) if self.array.size <= 8 else "..."


def defined_symbols(values: Iterable[Value]) -> Iterator[tuple[str, Value, int]]:
    """Each unknown size that can be read off one of these values, and its axis."""
    for value in values:
        for axis, size in enumerate(value.shape):
            if isinstance(size, Dim) and (symbol := size.symbol):
                yield symbol, value, axis


def used_symbols(node: Node) -> set[str]:
    sizes = [x for x in node.inputs if type(x) is not Number]
    return set(symbols_in((*sizes, *node.attrs.values())))


def symbol_sources(graph: Graph) -> dict[str, Value]:
    """The value from which each unknown size is first known."""
    sources: dict[str, Value] = {}
    made = [value for node in graph.nodes for value in node.outputs]
    for symbol, value, _ in defined_symbols([*graph.inputs, *made]):
        sources.setdefault(symbol, value)
    return sources


class Constant(Op):
    name = "constant"
    never_fails = True

    def infer(self, *, value: Literal) -> Spec:
        return Spec.of(value.array)

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Array:
        return attrs["value"].array


class Forbid(Op):
    """Raises at run time if the sizes meet a condition that could not be decided while tracing."""

    name = "forbid"
    has_effect = True

    def infer(self, **attrs: Any) -> tuple[()]:
        return ()

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> tuple[()]:
        condition = Condition(**attrs)
        if condition.holds({}):
            raise ValueError(f"the sizes that were fed do not fit this op, because {condition}.")
        return ()


constant_op, forbid_op = Constant(), Forbid()
