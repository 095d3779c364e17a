"""Flat and nested forms of a state, for libraries that write a checkpoint's index themselves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from oarlock.core.tensor import Tensor
from paddle.distributed.flex_checkpoint.dcp.metadata import leaves, newest_id
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedWeight

get_max_id = newest_id


def flatten_state_dict(state_dict: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """By dotted key, the tensors of a nested dict, and their paths in it."""
    flat, paths = {}, {}
    for key, (path, owner) in leaves(state_dict).items():
        if isinstance(value := owner[path[-1]], Tensor | ShardedWeight):
            flat[key], paths[key] = value, path
        elif not isinstance(value, dict):
            raise ValueError(
                f"flatten_state_dict: {key} must be a tensor or a dict, got {value!r}."
            )
    return flat, paths


def unflatten_state_dict(
    flat_state_dict: Mapping[str, Any], mapping: Mapping[str, Any]
) -> dict[str, Any]:
    """Undo `flatten_state_dict`."""
    nested: dict[str, Any] = {}
    for key, value in flat_state_dict.items():
        owner, (*parents, name) = nested, mapping[key]
        for parent in parents:
            owner = owner.setdefault(parent, {})
        owner[name] = value
    return nested


def merge_state_dict_metadata(
    global_state_dict_metadata: Iterable[Mapping[str, Any]],
) -> dict[str, list[Any]]:
    """For each key, the distinct pieces that the ranks list."""
    merged: dict[str, list[Any]] = {}
    for own in global_state_dict_metadata:
        for key, pieces in own.items():
            known = merged.setdefault(key, [])
            for piece in pieces if isinstance(pieces, list) else [pieces]:
                if piece not in known:
                    known.append(piece)
    return merged


def dedup_key_in_dict(global_storage_metadata: Iterable[Mapping[Any, Any]]) -> dict[Any, Any]:
    """Join the ranks' dicts. The first rank that has a key gives its value."""
    joined: dict[Any, Any] = {}
    for own in global_storage_metadata:
        for key, value in own.items():
            joined.setdefault(key, value)
    return joined
