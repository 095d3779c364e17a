"""Ops made from their type and run on a Scope, as the oldest operator tests do it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.core.places import PlaceLike
from oarlock.core.tensor import Array
from oarlock.core.trees import tree_leaves
from oarlock.formats import by_type
from op_test import modes, numeric
from op_test.call import Call, flattened
from op_test.case import mean_cotangents, numeric_gradient
from paddle.base.core import Scope


class Operator:
    """Reads its inputs from a Scope, and writes its outputs there."""

    def __init__(self, call: Call) -> None:
        self.call, self.function = call, call.function(None)

    def run(self, scope: Scope, place: PlaceLike) -> None:
        arrays = {name: np.array(scope.var(name).get_tensor()) for name in self.call.arrays}
        for name, array in modes.eager(self.function, arrays).items():
            scope.var(name).get_tensor().set(array, place)


def create_op(
    scope: Scope,
    op_type: str,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    attrs: Mapping[str, Any] | None,
) -> Operator:
    for name in (*flattened(inputs), *flattened(outputs)):
        scope.var(name)
    return Operator(Call(op_type, inputs, outputs, attrs))


def operator(op_type: str, **arguments: Any) -> ScopeOp:
    """An op whose slots name variables of a Scope. The other keywords are its attributes."""
    if (op := by_type.op_of(op_type)) is None:
        raise NotImplementedError(f"the op type {op_type!r} is not supported.")
    slots = {name for p in op.parameters for name in (p.legacy * p.kind.is_tensor, *p.tensors)}
    inputs, outputs = (
        {slot: tree_leaves(arguments.pop(slot)) for slot in names if slot in arguments}
        for names in (slots, op.results)
    )
    return ScopeOp(op_type, inputs, outputs, arguments)


class ScopeOp(NamedTuple):
    type: str
    inputs: dict[str, list[str]]
    outputs: dict[str, list[str]]
    attrs: dict[str, Any]

    def run(self, scope: Scope, place: PlaceLike) -> None:
        def held(slots: dict[str, list[str]]) -> dict[str, Any]:
            return {
                slot: [(name, np.array(scope.var(name).get_tensor())) for name in names]
                for slot, names in slots.items()
            }

        call = Call(self.type, held(self.inputs), held(self.outputs), self.attrs)
        Operator(call).run(scope, place)


def set_input(scope: Scope, op: Operator, inputs: Mapping[str, Any], place: PlaceLike) -> None:
    for name, array in flattened(inputs).items():
        scope.var(name).get_tensor().set(array, place)


def get_numeric_gradient(
    place: PlaceLike,
    scope: Scope,
    op: Operator,
    inputs: Mapping[str, Any],
    input_to_check: str,
    output_names: Sequence[str],
    delta: float = 0.005,
    in_place: bool = False,
) -> Array:
    """Central differences of the average of the named outputs' means."""
    set_input(scope, op, inputs, place)
    arrays = {name: numeric.widened(array) for name, array in flattened(inputs).items()}
    cotangents = mean_cotangents(modes.eager(op.function, arrays), output_names)
    grad = numeric_gradient(op.function, arrays, input_to_check, cotangents, delta)
    return grad.astype(arrays[input_to_check].dtype)
