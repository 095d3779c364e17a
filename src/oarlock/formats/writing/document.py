"""The JSON of a PIR program."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator
from typing import Any

from oarlock.core.spec import Spec
from oarlock.formats.pir import ELEMENTS

Json = dict[str, Any]
_ELEMENTS = {name: tag for tag, name in ELEMENTS.items()}
_KINDS = {"b": "0.a_bool", "i": "0.a_i32", "l": "0.a_i64", "f": "0.a_f32", "d": "0.a_f64"}
_KINDS |= {"s": "0.a_str", "t": "1.a_dtype", "A": "1.a_intarray", "p": "1.a_place"}
_CASTS: dict[str, Any] = {"b": bool, "i": int, "l": int, "f": float, "d": float, "A": list}


def declared_shape(spec: Spec) -> list[int]:
    return [size if type(size) is int else -1 for size in spec.shape]


def type_of(spec: Spec | list[Spec]) -> Json:
    if isinstance(spec, list):
        return {"#": "0.t_vec", "D": [*map(type_of, spec)]}
    if spec.dtype.label not in _ELEMENTS:
        raise NotImplementedError(f"a model file cannot hold a tensor of {spec.dtype.label}.")
    element = {"#": _ELEMENTS[spec.dtype.label]}
    return {"#": "0.t_dtensor", "D": [element, declared_shape(spec), "NCHW", [], 0]}


def _value(kind: str, value: Any) -> Json:
    if kind not in _KINDS:
        return {"#": "0.a_array", "D": [_value(kind.lower(), item) for item in value]}
    if kind in "fd" and not math.isfinite(value):
        return {
            "#": _KINDS[kind],
            "VD": "NaN" if value != value else "-INF" if value < 0 else "INF",
        }
    value = value.label if kind == "t" else _CASTS.get(kind, lambda x: x)(value)
    return {"#": _KINDS[kind], "D": value}


def attribute(name: str, kind: str, value: Any) -> Json:
    """`kind` is a letter of `op_table.py`, or p for a place."""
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
