"""Tensors on a file's pages."""

from __future__ import annotations

import os

import numpy as np

from oarlock.core.dtypes import DTypeLike, as_dtype
from oarlock.core.tensor import Storage, Tensor, wrap


class MmapStorage:
    """The first `nbytes` of a file, read as they are used. Writes never reach the file."""

    def __init__(self, filename: str | os.PathLike[str], nbytes: int) -> None:
        if not 0 < nbytes <= (size := os.path.getsize(filename)):
            raise ValueError(
                f"MmapStorage: cannot map {nbytes} bytes of {filename}, which has {size}."
            )
        self._bytes = np.asarray(np.memmap(filename, np.uint8, "c", shape=(nbytes,)))
        self._storage = Storage(shared=True)
        self._storage.exported = True

    def get_slice(
        self, dtype: DTypeLike = "uint8", start: int = 0, stop: int = -1, step: int = 1
    ) -> Tensor:
        """A vector on those elements, counted in `dtype`. A `stop` of -1 is the end."""
        element = as_dtype(dtype)
        whole = self._bytes[: len(self._bytes) // element.itemsize * element.itemsize]
        x = wrap(whole.view(element.numpy)[start : None if stop == -1 else stop : step])
        x._storage = self._storage
        return x
