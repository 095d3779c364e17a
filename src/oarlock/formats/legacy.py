"""Reading a program in the legacy protobuf form, `.pdmodel`."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from oarlock.core.dtypes import BY_CODE
from oarlock.formats.description import (
    Block,
    Model,
    Operation,
    Variable,
    check_nesting,
    checked_attributes,
    checked_shape,
)
from oarlock.formats.op_types import OP_TYPES, PIR_TYPES

# The fields that loading reads, as number:type:name. A star marks a repeated one.
SCHEMA = {
    "Program": "1:Block*:blocks",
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
DENSE_TENSOR, VARIABLE_KINDS, SCALAR_KINDS = 7, (13, 14), (16, 17)
TYPED_VALUES = [f"{kind}_values" for kind in ("bool", "fp32", "fp64", "int32", "int64")]


@functools.cache
def _program_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="program.proto", syntax="proto2")
    for message_name, fields in SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, kind, name in (text.split(":") for text in fields.split()):
            field = message.field.add(name=name, number=int(number))
            field.label = field.LABEL_REPEATED if "*" in kind else field.LABEL_OPTIONAL
            if (kind := kind.rstrip("*")) in SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Program"))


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

    def __iter__(self) -> Iterator[str]:
        return iter({**self.messages, **self.changed})

    def __len__(self) -> int:
        return len({**self.messages, **self.changed})


def read(data: bytes) -> Model:
    from google.protobuf.message import DecodeError

    try:
        blocks = _program_class().FromString(data).blocks
    except DecodeError:
        raise ValueError("it is not a whole protobuf message") from None
    if not blocks:
        raise ValueError("it holds no program")
    model, declared = Model(), {v.name: v for block in blocks for v in block.vars}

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


def _current_type(kind: str, inputs: Any, attributes: _Attributes, outputs: Any) -> str:
    """Rewrites what later versions of Paddle say in another way."""
    if kind.startswith("fill_constant") and (text := attributes.get("str_value")):
        attributes.changed["value"] = int(text) if text.lstrip("-").isdigit() else float(text)
    elif kind in ("assign_value", "set_value"):
        for name in TYPED_VALUES:
            if attributes.get(name):
                attributes.changed["values"] = attributes[name]
    elif kind == "write_to_array":
        inputs.update(Array=outputs["Out"], index=inputs.pop("I"))
    elif kind == "tril_triu":
        return "tril" if attributes["lower"] else "triu"
    elif kind == "swish" and attributes.get("beta", 1) != 1:
        return "swish with a beta"
    elif kind in ("relu6", "hard_swish"):
        usual = {"threshold": 6, "scale": 6, "offset": 3}
        if any(attributes.get(name, value) != value for name, value in usual.items()):
            return f"{kind} with other constants"
    return "set_value_with_tensor" if kind == "set_value" and "ValueTensor" in inputs else kind


def _operation(
    kind: str, inputs: Any, attributes: _Attributes, outputs: Any, model: Model
) -> Operation:
    kind = _current_type(kind, inputs, attributes, outputs)
    op = PIR_TYPES["array_write_"] if kind == "write_to_array" else OP_TYPES.get(kind)
    if op is None:
        model.unsupported.add(kind)
        return Operation(f"pd_op.{kind}", None, {}, {}, [])
    given = {s: inputs[s] if s in op.lists else inputs[s][0] for s in op.inputs if s in inputs}
    for attribute in op.attributes:
        message = attributes.messages.get(attribute.name)
        if message is not None and message.kind in VARIABLE_KINDS:
            given[attribute.name] = attributes[attribute.name]
            del attributes.messages[attribute.name]
        for slot in (attribute.name, *attribute.tensors[::-1]):
            if slot in inputs and slot not in op.inputs:
                given[attribute.name] = inputs[slot]
    results = [
        outputs.get(slot) if slot in op.listed_outputs else outputs.get(slot, [None])[0]
        for slot in op.outputs
    ]
    return Operation(kind, op, given, checked_attributes(op, attributes, False), results)
