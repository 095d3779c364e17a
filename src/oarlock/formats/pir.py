"""Reading a program in PIR's JSON form."""

from __future__ import annotations

import json
import math
from typing import Any

from oarlock.core.dtypes import BY_NAME
from oarlock.formats.arguments import current_type
from oarlock.formats.description import (
    Block,
    Model,
    ModelError,
    Operation,
    Variable,
    check_nesting,
    checked_shape,
    operation_of,
)
from oarlock.ops.define.native import find

ELEMENTS = {
    "0.t_bool": "bool", "0.t_i8": "int8", "0.t_ui8": "uint8", "0.t_i16": "int16",
    "0.t_i32": "int32", "0.t_i64": "int64", "0.t_f16": "float16", "0.t_bf16": "bfloat16",
    "0.t_f32": "float32", "0.t_f64": "float64", "0.t_c64": "complex64", "0.t_c128": "complex128",
}  # fmt: skip
NON_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}
STRUCTURAL = {
    "0.combine": "combine", "0.split": "unpack", "0.slice": "pick", "1.if": "if",
    "1.while": "while", "1.assert": "assert", "1.pylayer": "pylayer",
}  # fmt: skip
VERSION = 4  # the latest that is known. Each one changes the meaning of some ops
IGNORED = ("0.shadow_output", "0.set_parameter")


def read(data: bytes) -> Model:
    document = json.loads(data)
    if document["base_code"]["magic"] != "pir":
        raise ValueError("it is JSON, but not a PIR program")
    if (version := document["base_code"].get("version", 0)) > VERSION:
        raise ModelError(
            f"the program has version {version} of PIR, and the latest that Oarlock reads is "
            f"{VERSION}. Upgrade Oarlock, or export the model with Paddle 3.3."
        )
    model, fetches = Model(), list[Any]()
    model.body = _block(document["program"]["regions"][0], model, fetches, {}, 0)
    model.outputs = [variable for _, variable in sorted(fetches, key=lambda pair: pair[0])]
    return model


def _value(item: dict[str, Any]) -> Any:
    if item["#"] == "0.a_array":
        return [*map(_value, item["D"])]
    return NON_FINITE[item["VD"]] if "VD" in item else item.get("D")


def _variable(name: str, reference: int, result: Any, trainable: bool = False) -> Variable:
    if type(name) is not str or result["TT"]["#"] != "0.t_dtensor":
        raise ValueError(f"{name!r:.60} is not a named dense tensor")
    element, shape = result["TT"]["D"][:2]
    dtype = BY_NAME[ELEMENTS[element["#"]]]
    return Variable(name, reference, checked_shape(shape), dtype, trainable)


def _dtype_and_rank(result: Any) -> Any:
    given = result.get("TT") or {}
    return (given["D"][0]["#"], len(given["D"][1])) if given.get("#") == "0.t_dtensor" else None


def _free_axes(argument: Any) -> list[int]:
    shape = argument["TT"]["D"][1] if _dtype_and_rank(argument) else []
    return [axis for axis, size in enumerate(shape) if size < 0]


def _block(
    region: Any, model: Model, fetches: list[Any], types: dict[Any, Any], depth: int
) -> Block:
    check_nesting(depth)
    (given,) = region["blocks"]
    block = Block(arguments=[int(argument["#"]) for argument in given["args"]])
    members: dict[Any, list[int]] = {}  # of each list that `combine` has made
    for item in given["ops"]:
        kind = item["#"]
        if kind == "p":
            persistable, stop_gradient = (item.get("OA") or [1, 0])[:2]
            variable = _variable(item["A"][3], int(item["O"]["%"]), item["O"], not stop_gradient)
            if persistable:
                model.stored.append(variable)
            else:  # an LSTM's dropout state, which nothing reads
                block.operations.append(Operation("nothing", None, {}, {}, [variable.reference]))
            continue
        attributes = {a["N"]: _value(a["AT"]) for a in item["A"]}
        inputs, outputs = ([int(value["%"]) for value in item[side]] for side in "IO")
        types.update({int(value["%"]): _dtype_and_rank(value) for value in item["O"]})
        if kind in ("1.data", "1.feed"):
            model.inputs.append(_variable(attributes["name"], outputs[0], item["O"][0]))
        elif kind == "1.fetch":
            variable = _variable(attributes["name"], inputs[0], item["O"][0])
            fetches.append((attributes["col"], variable))
        elif kind == "2.yield":
            block.results = [*inputs]
        elif kind in STRUCTURAL:
            blocks = [
                _block(inner, model, fetches, types, depth + 1) for inner in item.get("regions", ())
            ]
            if kind == "1.while":
                pairs = zip(inputs, blocks[0].results)
                arguments = item["regions"][0]["blocks"][0]["args"]
                attributes["free"] = [*map(_free_axes, arguments)]
                attributes["ranks"] = [kind and kind[1] for kind in map(_dtype_and_rank, arguments)]
                attributes["changing"] = [types.get(a) != types.get(b) for a, b in pairs]
            operation = Operation(
                STRUCTURAL[kind], None, {"X": inputs}, attributes, outputs, blocks
            )
            block.operations.append(operation)
            if kind == "0.combine":
                members[outputs[0]] = inputs
        elif kind not in IGNORED:
            operation = _operation(kind, inputs, attributes, outputs, model)
            changed = [_unpacking(x, members[x]) for x in operation.overwrites if x in members]
            block.operations += [operation, *changed]
    return block


def _unpacking(combined: Any, members: list[int]) -> Operation:
    """An op that changes a list in place changes the tensors that it was made of."""
    operation = Operation("unpack", None, {"X": [combined]}, {}, [])
    operation.overwrites = {member: at for at, member in enumerate(members)}
    return operation


def _operation(
    kind: str, inputs: list[int], attributes: Any, outputs: list[int], model: Model
) -> Operation:
    name = current_type(kind.removeprefix("1."), attributes)
    if (op := find(name) if kind.startswith("1.") else None) is None:
        return operation_of(model, name, None, {}, {}, outputs)
    given = {p.name: reference for p, reference in zip(op.pir_inputs, inputs) if reference}
    extra = [f"{len(inputs)} inputs"] * any(inputs[len(op.pir_inputs) :])
    operation = operation_of(model, name, op, given, attributes, outputs, extra)
    if name.endswith("_") or name == "array_pop":
        operation.overwrites = {given[p]: at for p, at in op.overwritten.items() if p in given}
    return operation
