"""Object code and plans on disk. A missing, damaged or unwritable cache costs only time."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

import oarlock
from oarlock.core.interrupts import ignoring

DIGEST_SIZE = hashlib.sha256().digest_size
MAX_BYTES = 2 << 30  # beyond which the entries that were used longest ago are deleted
KERNEL, PLAN = SUFFIXES = ".kernel", ".plan"
FINGERPRINT = "fingerprint"  # the file that stands for the source in a frozen program


def folder() -> Path:
    if chosen := os.environ.get("OARLOCK_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "oarlock")


def is_writable() -> bool:
    with ignoring(OSError):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder()).close()
        return True
    return False


def source_digest() -> str | None:
    """That of the engine's source. None where it cannot be read, as in a zip file."""
    root, digest = os.path.dirname(oarlock.__file__), hashlib.sha256()
    if not os.path.isfile(os.path.join(root, "cpu", "cache.py")):
        with ignoring(OSError):
            return Path(root, FINGERPRINT).read_text("ascii")
        return None
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(name for name in files if name.endswith(".py")):
            with open(os.path.join(parent, name), "rb", 0) as file:
                digest.update(file.read())
    return digest.hexdigest()


@functools.cache
def fingerprint() -> str | None:
    """What makes and runs kernels and plans. With it, a name is enough to find one."""
    import llvmlite

    digest, python = source_digest(), f"{sys.platform} {sys.version_info[:2]}"
    return digest and f"{digest} {python} {np.__version__} {llvmlite.__version__}"


def path_of(source: str, suffix: str) -> Path:
    return folder() / f"{hashlib.sha256(source.encode()).hexdigest()[:32]}{suffix}"


def _checksum(source: str, code: bytes) -> bytes:
    return hashlib.sha256(hashlib.sha256(source.encode()).digest() + code).digest()


def note_use(path: Path) -> None:
    with ignoring(OSError):
        os.utime(path)


def read(source: str) -> bytes | None:
    """What `write` stored for `source`, which must name everything that it depends on."""
    with ignoring(OSError):
        data = (path := path_of(source, KERNEL)).read_bytes()
        if data[:DIGEST_SIZE] == _checksum(source, data[DIGEST_SIZE:]):
            note_use(path)
            return data[DIGEST_SIZE:]
    return None


def write(source: str, code: bytes) -> None:
    with ignoring(OSError), writing(path_of(source, KERNEL)) as file:
        file.write(_checksum(source, code) + code)


def cached(source: str, compile: Callable[[], bytes]) -> bytes:
    if (code := read(source)) is None:
        write(source, code := compile())
    return code


_unchecked = {"bytes": MAX_BYTES}  # written since the cache was last measured


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that appears whole, or not at all."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary:
        with open(partial := Path(temporary, path.name), "wb") as file:
            yield file
            _unchecked["bytes"] += file.tell()
        partial.replace(path)
    if _unchecked["bytes"] >= MAX_BYTES // 64:
        _unchecked["bytes"] = 0
        _trim(path.parent)


def _trim(place: Path) -> None:
    entries: list[Any] = []
    for entry in os.scandir(place):
        with ignoring(OSError):  # another process may be trimming too
            if entry.name.endswith(SUFFIXES) and len(os.path.splitext(entry.name)[0]) == 32:
                entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        if (total := total + size) > MAX_BYTES:
            with ignoring(OSError):
                os.remove(path)
