"""Paddle's checkpoints: pickles of NumPy arrays, read without running code from them.

A state dict is stored flat, as arrays and a table of their names. Anywhere else a tensor is the
pair (name, array).
"""

from __future__ import annotations

import argparse
import enum
import pickle
import types
import warnings
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO, TypeGuard

import numpy as np

from oarlock.core.dtypes import dtype_of
from oarlock.core.tensor import Array, Size, Tensor, memory_of
from oarlock.core.trees import tree_leaves
from oarlock.formats import plain_objects
from oarlock.formats.unpickling import Reader, is_inert
from oarlock.ops.sparse.tensor import SparseTensor
from oarlock.ops.tensor.conversion import to_numpy

NAME_TABLE, SLICE_TABLE = "StructuredToParameterName@@", "UnpackBigParamInfor@@"
NAMESPACES = (argparse.Namespace, types.SimpleNamespace)


def _is_dense(value: Any) -> TypeGuard[Tensor]:
    """Paddle's format has no sparse tensors, so those are pickled as themselves."""
    return isinstance(value, Tensor) and not isinstance(value, SparseTensor)


class _Writer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if _is_dense(value):
            return tuple, ((value.name, _stored(value).view()),)
        if type(value) is Size:
            return list, (list(value),)
        if isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
            module, name = value.__module__, value.__qualname__
            if not (is_inert(module, name) or plain_objects.is_plain(value)):
                warnings.warn(
                    f"save: this checkpoint needs {module}.{name}, so it will load only with "
                    f"paddle.load(path, allow=[{name}]). Save plain data to avoid that.",
                    stacklevel=5,
                )
        return NotImplemented


def _holds_tensors(value: Any) -> bool:
    return any(isinstance(item, Tensor) for item in tree_leaves(value))


def write(file: BinaryIO, value: Any, protocol: int) -> None:
    writer = _Writer(file, protocol)
    if isinstance(value, dict) and all(
        isinstance(x, Tensor) or (isinstance(x, dict) and not _holds_tensors(x))
        for x in value.values()
    ):
        names = {key: x.name for key, x in value.items() if _is_dense(x)}
        value = {key: _stored(x) if key in names else x for key, x in value.items()}
        value[NAME_TABLE] = names
        # Pickle's memo would keep a copy of every array until the end. Only sharing needs it.
        arrays = {id(value[key]) for key in names}
        others = tree_leaves([x for key, x in value.items() if key not in names])
        writer.fast = len(arrays) == len(names) and all(map(np.isscalar, others))
    writer.dump(value)


def _stored(x: Tensor) -> Array:
    """The elements, copied only if the file needs another layout or spelling."""
    plain = type(x._data) is np.ndarray and x._data.flags.c_contiguous and not x.dtype.is_narrow
    return memory_of(x) if plain else to_numpy(x)


def _is_numeric(value: Any) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    try:
        return value.dtype == np.uint16 or bool(dtype_of(value.dtype.newbyteorder("=")))
    except TypeError:
        return False


def _is_pair(value: Any) -> bool:
    return (
        type(value) is tuple and len(value) == 2 and type(value[0]) is str and _is_numeric(value[1])
    )


def _replaced(value: Any, matches: Any, convert: Any, done: dict[int, Any]) -> Any:
    """Convert what matches, in place where containers allow. `done` keeps sharing and cycles."""
    if id(value) in done:
        return done[id(value)][1]
    result = convert(value) if matches(value) else value
    done[id(value)] = value, result
    if result is not value:
        return result

    def inner(item: Any) -> Any:
        return _replaced(item, matches, convert, done)

    # The base classes' methods, since those of a subclass are the program's own code.
    kind = type(value)
    if kind in NAMESPACES or (plain_objects.is_plain(kind) and not isinstance(value, enum.Enum)):
        plain_objects.map_attributes(value, inner)
    if isinstance(value, dict):
        dict.update(value, {key: inner(item) for key, item in dict.items(value)})
    elif isinstance(value, list):
        list.__setitem__(value, slice(None), [*map(inner, list.__iter__(value))])
    elif kind is set:
        result = {*map(inner, value)}
    elif kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_make")):
        result = tuple.__new__(kind, map(inner, tuple.__iter__(value)))
    done[id(value)] = value, result
    return result


def read(
    file: BinaryIO,
    tensor: Callable[[str | None, Array], Any],
    allow: Iterable[Any],
    keep_names: bool,
) -> Any:
    """Read a checkpoint. `tensor` makes what stands for each tensor, from its name and array."""
    value = (reader := Reader(allow)).load(file)
    if isinstance(value, dict) and id(value) not in reader.plain:
        reader.keep_plain_out([value.get(SLICE_TABLE), value.get(NAME_TABLE)])
        for key, whole in value.pop(SLICE_TABLE, {}).items():
            reader.keep_plain_out(parts := [value.pop(part) for part in whole["slices"]])
            value[key] = np.concatenate(parts).reshape(whole["OriginShape"])
        if NAME_TABLE in value:
            names = value[NAME_TABLE] if keep_names else value.pop(NAME_TABLE)
            return {k: tensor(names.get(k), x) if _is_numeric(x) else x for k, x in value.items()}
    pairs: list[str] = []

    def from_pair(pair: tuple[str, Array]) -> Any:
        pairs.append(pair[0])
        return tensor(*pair)

    value = _replaced(value, _is_pair, from_pair, {})
    # As in Paddle, bare arrays stand for tensors only in a file that has no pairs.
    return value if pairs else _replaced(value, _is_numeric, lambda x: tensor(None, x), {})
