"""A lowered graph as JSON and arrays, for the cache on disk.

Reading it makes only the classes named here, and finds ops among the engine's own. It runs no code
that a file could choose.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.compiler.control_ops import Cond, WhileLoop, cond_ops, while_ops
from oarlock.compiler.function import CompiledFunction
from oarlock.compiler.plan import Plan
from oarlock.core.dispatch import Op
from oarlock.core.dtypes import BY_NAME, DType
from oarlock.core.tensor import Array
from oarlock.ir.expression import Expression, Term
from oarlock.ir.graph import Graph, Literal, Node, Origin, Value
from oarlock.ir.sizes import Atom, Dim
from oarlock.ops.define.elementwise import Scalar
from oarlock.ops.define.fused import Loop, WithEpilogue

PLAIN = (type(None), bool, int, float, str)


class Unstorable(Exception):
    """The graph holds something that has no stored form, such as a callback."""


def _engine_op(module: str, name: str) -> Op:
    op = module.startswith("oarlock.") and vars(importlib.import_module(module))[name]
    if not isinstance(op, Op):
        raise TypeError(f"{module}.{name} is no op.")
    return op


def _step(op: Scalar, attrs: dict[str, Any]) -> Any:
    return functools.partial(op.body, **attrs) if attrs else op.body


class Body(NamedTuple):
    """A branch or a loop's body that was read: it runs, and has no gradient."""

    plan: Plan
    needed: tuple[int, ...]

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        return self.plan([arrays[at] for at in self.needed])


# What makes each kind of record from its fields.
MAKERS: dict[str, Any] = {
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "dict": lambda keys, values: dict(zip(keys, values)),
    "complex": complex,
    "dtype": BY_NAME.__getitem__,
    "op": _engine_op,
    "step": _step,
    "value": lambda shape, dtype: Value(shape, dtype, None),
    "atom": Atom,
    "body": lambda graph, needed: Body(Plan(graph, is_lowered=True), needed),
    "cond": cond_ops.__getitem__,
    "while_loop": while_ops.__getitem__,
    **{kind.__name__: kind for kind in (Dim, Expression, Graph, Literal, Loop, Node, Origin)},
    **{kind.__name__: kind for kind in (Term, WithEpilogue)},
}


class _Writer:
    """Each object is one record, after those that it refers to. A reference is ``[position]``."""

    def __init__(self) -> None:
        self.records: list[list[Any]] = []
        self.arrays: list[Array] = []
        self._positions: dict[Any, tuple[int, Any]] = {}  # it keeps each object, and so its id
        modules = [name for name in list(sys.modules) if name.startswith("oarlock.")]
        found = [(x, m, n) for m in modules for n, x in list(vars(sys.modules[m]).items())]
        found.sort(key=lambda row: row[1].startswith("oarlock.ops."))  # that layer is loaded anyway
        self._ops = {op: (module, name) for op, module, name in found if isinstance(op, Op)}
        self._steps = {id(op.body): op for op in self._ops if isinstance(op, Scalar)}

    def refer(self, x: Any) -> Any:
        if type(x) in PLAIN:
            return x
        if id(x) not in self._positions:
            kind, *fields = self._fields(x)
            self.records.append([kind, *map(self.refer, fields)])
            self._positions[id(x)] = len(self.records) - 1, x
        return [self._positions[id(x)][0]]

    def _fields(self, x: Any) -> Sequence[Any]:
        match x:
            case Term() | Origin():
                return type(x).__name__, *x
            case tuple() | list() if type(x) in (tuple, list):
                return type(x).__name__, *x
            case dict():
                return "dict", tuple(x), tuple(x.values())
            case complex():
                return "complex", x.real, x.imag
            case DType():
                return "dtype", x.label
            case np.ndarray():
                self.arrays.append(x)
                return "array", len(self.arrays) - 1
            case Value():
                return "value", x.shape, x.dtype
            case Atom():
                return "atom", x.name, *x.args
            case Dim():
                return "Dim", x.terms
            case Literal():
                return "Literal", x.array
            case Expression():
                return "Expression", x.inputs, x.numbers, x.terms, x.outputs
            case Node():
                return "Node", x.op, x.inputs, x.attrs, x.outputs, x.origin
            case Graph():
                return "Graph", x.inputs, x.nodes, x.outputs
            case Loop():
                return "Loop", x.name, x.expression
            case WithEpilogue():
                return "WithEpilogue", x.first, x.count, x.loop, x.position
            case CompiledFunction():
                return "body", x.plan.graph, tuple(x.needed)
            case Cond() | WhileLoop():
                return x.name, x.has_effect
            case Op() if x in self._ops:
                return "op", *self._ops[x]
            case functools.partial(func=body, args=()) if id(body) in self._steps:
                return "step", self._steps[id(body)], x.keywords
        if id(x) in self._steps:
            return "step", self._steps[id(x)], {}
        raise Unstorable(f"a {type(x).__name__} cannot be stored.")


def to_records(thing: Any) -> tuple[list[list[Any]], list[Array]]:
    """For graphs, and plain containers of them."""
    (writer := _Writer()).refer(thing)
    return writer.records, writer.arrays


def from_records(records: Sequence[Sequence[Any]], arrays: Sequence[Array]) -> Any:
    made: list[Any] = []
    makers = MAKERS | {"array": arrays.__getitem__}
    for kind, *fields in records:
        made.append(makers[kind](*[made[x[0]] if type(x) is list else x for x in fields]))
    return made[-1]
