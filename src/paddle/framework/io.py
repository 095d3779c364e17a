"""Saving and loading checkpoints."""

from __future__ import annotations

import contextlib
import copy
import functools
import os
from typing import Any

import numpy as np

from oarlock.core.dtypes import bfloat16
from oarlock.core.interrupts import pass_interrupt
from oarlock.core.places import move
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, array_of, wrap
from oarlock.core.trees import is_container, tree_map
from oarlock.formats import checkpoints, file_types, tensors
from oarlock.formats.files import replacing
from oarlock.formats.unpickling import Refused
from oarlock.ops.tensor.creation import read_array
from paddle import _paths
from paddle.framework import _saves
from paddle.static.program import Program
from paddle.static.scope import DenseTensor

OWN_RECORDS: list[type] = []  # Paddle's dataclasses, which `load` rebuilds once they are imported


def _check_options(function: str, given: dict[str, Any], *known: str) -> None:
    if unknown := sorted(given.keys() - set(known)):
        raise ValueError(f"{function}: {unknown[0]} is not an option. It has {', '.join(known)}.")


def save(obj: Any, path: Any, protocol: int = 4, **configs: Any) -> None:
    """Write a state dict, a tensor, or containers of tensors and plain data, in Paddle's format.

    `path` may be a binary stream. A file that is there stays whole unless the save succeeds.
    ``safetensors=True`` writes a dict of tensors as safetensors, and ``use_binary_format=True``
    writes one tensor as a record of a tensor stream.
    """
    _saves.wait_for(path)
    _write(obj, path, protocol, **configs)


def _write(obj: Any, path: Any, protocol: int, **configs: Any) -> None:
    _check_options("save", configs, "use_binary_format", "safetensors", "pickle_protocol")
    protocol = configs.get("pickle_protocol") or protocol
    if protocol not in (2, 3, 4):
        raise ValueError(f"save: protocol must be 2, 3 or 4, got {protocol!r}.")
    named = isinstance(path, str | os.PathLike)
    if not (os.path.basename(path) if named else hasattr(path, "write")):
        raise ValueError(f"save: expected the path of a file or a binary stream, got {path!r}.")
    if isinstance(obj, Program):
        raise NotImplementedError(
            "save: a Program's ops cannot be saved this way. Use static.save for its state, and "
            "static.save_inference_model for a model that runs without its code."
        )
    if hasattr(type(obj), "state_dict") and not isinstance(obj, dict):
        raise ValueError(f"save: got a whole {type(obj).__name__}. Save its state_dict().")
    with replacing(path) if named else contextlib.nullcontext(path) as file:
        if configs.get("safetensors"):
            if not (isinstance(obj, dict) and all(hasattr(x, "dtype") for x in obj.values())):
                raise ValueError("save: safetensors holds only a flat dict of tensors.")
            arrays = {k: array_of(x) if isinstance(x, Tensor) else x for k, x in obj.items()}
            tensors.write_safetensors(file, arrays)
        elif configs.get("use_binary_format"):
            if not isinstance(obj, Tensor):
                raise NotImplementedError("save: use_binary_format holds only one tensor.")
            tensors.write_record(file, array_of(obj))
        else:
            checkpoints.write(file, obj, protocol)


def _tensor(name: str | None, array: Array) -> Tensor:
    x = wrap(move(read_array(array), state.place))
    x._name = name
    return x


class _Adopter:
    """Makes tensors on the very memory into which a file was read, where they can use it."""

    def __init__(self) -> None:
        self.taken: dict[int, Any] = {}  # a file may name one array twice

    def __call__(self, name: str | None, array: Array) -> Tensor:
        memory: Any = array
        while isinstance(memory, np.ndarray | memoryview):
            memory = memory.base if isinstance(memory, np.ndarray) else memory.obj
        usable = type(array) is np.ndarray and array.flags.carray and array.dtype.isnative
        if not (usable and type(memory) in (bytes, bytearray)) or id(memory) in self.taken:
            return _tensor(name, array)
        self.taken[id(memory)] = memory
        array = array.view(bfloat16.numpy) if array.dtype == np.uint16 else array
        x = wrap(move(array, state.place))
        x._name = name
        return x


