"""A checkpoint's index. It is pickled under these names, as Paddle's is, so they cannot change."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Any

from paddle.framework.io import OWN_RECORDS, load


@dataclass
class LocalTensorMetadata:
    """Where a stored piece lies in its tensor."""

    global_offset: tuple[int, ...]
    local_shape: tuple[int, ...]
    dtype: str
    global_shape: tuple[int, ...] | None = None
    is_flattened: bool = False
    flattened_range: tuple[int, int] | None = None


@dataclass(frozen=True)
class LocalTensorIndex:
    """Names a stored piece."""

    tensor_key: str
    global_offset: tuple[int, ...]
    is_flattened: bool = False
    flattened_range: tuple[int, int] | None = None
    replica_id: int | None = None
    local_shape: tuple[int, ...] | None = None


@dataclass
class Metadata:
    """Each tensor's pieces, each piece's file, and each dotted key's path in the nested dict."""

    state_dict_metadata: dict[str, list[LocalTensorMetadata]] = field(default_factory=dict)
    storage_metadata: dict[LocalTensorIndex, str] = field(default_factory=dict)
    flat_mapping: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    objects: dict[str, bytes] | None = None  # other values, each as `paddle.save` writes it


OWN_RECORDS.extend([Metadata, LocalTensorMetadata, LocalTensorIndex])  # trainers `load` an index


def newest_id(folder: str) -> int | None:
    found = [re.fullmatch(r"(\d+)\.metadata", name) for name in os.listdir(folder)]
    return max((int(match[1]) for match in found if match), default=None)


def read_index(path: str) -> Metadata:
    index = load(path)
    if not isinstance(index, Metadata):
        raise ValueError(f"{path} is not the index of a checkpoint.")
    return index


def leaves(state: dict[Any, Any], path: tuple[Any, ...] = ()) -> dict[str, Any]:
    """By dotted key, the path and the dict of each value that is not itself a filled dict."""
    found: dict[str, Any] = {}
    for name, value in state.items():
        own = (*path, name)
        nested = isinstance(value, dict) and value
        below = leaves(value, own) if nested else {".".join(map(str, own)): (own, state)}
        if twice := found.keys() & below.keys():
            raise ValueError(f"two values have the key {min(twice)!r}. Rename one.")
        found |= below
    return found
