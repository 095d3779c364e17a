"""Loading a checkpoint into the tensors that this rank has, however they were spread when saved."""

from __future__ import annotations

import io
import os
import warnings
from typing import Any

import numpy as np

from oarlock.collectives.tensors import overwrite
from oarlock.core.arrays import is_writable
from oarlock.core.derived import forget_derived
from oarlock.core.tensor import Tensor, memory_of, wrap
from oarlock.ops.define.writes import writable_array
from paddle import _paths
from paddle.distributed.communication.group import Group, _ranks_of, is_initialized
from paddle.distributed.flex_checkpoint.dcp._reading import Stored, block, open_checkpoint
from paddle.distributed.flex_checkpoint.dcp._rules import Tensors, rewrite
from paddle.distributed.flex_checkpoint.dcp.metadata import Metadata, leaves
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedWeight, as_sharded
from paddle.framework.io import load

STREAMED_BYTES = 16 << 20  # of a tensor that is filled in place from its file


def _whole(x: Stored) -> Tensor:
    return wrap(np.array(x.read(), order="C"))


def _listing(keys: Any) -> str:
    return ", ".join(sorted(keys)[:5]) + (f" and {len(keys) - 5} more" if len(keys) > 5 else "")


def _below(path: tuple[Any, ...], index: Metadata, stored: Tensors) -> dict[str, Any]:
    """By dotted key, the rest of the path of everything that was saved under `path`."""
    paths = {key: (key,) for key in stored} | index.flat_mapping
    depth = len(path)
    return {key: own[depth:] for key, own in paths.items() if own[:depth] == path and own[depth:]}


def load_state_dict(
    state_dict: dict[str, Any],
    path: str | os.PathLike[str],
    process_group: Group | None = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    offload: bool = False,
    mw_name_compatibility: bool = True,
    aoa_config: dict[str, Any] | None = None,
    safetensors: bool = False,
    worker_groups: Any = None,
    comm_method: str = "broadcast",
) -> None:
    """Fill a nested dict in place from a checkpoint, or from a folder of safetensors files.

    Tensors keep their dtypes, plain data is replaced, and an empty dict gets all that was saved
    under it. If anything is missing or does not fit, nothing changes. All ranks of `process_group`
    call this, and read for themselves. The options but `unique_id` and `aoa_config` are hints.
    """
    if not isinstance(state_dict, dict):
        raise TypeError(f"load_state_dict: expected a dict, got {type(state_dict).__name__}.")
    found, index = open_checkpoint(path, unique_id)
    stored: Tensors = dict(found)
    objects = index.objects or {}
    places = leaves(state_dict)
    values = {key: owner[own[-1]] for key, (own, owner) in places.items()}
    weights = {
        k: as_sharded(k, x) for k, x in values.items() if isinstance(x, Tensor | ShardedWeight)
    }
    used = rewrite(stored, aoa_config or {}, weights)
    for key, weight in weights.items():
        for other in weight._other_keys:
            if key not in stored and other in stored:
                stored[key] = stored[other]
                used.add(other)
    empty = [(places[k][0], x) for k, x in values.items() if isinstance(x, dict) and not x]
    fills = [
        (x, _below(own, index, stored)) for own, x in (empty if values else [((), state_dict)])
    ]
    plain = [k for k, x in values.items() if k not in weights and not isinstance(x, dict)]

    missing = [key for key in weights if key not in stored]
    if missing := missing + [key for key in plain if key not in objects and key not in stored]:
        raise KeyError(f"load_state_dict: {os.fspath(path)} lacks {_listing(missing)}.")
    for key, weight in weights.items():
        if (x := stored[key]) is not None and x.shape != weight.global_shape:
            raise ValueError(
                f"load_state_dict: {key} has shape {list(weight.global_shape)}, but "
                f"{list(x.shape)} in {os.fspath(path)}."
            )

    def value(key: str) -> Any:
        return load(io.BytesIO(objects[key]))[0] if (x := stored.get(key)) is None else _whole(x)

    for key, weight in weights.items():
        if (x := stored[key]) is not None:
            _fill(weight, x)
    for key in plain:
        places[key][1][places[key][0][-1]] = value(key)
    for target, below in fills:
        used.update(below)
        for key, (*parents, name) in below.items():
            owner = target
            for parent in parents:
                owner = owner.setdefault(parent, {})
            owner[name] = value(key)
    unused = found.keys() - used - values.keys()
    if is_initialized():
        ranks = _ranks_of(process_group).drain()
        unused = unused.intersection(*ranks.all_gather_object(unused, "load_state_dict"))
    if unused:
        warnings.warn(f"load_state_dict: nothing asked for {_listing(unused)}.", stacklevel=2)


def _fill(weight: ShardedWeight, x: Stored) -> None:
    target, own = weight.local_tensor, block(weight.global_offset, weight.local_shape)
    is_plain = type(array := memory_of(target)) is np.ndarray and array.shape == weight.local_shape
    if x.view and is_plain and array.ndim and array.size and is_writable(array):
        array, step = writable_array(target), max(STREAMED_BYTES * len(array) // array.nbytes, 1)
        for rows in (slice(top, top + step) for top in range(0, len(array), step)):
            array[rows] = x.view()[own][rows]
        forget_derived(target)
    else:
        overwrite(target, x.read()[own].astype(target.dtype.numpy, order="C"))
    vars(target).pop("_init_func", None)  # what `LazyGuard` put off must not run now
    if weight._loaded is not None:
        weight._loaded()


def load_merged_state_dict(
    path: str | os.PathLike[str],
    prefix: str | None = None,
    unique_id: int | None = None,
    offload: bool = False,
    aoa_config: dict[str, Any] | None = None,
    safetensors: bool = False,
) -> dict[str, Tensor]:
    """Return a checkpoint's whole tensors by their dotted keys: those that start with `prefix`."""
    stored: Tensors = dict(open_checkpoint(path, unique_id)[0])
    rewrite(stored, aoa_config or {}, {})
    return {k: _whole(x) for k, x in stored.items() if x is not None and k.startswith(prefix or "")}


_paths.complete(__name__)
