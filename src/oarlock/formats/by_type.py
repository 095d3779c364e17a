"""Calling an op by its legacy type, with inputs, attributes and results by their legacy names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.core.dtypes import DType
from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves
from oarlock.formats import interpreter
from oarlock.formats.arguments import attributes_of, current_type, legacy_inputs_of
from oarlock.ops.define.native import Native, by_legacy_name, find


def op_of(op_type: str) -> Native[..., Any] | None:
    """Types that came after the legacy format go by their own names."""
    return by_legacy_name().get(op_type) or find(op_type) or find(f"{op_type}_")


def _as_stored(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, DType):
        return value.label
    if isinstance(value, list | tuple):
        return [*map(_as_stored, value)]
    return int(value) if isinstance(value, int) and type(value) is not bool else value


def run(
    op_type: str, inputs: Mapping[str, Any], attrs: Mapping[str, Any], strict: bool = True
) -> dict[str, Any]:
    """The results by slot. Unless `strict`, an attribute that the type lacks is dropped."""
    if (op := op_of(current_type(op_type, attrs))) is None:
        raise NotImplementedError(f"the op type {op_type!r} is not supported.")
    slots = {slot: tree_leaves(x) for slot, x in inputs.items() if x is not None}
    stored = {}
    for name, value in attrs.items():
        if any(isinstance(x, Tensor) for x in tree_leaves(value)):
            slots[name] = tree_leaves(value)
        elif value is not None:
            stored[name] = _as_stored(value)
    given, unknown_inputs = legacy_inputs_of(op, slots)
    attributes, unknown = attributes_of(op, stored)
    if unknown := unknown_inputs + [what for what in unknown if strict or "=" in what]:
        raise NotImplementedError(f"{op_type} with {' and '.join(unknown)} is not supported.")
    results = op.listed(interpreter.apply(op, attributes, given))
    return dict(zip(op.results, map(interpreter.as_tensors, results)))