def load(path: Any, **configs: Any) -> Any:
    """Read what `save` wrote, from a file or a binary stream, without running code from it.

    Besides tensors a file may hold containers, numbers, paths, dates, and plain objects of classes
    that the program has imported, such as dataclasses and enums. A class that needs its own code to
    be rebuilt must be listed: ``allow=[MyConfig]``. ``return_numpy=True`` gives arrays.

    >>> import io
    >>> paddle.save({"w": paddle.ones([2]), "epoch": 3}, stream := io.BytesIO())
    >>> paddle.load(io.BytesIO(stream.getvalue()))["epoch"]
    3
    """
    _check_options("load", configs, "return_numpy", "keep_name_table", "safetensors", "allow")
    _saves.wait_for(path)
    named = isinstance(path, str | os.PathLike)
    if named and not os.path.isfile(path):
        raise ValueError(f"load: there is no file at {os.fspath(path)}.")
    if not (named or hasattr(path, "read")):
        raise ValueError(f"load: expected a path or a binary stream, got {type(path).__name__}.")
    tensor: Any = (lambda name, array: array) if configs.get("return_numpy") else _Adopter()
    with open(path, "rb") if named else contextlib.nullcontext(path) as file:
        source, start, head = getattr(file, "name", "the stream"), file.tell(), file.read(10)
        file.seek(start)
        if head == b'{"base_cod' or (head[:1] == b"\n" and str(source).endswith(".pdmodel")):
            raise ValueError(
                f"load: {source} is a model's program, not a checkpoint. Pass its path without "
                "the suffix to jit.load or static.load_inference_model."
            )
        try:
            if head[8:9] == b"{" and head[4:8] == bytes(4):
                return {key: tensor(key, x) for key, x in tensors.read_safetensors(file).items()}
            if head[:4] == bytes(4):
                return tensor(None, tensors.read_record(file))
            if head[:1] != b"\x80":
                raise ValueError(f"it starts with {head!r}" if head else "it is empty")
            keep_names = configs.get("keep_name_table", False)
            allowed = [*OWN_RECORDS, *configs.get("allow", ())]
            return checkpoints.read(file, tensor, allowed, keep_names)
        except Refused as error:
            raise Refused(f"load: {source} {error}") from None
        except MemoryError:
            raise
        except Exception as error:
            pass_interrupt(error)
            file.seek(start)
            if kind := file_types.recognise(file.read(file_types.HEAD_BYTES)):
                raise ValueError(f"load: {source} is {kind}") from None
            raise ValueError(
                f"load: {source} is damaged or is not a checkpoint ({str(error) or repr(error)}). "
                "Save or download it again."
            ) from error


def _transformed_from_lodtensor(obj: Any) -> bool:
    return isinstance(obj, np.ndarray)


def _to_LodTensor(ndarray: Array) -> DenseTensor:
    (tensor := DenseTensor()).set(ndarray, state.place)
    return tensor


def _parse_every_object(obj: Any, condition_func: Any, convert_func: Any) -> Any:
    """Convert each part of a loaded checkpoint that meets the condition."""
    return tree_map(
        lambda x: convert_func(x) if condition_func(x) else x,
        obj,
        lambda x: is_container(x) and not condition_func(x),
    )


def async_save(
    obj: Any, path: Any, protocol: int = 4, sync_other_task: bool = False, **configs: Any
) -> None:
    """Copy `obj` now and save it in the background. A later call, or the exit, shows a failure."""
    if sync_other_task:
        clear_async_save_task_queue()
    if isinstance(path, str | os.PathLike) and os.path.basename(path):
        path = os.path.join(os.getcwd(), os.fsdecode(path))  # the program may change its folder
    _saves.start(path, functools.partial(_write, _snapshot(obj), path, protocol, **configs))


def _snapshot(value: Any) -> Any:
    if isinstance(value, Tensor) and not value.is_sparse():
        return _tensor(value.name, array_of(value))
    if isinstance(value, dict):
        return {key: _snapshot(item) for key, item in value.items()}
    return copy.deepcopy(value)


def clear_async_save_task_queue() -> None:
    """Wait for the saves in the background, and raise if one failed."""
    _saves.finish()


_paths.complete(__name__)
