"""Arrays with room to grow along one axis, so that a cache of keys gains a token without a copy.

Note [Growing arrays]
Such an array is a read-only view of the start of a buffer. Appending to the longest one fills the
room behind it, which no array shows yet. So none ever changes, and all may share the buffer. It is
a hidden layout: a tensor takes a plain copy before it is viewed or written in place.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.tensor import Array


class Buffer(np.ndarray[Any, Any]):
    ends: dict[Any, bool]  # the shape and strides of its longest array, until someone claims that


def is_growing(array: Any) -> bool:
    return type(array) is np.ndarray and type(array.base) is Buffer


def _start(buffer: Buffer, shape: tuple[int, ...]) -> Array:
    return np.ndarray(shape, buffer.dtype, buffer, 0, buffer.strides)


def appended(x: Array, more: Array, axis: int) -> Array:
    """``concatenate([x, more], axis)``. A new buffer has room for half as much again."""
    old, before = x.shape[axis], (slice(None),) * axis
    shape = (*x.shape[:axis], new := old + more.shape[axis], *x.shape[axis + 1 :])
    buffer: Any = x.base
    has_room = is_growing(x) and new <= buffer.shape[axis]
    if not (has_room and buffer.ends.pop((x.shape, x.strides), False)):  # one thread gets it
        buffer = Buffer((*shape[:axis], new + new // 2, *shape[axis + 1 :]), x.dtype)
        buffer.ends = {}
        _start(buffer, x.shape)[...] = x
    (result := _start(buffer, shape))[*before, old:] = more
    result.flags.writeable = False
    buffer.ends[shape, result.strides] = True
    return result
