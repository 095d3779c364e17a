"""Paddle's op types: the names of their inputs, attributes and outputs, and their functions.

`op_table.py` lists them. Values go by their legacy names, whichever format they came from.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from oarlock.core import dtypes
from oarlock.core.tensor import Tensor
from oarlock.formats.op_table import MODULES, TABLE
from oarlock.ops.shape.reshape import with_shape

# Parameters that take up a position, but are filled by their own name.
BY_OWN_NAME = ("name", "dtype", "out", "output")
_ITEM_TYPES = {"b": (bool, int), "i": (int,), "l": (int,), "f": (int, float), "s": (str,)}
_ITEM_TYPES |= {"d": (bool, int, float), "a": (int,)}


class Attribute(NamedTuple):
    name: str
    pir: str
    marks: str
    tensors: tuple[str, ...]  # legacy inputs that stand in for it, the strongest first
    kind: str
    default: Any

    def checked(self, value: Any) -> Any:
        """The value that a file gives, if it is of this attribute's kind."""
        if self.kind == "t":
            by = dtypes.BY_CODE if type(value) is int else dtypes.BY_NAME
            if value in by or value == -1 or str(value).lower().startswith("undefined"):
                return by.get(value)
        else:
            items = value if type(value) is list else [value]
            if all(type(item) in _ITEM_TYPES[self.kind.lower()] for item in items):
                if self.kind.isupper():
                    return items
                if type(value) is not list:
                    return bool(value) if self.kind == "b" else value
        raise ValueError(f"the attribute {self.name} cannot be {value!r:.60}")


@functools.lru_cache(1024)
def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


class OpType(NamedTuple):
    name: str
    function: str
    inputs: tuple[str, ...]
    attributes: tuple[Attribute, ...]
    outputs: tuple[str, ...]
    pir: str = ""
    lists: frozenset[str] = frozenset()  # the inputs that are lists of tensors
    numbers: frozenset[str] = frozenset()  # what its function would rather get as numbers
    listed_outputs: frozenset[str] = frozenset()
    spare: str = ""  # PIR's further results, which only gradients read: t a tensor, v a list

    def implementation(self) -> Callable[..., Any]:
        prefix, _, name = self.function.rpartition(".")
        module = MODULES.get(prefix, f"oarlock.ops.{prefix}")
        return getattr(importlib.import_module(module), name)

    def call(self, function: Callable[..., Any], values: Mapping[str, Any], skip: str = "^") -> Any:
        """Call `function` with inputs and attributes by position. It need not take them all."""
        values = {
            name: dtypes.BY_CODE.get(value)
            if type(value) is int and name.endswith("dtype")
            else value
            for name, value in values.items()
        }
        if self.name == "split" and values.get("num"):
            values["sections"] = values["num"]
        given = [*map(values.get, self.inputs)]
        given += [
            next((values[n] for n in (*a.tensors, a.name) if values.get(n) is not None), None)
            for a in self.attributes
            if not any(mark in skip for mark in a.marks)
        ]
        args, kwargs = [], {}
        for position, p in enumerate(_parameters(function)):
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

    def run(self, function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
        """Compute the op with its `implementation`, or a function of the same parameters."""
        defaults = {a.name: a.default for a in self.attributes if a.default is not None}
        values = self.modernized({**defaults, **values})
        for attribute in self.attributes:
            if "!" in attribute.marks and values.get(attribute.name):
                raise NotImplementedError(f"{self.name}: {attribute.name} is not supported.")
        if values.get("out_dtype", -1) != -1:
            values["dtype"] = values["out_dtype"]
        if values.get("padding_idx") == -1:  # the op's way to say none
            values["padding_idx"] = None
        return self.call(function, values, "^~!")

    def modernized(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The same call without the attributes that only Paddle's legacy ops have."""
        values = dict(values)
        if any(values.get(name) for name in ("reduce_all", "flatten", "asvector")):
            values.update(dim=None, axis=None)
        x, y, axis = values.get("X"), values.get("Y"), values.get("axis", -1)
        is_pair = isinstance(x, Tensor) and isinstance(y, Tensor)
        if self.name.startswith("elementwise_") and is_pair and axis != -1:
            # The operand of lower rank is aligned at `axis`, not at the end.
            rank = max(values["X"].ndim, values["Y"].ndim)
            for name in "XY":
                if 0 < (ndim := values[name].ndim) < rank:
                    shape = (*values[name]._shape, *[1] * (rank - max(axis, 0) - ndim))
                    values[name] = with_shape(values[name], shape)
            del values["axis"]
        return values


def _attribute(text: str) -> Attribute:
    found = re.fullmatch(r"([~!^@]*)(\w+)(?:/(\w+))?([\w|]*):(\w)(?:=(.*))?", text)
    assert found, text
    marks, name, pir, tensors, kind, default = found.groups()
    if default is not None and kind != "s":
        default = json.loads(default)
    return Attribute(name, pir or name, marks, tuple(tensors.split("|")[:0:-1]), kind, default)


def _parse(table: str) -> list[OpType]:
    found = []
    for line in table.replace("\n  ", " ").strip().splitlines():
        types, _, signature = line.partition(": ")
        inputs, texts, outputs = (part.split() for part in signature.split(";"))
        attributes = tuple(map(_attribute, texts))
        spare = outputs.pop()[1:] if outputs[-1][0] == "+" else ""
        numbers = [a.name for a in attributes] + [s.strip("@*") for s in inputs if "@" in s]
        slots = [tuple(slot.strip("@*") for slot in side) for side in (inputs, outputs)]
        lists = [frozenset(s.strip("@*") for s in side if "*" in s) for side in (inputs, outputs)]
        for entry in types.split():
            names, _, function = entry.partition("=")
            name, slash, pir = names.partition("/")
            pir = pir if slash else name
            function += (pir or name) * (not function or function.endswith("."))
            found.append(
                OpType(
                    name, function, slots[0], attributes, slots[1], pir,
                    lists[0], frozenset(numbers), lists[1], spare,
                )
            )  # fmt: skip
    return found


_ALL = _parse(TABLE)
OP_TYPES = {op.name: op for op in _ALL if op.name}  # by legacy name
PIR_TYPES = {op.pir: op for op in _ALL if op.pir}
