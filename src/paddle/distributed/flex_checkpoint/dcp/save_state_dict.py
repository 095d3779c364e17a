"""Writing a sharded checkpoint: a file for each rank, then the index that makes them count."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import re
import warnings
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.tensor import Tensor, array_of, wrap
from oarlock.formats.files import replacing
from oarlock.formats.unpickling import Refused
from paddle import _paths
from paddle.distributed.communication._calls import member
from paddle.distributed.communication.group import Group, _ranks_of
from paddle.distributed.flex_checkpoint.dcp.metadata import (
    LocalTensorIndex,
    LocalTensorMetadata,
    Metadata,
    leaves,
    newest_id,
    read_index,
)
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedWeight, as_sharded
from paddle.framework.io import load, save


def _choose_files(folder: str, number: int | None, ranks: int, suffix: str) -> Any:
    """The checkpoint's id, and a file name for each rank that its present index does not use."""
    os.makedirs(folder, exist_ok=True)
    number = newest_id(folder) or 0 if number is None else number
    taken: Any = ()
    with contextlib.suppress(ValueError):  # there is none, or it is damaged
        taken = read_index(os.path.join(folder, f"{number}.metadata")).storage_metadata.values()
    taken = set(taken)
    names = (f"{at}_{number}.{suffix}" for at in range(ranks + len(taken)))
    return number, [name for name in names if name not in taken][:ranks]


def _index(offers: list[Any], files: list[str]) -> Metadata:
    """Give each distinct piece to the first rank that has it."""
    index = Metadata(objects={})
    for (pieces, objects, paths), file in zip(offers, files):
        index.objects, index.flat_mapping = objects | index.objects, index.flat_mapping | paths
        for key, piece in pieces.items():
            known = index.state_dict_metadata.setdefault(key, [])
            if known and known[0].global_shape != piece.global_shape:
                raise ValueError(
                    f"save_state_dict: {key} has shape {known[0].global_shape} on one rank and "
                    f"{piece.global_shape} on another. Describe pieces with ShardedWeight."
                )
            if piece not in known:
                known.append(piece)
                name = LocalTensorIndex(key, piece.global_offset, local_shape=piece.local_shape)
                index.storage_metadata[name] = file
    return index


def _packed(key: str, value: Any) -> bytes:
    """A value that is not a tensor, unless it could not be loaded again."""
    with warnings.catch_warnings(action="ignore"):
        save([value], stream := io.BytesIO())
    try:
        load(io.BytesIO(stream.getvalue()))
    except Refused:
        raise TypeError(
            f"save_state_dict: {key} holds a {type(value).__name__}, which could not be loaded "
            "without running code. Save tensors and plain data."
        ) from None
    return stream.getvalue()


def save_state_dict(
    state_dict: dict[str, Any],
    path: str | os.PathLike[str],
    process_group: Group | None = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    async_save: bool = False,
    safetensors: bool = False,
    save_replicas: bool = False,
) -> None:
    """Save all ranks' nested dicts of tensors and plain data in a folder that they share.

    What several ranks have is stored once. An earlier checkpoint with this `unique_id`, by default
    the newest, stays whole until this one is. `async_save` and `save_replicas` are hints.
    """
    if not isinstance(state_dict, dict):
        raise TypeError(f"save_state_dict: expected a dict, got {type(state_dict).__name__}.")
    ranks, folder = _ranks_of(process_group).drain(), os.fspath(path)
    root = member(coordinator_rank, process_group) if coordinator_rank else 0
    weights, objects, paths = {}, {}, {}
    for key, (own_path, owner) in leaves(state_dict).items():
        paths[key], value = own_path, owner[own_path[-1]]
        value = ops.to_tensor(value) if isinstance(value, np.ndarray) else value
        if getattr(value, "_has_stage_key", False):
            raise ValueError(
                f"save_state_dict: other stages of the pipeline use keys such as {key} for other "
                "tensors. Save optimizer.sharded_state_dict(model.sharded_state_dict())."
            )
        if isinstance(value, Tensor | ShardedWeight):
            weights[key] = as_sharded(key, value)
        else:
            objects[key] = _packed(key, value)
    pieces = {
        key: LocalTensorMetadata(
            w.global_offset, w.local_shape, w.local_tensor.dtype.label, w.global_shape
        )
        for key, w in weights.items()
    }
    suffix = "safetensors" if safetensors else "distcp"
    chosen = _choose_files(folder, unique_id, ranks.size, suffix) if ranks.rank == root else None
    number, files = ranks.broadcast_object(chosen, root)
    index = _index(ranks.all_gather_object((pieces, objects, paths), "save_state_dict"), files)

    own = files[ranks.rank]
    keys = [name.tensor_key for name, file in index.storage_metadata.items() if file == own]
    if keys:
        tensors = {key: wrap(array_of(weights[key].local_tensor)) for key in keys}
        save(tensors, os.path.join(folder, own), safetensors=safetensors)
    ranks.barrier()
    if ranks.rank == root:
        _commit(index, folder, number)
    ranks.barrier()


def _commit(index: Metadata, folder: str, number: int) -> None:
    used = set(index.storage_metadata.values())
    for name in used:
        if not os.path.exists(os.path.join(folder, name)):
            raise OSError(f"save_state_dict: {name} is not in {folder}. All ranks must share it.")
    with replacing(os.path.join(folder, f"{number}.metadata")) as file:
        pickle.dump(index, file, protocol=4)
    for name in set(os.listdir(folder)) - used:
        if re.fullmatch(rf"\d+_{number}\.(distcp|safetensors)", name):
            os.remove(os.path.join(folder, name))


_paths.complete(__name__)
