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


def _mapped(path: str) -> dict[str, Array]:
    """The arrays of a safetensors file, as views of its pages."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy"):  # this checks the header against the file
            data = np.asarray(np.memmap(path, np.uint8, "r"))
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged ({error}). Save or download it again.") from None
    start = 8 + int(data[:8].view("<u8")[0])
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    return {
        key: data[start:][slice(*entry["data_offsets"])]
        .view(BY_NAME[_SAFETENSORS[entry["dtype"]]].numpy)
        .reshape(entry["shape"])
        for key, entry in header.items()
    }


def _arrays(path: str) -> dict[str, Array]:
    if not os.path.isfile(path):
        raise ValueError(f"the checkpoint lacks {path}. Copy its whole folder.")
    if path.lower().endswith(".safetensors"):
        return _mapped(path)
    arrays = load(path, return_numpy=True)
    return {k: x.view(bfloat16.numpy) if x.dtype == np.uint16 else x for k, x in arrays.items()}


def block(offset: tuple[int, ...], shape: tuple[int, ...]) -> tuple[Any, ...]:
    return (*(slice(start, start + size) for start, size in zip(offset, shape)), ...)


def assembled(key: str, shape: Any, pieces: dict[tuple[int, ...], Array]) -> Stored:
    ends = [np.add(offset, array.shape) for offset, array in pieces.items()]
    reach = tuple(map(int, np.max(ends, axis=0)))
    shape = reach if shape is None else tuple(shape)
    if reach != shape or sum(array.size for array in pieces.values()) != math.prod(shape):
        raise ValueError(f"the stored pieces of {key} do not make up its shape {list(shape)}.")
    first = next(iter(pieces.values()))

    def read() -> Array:
        if len(pieces) == 1:
            return first
        whole = np.empty(shape, first.dtype)
        for offset, array in pieces.items():
            whole[block(offset, array.shape)] = array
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
    pieces: dict[str, dict[tuple[int, ...], Array]] = {}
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
            found[key] = assembled(key, array.shape, {(0,) * array.ndim: array})
    return found
