"""Formats that hold only arrays: Paddle's tensor stream, and safetensors."""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from oarlock.core.dtypes import BY_CODE, BY_NAME, dtype_of
from oarlock.core.tensor import Array

_SAFETENSORS = {
    "BOOL": "bool", "U8": "uint8", "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "U16": "bfloat16", "U32": "uint32", "U64": "uint64", "F16": "float16", "BF16": "bfloat16",
    "F32": "float32", "F64": "float64", "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2",
}  # fmt: skip


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def write_record(file: BinaryIO, array: Array) -> None:
    """Append one array to a tensor stream."""
    description = b"\x08" + _varint(dtype_of(array.dtype).value)
    description += b"".join(b"\x10" + _varint(size) for size in array.shape)
    file.write(struct.pack("<IQIi", 0, 0, 0, len(description)) + description)
    file.write(array.tobytes())


def _take(file: BinaryIO, count: int) -> bytearray:
    data = bytearray()
    while len(data) < count:  # in pieces, so that a false size allocates nothing
        if not (piece := file.read(min(count - len(data), 1 << 24))):
            raise ValueError(f"it ends {count - len(data)} bytes early")
        data += piece
    return data


def read_record(file: BinaryIO) -> Array:
    """Read the next array of a tensor stream."""
    version, levels, tensor_version, length = struct.unpack("<IQIi", _take(file, 20))
    if version or levels or tensor_version or not 2 <= length <= 1024:
        raise ValueError("it does not start as a tensor does")
    fields, number, shift = [], 0, 0
    for byte in _take(file, length):
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            fields.append(number)
            number = shift = 0
    tags, values = fields[::2], fields[1::2]
    if not values or tags != [8] + [16] * (len(values) - 1) or values[0] not in BY_CODE:
        raise ValueError("a tensor's dtype or shape is unreadable")
    dtype, shape = BY_CODE[values[0]], values[1:]
    return np.frombuffer(_take(file, math.prod(shape) * dtype.itemsize), dtype.numpy).reshape(shape)


def write_safetensors(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    from safetensors.numpy import save

    file.write(save({key: np.asarray(array, order="C") for key, array in arrays.items()}))


def read_safetensors(file: BinaryIO) -> dict[str, Array]:
    """The library's own reader needs the whole file in memory beside the arrays."""
    entries = json.loads(_take(file, struct.unpack("<Q", _take(file, 8))[0]))
    entries.pop("__metadata__", None)
    arrays, end = {}, 0
    for key, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        dtype, shape = BY_NAME[_SAFETENSORS[entry["dtype"]]].numpy, entry["shape"]
        if not all(type(size) is int and size >= 0 for size in shape):
            raise ValueError(f"the shape of {key!r} is unreadable")
        start, end = end, end + math.prod(shape) * dtype.itemsize
        if entry["data_offsets"] != [start, end]:
            raise ValueError(f"the bytes of {key!r} do not fit its shape and place")
        arrays[key] = np.frombuffer(_take(file, end - start), dtype).reshape(shape)
    if file.read(1):
        raise ValueError("it goes on after its last tensor")
    return {key: arrays[key] for key in sorted(arrays)}
