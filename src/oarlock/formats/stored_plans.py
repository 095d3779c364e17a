"""A model's plan in the cache, with its packed weights, so that a second process only reads it.

A file has the length and checksum of its header, the header in JSON, and then each array.
"""

from __future__ import annotations

import json
import struct
import zlib
from typing import Any, BinaryIO

import numpy as np

from oarlock.compiler.stored import Unstorable, from_records, to_records
from oarlock.core.dtypes import BY_NAME, dtype_of
from oarlock.core.interrupts import ignoring
from oarlock.core.tensor import Array
from oarlock.cpu import cache, runtime, target
from oarlock.cpu.memory import permanent

START = struct.Struct("<QI")


def key_for(*digests: str) -> str | None:
    """None where plans are not kept."""
    engine = runtime.is_available() and cache.fingerprint()
    return f"{engine} {target.host()} {digests}" if engine else None


def _bytes(array: Array) -> Any:
    return array.reshape(-1).view(np.uint8)


def _distinct(array: Array) -> Array:
    """Row-major, and without the repeats of a broadcast."""
    part = array[..., *[slice(None if stride else 1) for stride in array.strides]]
    return np.asarray(part, order="C")


def store(key: str, content: Any) -> None:
    with ignoring(OSError, Unstorable):
        records, arrays = to_records(content)
        parts = [*map(_distinct, arrays)]
        if sum(part.nbytes for part in parts) > cache.MAX_BYTES // 2:
            return
        listing = [
            (dtype_of(part.dtype).label, part.shape, array.shape, zlib.crc32(_bytes(part)))
            for array, part in zip(arrays, parts)
        ]
        header = json.dumps([key, listing, records], separators=(",", ":")).encode()
        with cache.writing(cache.path_of(key, cache.PLAN)) as file:
            file.write(START.pack(len(header), zlib.crc32(header)) + header)
            file.writelines(map(_bytes, parts))


def _array(file: BinaryIO, dtype: str, stored: Any, shape: Any, checksum: int) -> Array:
    array = permanent(stored, BY_NAME[dtype])
    count = file.readinto(_bytes(array))  # type: ignore[attr-defined]
    if count != array.nbytes or zlib.crc32(_bytes(array)) != checksum:
        raise ValueError("an array is damaged.")
    return np.broadcast_to(array, shape)  # which is also read-only


def load(key: str) -> Any:
    """What was stored, or None."""
    path = cache.path_of(key, cache.PLAN)
    with ignoring(OSError, ValueError, struct.error), open(path, "rb") as file:
        size, checksum = START.unpack(file.read(START.size))
        if size <= path.stat().st_size and zlib.crc32(header := file.read(size)) == checksum:
            own_key, listing, records = json.loads(header)
            if own_key == key:
                cache.note_use(path)
                return from_records(records, [_array(file, *fields) for fields in listing])
    return None
