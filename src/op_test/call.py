"""An op test's dicts as a function of named tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves
from oarlock.formats.op_types import OP_TYPES, OpType
from op_test.modes import Arrays, Function, Tensors
from paddle.base.layer_helper import function_of


def _is_named_list(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, tuple | list) and isinstance(item[0], str) for item in value
    )


def names_in(slot: str, value: Any) -> list[str]:
    return [item[0] for item in value] if _is_named_list(value) else [slot]


def flattened(slots: Mapping[str, Any]) -> Arrays:
    """Each array by its name. A value is an array, (array, lod) or a list of (name, array)."""
    arrays = {}
    for slot, value in slots.items():
        for name, item, *_ in value if _is_named_list(value) else [(slot, value)]:
            if item is not None:
                arrays[name] = np.asarray(item[0] if isinstance(item, tuple) else item)
    return arrays


class Call:
    """An op type that is not in the table takes its inputs in order, and attributes by name."""

    def __init__(
        self,
        op_type: str,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any],
        attrs: Mapping[str, Any] | None,
        returned: Sequence[str] | None = None,
    ) -> None:
        self.inputs, self.outputs, self.attrs = inputs, outputs, attrs or {}
        self.type = OP_TYPES.get(op_type) or OpType(op_type, op_type, (*inputs,), (), (*outputs,))
        self.returned = returned or self.type.outputs
        self.arrays = flattened(inputs)

    def function(self, api: Callable[..., Any] | None, legacy: bool = False) -> Function:
        """Without an `api`, it calls the public function of the op type."""
        target = api or function_of(self.type.name)

        def run(tensors: Tensors) -> Tensors:
            values = dict(self.attrs)
            for slot, value in self.inputs.items():
                if listed := [tensors[name] for name in names_in(slot, value) if name in tensors]:
                    values[slot] = listed[0] if len(listed) == 1 else listed
            if api is None:
                return self._named(self.type.run(target, values))
            values = self.type.modernized(values) if legacy else values
            return self._named(self.type.call(target, values))

        return run

    def _named(self, result: Any) -> Tensors:
        several = len(self.returned) > 1 and isinstance(result, tuple | list)
        named: Tensors = {}
        for slot, part in zip(self.returned, result if several else [result]):
            names = names_in(slot, self.outputs.get(slot))
            tensors = [x for x in tree_leaves(part) if isinstance(x, Tensor)]
            if slot in self.outputs and len(tensors) != len(names):
                raise AssertionError(
                    f"{self.type.name} gave {len(tensors)} tensors for {slot}, expected "
                    f"{len(names)}. Set python_out_sig to the outputs that it returns."
                )
            named.update(zip(names, tensors))
        return named
