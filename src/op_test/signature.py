"""The order in which an op test's inputs and attributes reach its `python_api`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from oarlock.core import dtypes
from oarlock.formats import by_type

# Parameters that take up a position, but are filled by their own name.
BY_OWN_NAME = ("name", "dtype", "out", "output")


class Signature(NamedTuple):
    name: str
    arguments: tuple[tuple[str, ...], ...]  # for each position, the slots that may fill it
    outputs: tuple[str, ...]
    own_names: tuple[str, ...]  # what graphs may call the op
    overwritten: Mapping[str, str] = {}  # by output, the input that an in-place call changes

    @staticmethod
    def of(op_type: str, inputs: Iterable[str], outputs: Iterable[str]) -> Signature:
        if (op := by_type.op_of(op_type)) is None:
            return Signature(op_type, tuple((slot,) for slot in inputs), (*outputs,), (op_type,))
        own = [p for p in op.parameters if not p.only_legacy and p.kind.element != "place"]
        arguments = tuple((*p.tensors, p.legacy, p.stored) for p in own)
        returned = op.results[op.skipped :][: op.returned]
        slots = {p.name: p.legacy for p in op.parameters}
        overwritten = {op.results[at]: slots[name] for name, at in op.overwritten.items()}
        return Signature(op_type, arguments, returned, (op_type, op.name), overwritten)

    def call(self, function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
        """Call `function` with inputs and attributes by position. It need not take them all."""
        values = {
            name: dtypes.BY_CODE.get(value)
            if type(value) is int and name.endswith("dtype")
            else value
            for name, value in values.items()
        }
        if self.name == "split" and values.get("num"):  # Paddle makes it another op
            values["sections"] = values["num"]
        given = [
            next((values[slot] for slot in slots if values.get(slot) is not None), None)
            for slots in self.arguments
        ]
        args, kwargs = [], {}
        for position, p in enumerate(inspect.signature(function).parameters.values()):
            if p.kind is p.VAR_POSITIONAL:
                args += [value for value in given[position:] if value is not None]
            elif p.kind is p.KEYWORD_ONLY and values.get(p.name) is not None:
                kwargs[p.name] = values[p.name]
            elif p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD):
                optional = p.default is not p.empty
                by_name = position >= len(given) or (optional and p.name in BY_OWN_NAME)
                value = values.get(p.name) if by_name else given[position]
                args.append(p.default if value is None and optional else value)
        return function(*args, **kwargs)
