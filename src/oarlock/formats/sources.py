"""Where a predictor's model comes from, when it has to be read again.

A plan holds its weights in the form that kernels read. The model as it was saved is needed only for
inputs that the plan does not cover, and for pickling, so its file stays open in place of a copy.
"""

from __future__ import annotations

import hashlib
import io
import os
import weakref
from typing import BinaryIO

from oarlock.formats import models
from oarlock.formats.description import MAX_PROGRAM_BYTES, Model, ModelError


class InMemory:
    """A model that has been read, and is kept whole."""

    digests: tuple[str, ...] = ()  # of its files, if its plan may be kept on disk

    def __init__(self, model: Model) -> None:
        self.name, self._model = model.source, model

    def read(self) -> Model:
        return self._model


class _Positioned(io.RawIOBase):
    """A reader with a position of its own, which other threads and forks do not move."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._position = descriptor, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = 0, self._position, os.fstat(self._descriptor).st_size
        self._position = origins[whence] + offset
        return self._position


class Files:
    """A program and its weights. Either may be deleted or replaced once this has been made."""

    def __init__(self, program: str, weights: str) -> None:
        self.name, self._weights_name = program, weights
        with open(program, "rb") as file:
            self._program = file.read(min(os.fstat(file.fileno()).st_size, MAX_PROGRAM_BYTES) + 1)
        self._kept = None
        if hasattr(os, "preadv"):
            self._descriptor = os.open(weights, os.O_RDONLY)
            weakref.finalize(self, os.close, self._descriptor)
        else:  # on Windows an open file cannot be deleted
            with open(weights, "rb") as file:
                self._kept = file.read()
        self._stamp = self._stamp_now()
        self.digests = hashlib.sha256(self._program).hexdigest(), self._digest()

    def _open(self) -> BinaryIO:
        if self._kept is not None:
            return io.BytesIO(self._kept)
        return io.BufferedReader(_Positioned(self._descriptor))

    def _stamp_now(self) -> object:
        status = None if self._kept is not None else os.fstat(self._descriptor)
        return status and (status.st_size, status.st_mtime_ns)

    def _digest(self) -> str:
        return hashlib.file_digest(self._open(), "sha256").hexdigest()  # type: ignore[call-overload]

    def read(self) -> Model:
        if self._stamp_now() != self._stamp and self._digest() != self.digests[1]:
            raise ModelError(
                f"{self._weights_name} has been written over since this predictor was made, and it "
                "needs the weights again. Make a new predictor, and replace such files by renaming."
            )
        return models.load_streams(
            io.BytesIO(self._program), self._open(), self.name, self._weights_name
        )


Source = InMemory | Files


def source_of(program: str, weights: str | None) -> Source:
    if weights and all(map(os.path.isfile, (program, weights))) and not models.is_archive(program):
        return Files(program, weights)
    return InMemory(models.load(program, weights))
