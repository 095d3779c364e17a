"""The JSON of a PIR program."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator
from typing import Any

from oarlock.core.dtypes import as_dtype
from oarlock.core.spec import Spec
from oarlock.formats.pir import ELEMENTS
from oarlock.ops.define.kinds import Kind

Json = dict[str, Any]
_ELEMENTS = {name: tag for tag, name in ELEMENTS.items()}
# By a kind's element, its tag and the Python type that JSON gets.
_ATTRIBUTES: dict[str, tuple[str, Any]] = {
    "bool": ("0.a_bool", bool),
    "int32": ("0.a_i32", int),
    "int64": ("0.a_i64", int),
    "float32": ("0.a_f32", float),
    "float64": ("0.a_f64", float),
    "string": ("0.a_str", str),
    "dtype": (
        "1.a_dtype",
        lambda dtype: as_dtype(dtype).label if dtype else "Undefined(ALL_DTYPE)",
    ),
    "place": ("1.a_place", list),
}


def declared_shape(spec: Spec) -> list[int]:
    return [size if type(size) is int else -1 for size in spec.shape]


def type_of(spec: Spec | list[Spec]) -> Json:
    if isinstance(spec, list):
        return {"#": "0.t_vec", "D": [*map(type_of, spec)]}
    if spec.dtype.label not in _ELEMENTS:
        raise NotImplementedError(f"a model file cannot hold a tensor of {spec.dtype.label}.")
    element = {"#": _ELEMENTS[spec.dtype.label]}
    return {"#": "0.t_dtensor", "D": [element, declared_shape(spec), "NCHW", [], 0]}


def _value(kind: Kind, value: Any) -> Json:
    if kind.is_list:
        items = value if isinstance(value, list | tuple) else [value] * (value is not None)
        if kind.is_packed:
            return {"#": "1.a_intarray", "D": [*map(int, items)]}
        return {"#": "0.a_array", "D": [_value(Kind(kind.element), item) for item in items]}
    tag, convert = _ATTRIBUTES[kind.element]
    if convert is float and not math.isfinite(value):
        return {"#": tag, "VD": "NaN" if value != value else "-INF" if value < 0 else "INF"}
    return {"#": tag, "D": convert(value)}


def attribute(name: str, kind: Kind, value: Any) -> Json:
    return {"AT": _value(kind, value), "N": name}


def region(ops: list[Json], arguments: list[Json]) -> Json:
    return {"#": "", "blocks": [{"#": "", "args": arguments, "ops": ops}]}


def _needed(ops: list[Json], live: set[int]) -> list[Json]:
    """Rules write freely, so much is never used."""
    kept = []
    for op in reversed(ops):
        results = [op["O"]] if op["#"] == "p" else op["O"]
        if op["#"] in ("1.data", "1.fetch", "2.yield") or any(y["%"] in live for y in results):
            for inner in op.get("regions", ()):
                inner["blocks"][0]["ops"] = _needed(inner["blocks"][0]["ops"], live)
            live.update(x["%"] for x in op.get("I", ()))
            kept.append(op)
    return kept[::-1]


def _number(given: Json, numbers: Iterator[int]) -> None:
    number, (block,) = next(numbers), given["blocks"]
    given["#"], block["#"] = f"region_{number}", f"block_{number}"
    for op in block["ops"]:
        for inner in op.get("regions", ()):
            _number(inner, numbers)


def encode(ops: list[Json]) -> tuple[bytes, list[str]]:
    """The file, and the names of the weights that it needs."""
    ops = _needed(ops, set())
    _number(main := region(ops, []), itertools.count())
    header = {"magic": "pir", "trainable": True, "version": 4}
    text = json.dumps({"base_code": header, "program": {"regions": [main]}}, separators=(",", ":"))
    return text.encode(), [op["A"][3] for op in ops if op["#"] == "p"]
