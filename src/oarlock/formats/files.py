"""Writing a file so that a kill or a full disk leaves the old one whole."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from typing import BinaryIO

WAITS = (0.01, 0.05, 0.25, 1.0)  # in seconds, for a virus scanner or a reader to close a file


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` when the block ends. Links are followed."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe must stay one
        with open(path, "wb") as stream:
            yield stream
        return
    path = os.path.realpath(path)
    folder, name = os.path.split(path)
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(path):
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)


def _replace(draft: str, path: str) -> None:
    """Windows renames nothing over a file that is open, but may let it be written."""
    if os.name != "nt":
        return os.replace(draft, path)
    for wait in WAITS:
        with contextlib.suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(wait)
    os.rename(draft, kept := f"{path}.{os.urandom(3).hex()}.new")  # whole, if the copy is cut short
    try:
        shutil.copyfile(kept, path)
    except PermissionError as error:
        raise PermissionError(
            f"{path} is read-only, or another program holds it. The new file is {kept}."
        ) from error
    os.remove(kept)
