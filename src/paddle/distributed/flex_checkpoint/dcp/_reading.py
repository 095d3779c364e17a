"""A checkpoint's folder as tensors that are read only when they are asked for."""

from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oarlock.core.dtypes import BY_NAME, bfloat16
from oarlock.core.tensor import Array
from oarlock.formats.tensors import _SAFETENSORS
from paddle.distributed.flex_checkpoint.dcp.metadata import Metadata, newest_id, read_index
from paddle.framework.io import load


class Stored(NamedTuple):
    shape: tuple[int, ...]
    read: Callable[[], Array]  # the result may be a read-only view of a file
    pieces: int = 1
    view: Callable[[], Array] | None = None  # the same numbers, if a file can show them at no cost


def _mapping(path: str, start: int, entry: Any) -> Stored:
    (first, last), dtype = entry["data_offsets"], BY_NAME[_SAFETENSORS[entry["dtype"]]].numpy

    def read() -> Array:
        own = np.memmap(path, np.uint8, "r", start + first, last - first) if last > first else b""
        return np.frombuffer(own, dtype).reshape(entry["shape"])

    return Stored(tuple(entry["shape"]), read, view=read)


def _mapped(path: str) -> dict[str, Stored]:
    """The arrays of a safetensors file. Each read maps one, for as long as its result lives."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy"), open(path, "rb") as file:  # the first checks the header
            header = json.loads(file.read(size := int.from_bytes(file.read(8), "little")))
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged ({error}). Save or download it again.") from None
    header.pop("__metadata__", None)
    return {key: _mapping(path, 8 + size, entry) for key, entry in header.items()}


def held(array: Array) -> Stored:
    array = array.view(bfloat16.numpy) if array.dtype == np.uint16 else array
    return Stored(array.shape, lambda: array)


def _arrays(path: str) -> dict[str, Stored]:
    if not os.path.isfile(path):
        raise ValueError(f"the checkpoint lacks {path}. Copy its whole folder.")
    if path.lower().endswith(".safetensors"):
        return _mapped(path)
    return {key: held(array) for key, array in load(path, return_numpy=True).items()}


def block(offset: tuple[int, ...], shape: tuple[int, ...]) -> tuple[Any, ...]:
    return (*(slice(start, start + size) for start, size in zip(offset, shape)), ...)


def assembled(key: str, shape: Any, pieces: dict[tuple[int, ...], Stored]) -> Stored:
    ends = [np.add(offset, array.shape) for offset, array in pieces.items()]
    reach = tuple(map(int, np.max(ends, axis=0)))
    shape = reach if shape is None else tuple(shape)
    if reach != shape or sum(math.prod(x.shape) for x in pieces.values()) != math.prod(shape):
        raise ValueError(f"the stored pieces of {key} do not make up its shape {list(shape)}.")
    first = next(iter(pieces.values()))
    if len(pieces) == 1:
        return first

    def read() -> Array:
        whole = np.empty(shape, first.read().dtype)
        for offset, piece in pieces.items():
            whole[block(offset, piece.shape)] = piece.read()
        return whole

    return Stored(shape, read, len(pieces))


def open_checkpoint(path: Any, number: int | None) -> tuple[dict[str, Stored], Metadata]:
    """The tensors of a saved checkpoint, or else those of all safetensors files in the folder."""
    if not os.path.isdir(folder := os.fspath(path)):
        raise ValueError(f"there is no checkpoint folder at {folder}.")
    arrays_in = functools.cache(lambda name: _arrays(os.path.join(folder, os.path.basename(name))))
    if (number := newest_id(folder) if number is None else number) is None:
        return _loose_tensors(folder, arrays_in), Metadata()
    index = read_index(os.path.join(folder, f"{number}.metadata"))
    pieces: dict[str, dict[tuple[int, ...], Stored]] = {}
    for name, file in index.storage_metadata.items():
        if name.is_flattened:
            raise NotImplementedError(f"{name.tensor_key} is stored flattened. Save whole blocks.")
        if (array := arrays_in(file).get(name.tensor_key)) is None:
            raise ValueError(f"{file} in {folder} lacks {name.tensor_key}, which its index lists.")
        pieces.setdefault(name.tensor_key, {})[tuple(name.global_offset)] = array
    shapes = {key: known[0].global_shape for key, known in index.state_dict_metadata.items()}
    return {key: assembled(key, shapes[key], own) for key, own in pieces.items()}, index


def _loose_tensors(folder: str, arrays_in: Callable[[str], Any]) -> dict[str, Stored]:
    names = sorted(name for name in os.listdir(folder) if name.lower().endswith(".safetensors"))
    if not names:
        raise ValueError(f"{folder} has no .metadata or .safetensors file, so it is no checkpoint.")
    found: dict[str, Stored] = {}
    for name in names:
        for key, array in arrays_in(name).items():
            if key in found:
                raise ValueError(f"several files in {folder} hold {key}, and no index joins them.")
            found[key] = array
    return found
