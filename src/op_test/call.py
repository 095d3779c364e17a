"""An op test's dicts as a function of named tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves
from oarlock.formats import by_type
from op_test.modes import Arrays, Function, Tensors
from op_test.signature import Signature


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
    """An op type that is not declared takes its inputs in order, and attributes by name."""

    def __init__(
        self,
        op_type: str,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any],
        attrs: Mapping[str, Any] | None,
        returned: Sequence[str] | None = None,
    ) -> None:
        self.inputs, self.outputs, self.attrs = inputs, outputs, attrs or {}
        self.type = Signature.of(op_type, inputs, outputs)
        self.returned = self._slots(returned or ())
        self.arrays = flattened(inputs)

    def _slots(self, names: Sequence[str]) -> Sequence[str]:
        """The output slots that `python_out_sig` stands for. It may list the members of one."""
        owners = {name: s for s, value in self.outputs.items() for name in names_in(s, value)}
        if not any(name in owners or name in self.outputs for name in names):
            return self.type.outputs
        return list(dict.fromkeys(owners.get(name, name) for name in names))

    def function(self, api: Callable[..., Any] | None, legacy: bool = False) -> Function:
        """Without an `api`, or if `legacy` and the type is declared, it runs the op itself."""
        is_direct = api is None or (legacy and by_type.op_of(self.type.name) is not None)

        def run(tensors: Tensors) -> Tensors:
            given = {}
            for slot, value in self.inputs.items():
                if listed := [tensors[name] for name in names_in(slot, value) if name in tensors]:
                    given[slot] = listed[0] if len(listed) == 1 else listed
            if api is not None and not is_direct:
                if (result := self.type.call(api, {**self.attrs, **given})) is not None:
                    return self._named(result)
                results = {out: given.get(slot) for out, slot in self.type.overwritten.items()}
            else:
                results = by_type.run(self.type.name, given, self.attrs, strict=False)
            found = [results.get(slot) for slot in self.returned]
            return self._named(found if len(found) > 1 else found[0])

        return run

    def _named(self, result: Any) -> Tensors:
        several = len(self.returned) > 1 and isinstance(result, tuple | list)
        named: Tensors = {}
        for slot, part in zip(self.returned, result if several else [result]):
            names = names_in(slot, self.outputs.get(slot))
            tensors = [x for x in tree_leaves(part) if isinstance(x, Tensor)]
            if part is not None and slot in self.outputs and len(tensors) != len(names):
                raise AssertionError(
                    f"{self.type.name} gave {len(tensors)} tensors for {slot}, expected "
                    f"{len(names)}. Set python_out_sig to the outputs that it returns."
                )
            named.update(zip(names, tensors))
        return named
