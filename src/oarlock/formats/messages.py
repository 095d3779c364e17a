"""Protobuf classes from a short description, with no generated code."""

from typing import Any


def message_class(schema: dict[str, str], root: str) -> Any:
    """`schema` gives each message's fields as number:type:name. A star marks a repeated one."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name=f"{root}.proto", syntax="proto2")
    for message_name, fields in schema.items():
        message = file.message_type.add(name=message_name)
        for number, kind, name in (text.split(":") for text in fields.split()):
            field = message.field.add(name=name, number=int(number))
            field.label = field.LABEL_REPEATED if "*" in kind else field.LABEL_OPTIONAL
            if (kind := kind.rstrip("*")) in schema:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(root))
