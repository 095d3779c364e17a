"""Object code on disk. A missing, damaged or unwritable cache costs only time."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from oarlock.core.interrupts import ignoring

DIGEST_SIZE = hashlib.sha256().digest_size


def folder() -> Path:
    if chosen := os.environ.get("OARLOCK_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "oarlock")


def cached(source: str, compile: Callable[[], bytes]) -> bytes:
    """The object code for `source`, which must name everything that the code depends on."""
    key = hashlib.sha256(source.encode())
    path = folder() / f"{key.hexdigest()[:32]}.kernel"

    def checksum(code: bytes) -> bytes:
        return hashlib.sha256(key.digest() + code).digest()

    with ignoring(OSError):
        data = path.read_bytes()
        if data[:DIGEST_SIZE] == checksum(data[DIGEST_SIZE:]):
            return data[DIGEST_SIZE:]
    code = compile()
    with ignoring(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as temporary:
            partial = Path(temporary, path.name)
            partial.write_bytes(checksum(code) + code)
            partial.replace(path)
    return code
