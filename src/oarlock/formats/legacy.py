"""Reading a program in the legacy protobuf form, `.pdmodel`."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from oarlock.core.dtypes import BY_CODE
from oarlock.formats.arguments import current_type, legacy_inputs_of
from oarlock.formats.description import (
    Block,
    Model,
    Operation,
    Variable,
    check_nesting,
    checked_shape,
    operation_of,
)
from oarlock.formats.messages import message_class
from oarlock.ops.define.native import by_legacy_name
from oarlock.ops.tensor.array_natives import create_array_native

# The fields that loading reads, as number:type:name. A star marks a repeated one.
SCHEMA = {
    "Program": "1:Block*:blocks 4:Version:version",
    "Version": "1:int64:number",
    "Block": "3:Var*:vars 4:Op*:ops",
    "Var": "1:string:name 2:Type:type 3:bool:persistable 5:bool:is_parameter 6:bool:stop_gradient",
    "Type": "1:int32:kind 3:Dense:dense",
    "Dense": "1:Tensor:tensor",
    "Tensor": "1:int32:dtype 2:int64*:dims",
    "Op": "1:Slot*:inputs 2:Slot*:outputs 3:string:type 4:Attr*:attrs",
    "Slot": "1:string:name 2:string*:variables",
    "Attr": """1:string:name 2:int32:kind 3:int32:k0 4:float:k1 5:string:k2 6:int32*:k3 7:float*:k4
        8:string*:k5 10:bool:k6 11:bool*:k7 12:int32:k8 13:int64:k9 14:int32*:k10 15:int64*:k11
        16:double*:k12 17:string:k13 18:string*:k14 19:double:k15 20:Scalar:k16 21:Scalar*:k17""",
    "Scalar": "1:int32:kind 2:bool:k1 3:int64:k2 4:double:k3",
}
DENSE_TENSOR, TENSOR_ARRAY = 7, 13
PADDLE_3 = 3_000_000  # as a version is stored. Older releases and builds from source may store 0
VARIABLE_KINDS, SCALAR_KINDS = (13, 14), (16, 17)
TYPED_VALUES = [f"{kind}_values" for kind in ("bool", "fp32", "fp64", "int32", "int64")]


@functools.cache
def _program_class() -> Any:
    return message_class(SCHEMA, "Program")


class _Attributes(Mapping[str, Any]):
    """Decodes only those that are asked for: most are bookkeeping."""

    def __init__(self, messages: Any) -> None:
        self.messages = {message.name: message for message in messages}
        self.changed: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name in self.changed:
            return self.changed[name]
        message = self.messages[name]
        value = getattr(message, f"k{message.kind}")
        single = isinstance(value, int | float | str) or message.kind == SCALAR_KINDS[0]
        items = [value] if single else list(value)
        if message.kind in SCALAR_KINDS:
            items = [getattr(item, f"k{item.kind}") for item in items]
        return items[0] if single else items

    def __contains__(self, name: object) -> bool:
        return name in self.messages or name in self.changed

    def pop(self, name: str) -> Any:
        value = self[name]
        del self.messages[name]
        return value

    def __iter__(self) -> Iterator[str]:
        return iter({**self.messages, **self.changed})

    def __len__(self) -> int:
        return len({**self.messages, **self.changed})


def read(data: bytes) -> Model:
    from google.protobuf.message import DecodeError

    try:
        program = _program_class().FromString(data)
    except DecodeError:
        raise ValueError("it is not a whole protobuf message") from None
    if not (blocks := program.blocks):
        raise ValueError("it holds no program")
    model, declared = Model(), {v.name: v for block in blocks for v in block.vars}

    # Protobuf gives bytes for a string that is not UTF-8.
    for name in (*declared, *(op.type for block in blocks for op in block.ops)):
        if isinstance(name, bytes):
            raise ValueError(f"the name {name!r:.80} is not text")

    def variable(name: str) -> Variable:
        var = declared[name]
        tensor, trainable = var.type.dense.tensor, var.is_parameter and not var.stop_gradient
        dtype = BY_CODE[tensor.dtype]
        return Variable(name, name, checked_shape(tensor.dims), dtype, trainable)

    for kind, side, found in (
        ("feed", "outputs", model.inputs),
        ("fetch", "inputs", model.outputs),
    ):
        ops = [op for op in blocks[0].ops if op.type == kind]
        ops.sort(key=lambda op: _Attributes(op.attrs)["col"])
        found += [variable(getattr(op, side)[0].variables[0]) for op in ops]
    stored = [n for n, v in declared.items() if v.persistable and v.type.kind == DENSE_TENSOR]
    model.stored = [*map(variable, stored)]
    model.body = _block(dict(enumerate(blocks)), 0, model, 0)
    if program.version.number < PADDLE_3:
        for operation in model.operations():
            if operation.type in ("strided_slice", "set_value"):
                operation.attributes["before_paddle_3"] = True
    # No op makes a list that starts empty.
    arrays = [name for name, var in declared.items() if var.type.kind == TENSOR_ARRAY]
    starts = [Operation("create_array", create_array_native, {}, {}, [name]) for name in arrays]
    model.body.operations[:0] = starts
    return model


def _block(unread: dict[int, Any], index: int, model: Model, depth: int) -> Block:
    check_nesting(depth)
    block = Block()
    for op in unread.pop(index).ops:
        inputs, outputs = (
            {slot.name: list(slot.variables) for slot in side if slot.variables}
            for side in (op.inputs, op.outputs)
        )
        attributes = _Attributes(op.attrs)
        if op.type in ("conditional_block", "conditional_block_infer", "while"):
            inner = _block(unread, attributes["sub_block"], model, depth + 1)
            kind, slot = ("repeat", "Condition") if op.type == "while" else ("when", "Cond")
            block.operations.append(Operation(kind, None, {"X": inputs[slot]}, {}, [], [inner]))
        elif op.type not in ("feed", "fetch"):
            block.operations.append(_operation(op.type, inputs, attributes, outputs, model))
    return block


def _respell(kind: str, inputs: Any, attributes: _Attributes, outputs: Any) -> None:
    """Give one spelling to what the format has stored in several ways."""
    if "str_value" in attributes and (text := attributes.pop("str_value")):
        attributes.changed["value"] = int(text) if text.lstrip("-").isdigit() else float(text)
    for name in TYPED_VALUES:
        if name in attributes and (values := attributes.pop(name)):
            attributes.changed["values"] = values
    for name, message in list(attributes.messages.items()):
        if message.kind in VARIABLE_KINDS:
            value = attributes.pop(name)
            inputs.setdefault(name, value if type(value) is list else [value])
    if kind == "write_to_array":
        inputs["Array"] = outputs["Out"]


def _operation(
    kind: str, inputs: Any, attributes: _Attributes, outputs: Any, model: Model
) -> Operation:
    if (op := by_legacy_name().get(current_type(kind, attributes))) is None:
        return operation_of(model, kind, None, {}, {}, [])
    _respell(kind, inputs, attributes, outputs)
    given, unknown = legacy_inputs_of(op, inputs)
    results = [
        outputs.get(slot) if result.is_list else outputs.get(slot, [None])[0]
        for slot, result in zip(op.results, op.result_kinds)
    ]
    return operation_of(model, kind, op, given, attributes, results, unknown)
