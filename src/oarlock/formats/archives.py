"""The files in a tar or zip archive, read without unpacking anything onto the disk."""

from __future__ import annotations

import contextlib
import lzma
import os
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from oarlock.core.interrupts import pass_interrupt
from oarlock.formats.description import ModelError

MAX_RATIO, FREE_BYTES = 100, 64 << 20  # how far an archive may outgrow its own size
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError)


class Member(NamedTuple):
    open: Callable[[Any], IO[bytes] | None]
    entry: Any

    def read(self, count: int = -1) -> bytes:
        file = self.open(self.entry)
        assert file is not None
        with file:
            return file.read(count)


@contextlib.contextmanager
def opened(path: str) -> Iterator[dict[str, Member]]:
    """Its plain files by name, without those in which macOS keeps attributes."""
    room, members = FREE_BYTES + MAX_RATIO * os.path.getsize(path), {}
    with contextlib.ExitStack() as stack:
        try:
            for name, size, member in _entries(path, stack):
                if (room := room - size - tarfile.BLOCKSIZE) < 0:
                    raise ModelError(f"{path} unpacks to over {MAX_RATIO} times its size.")
                if member and not posixpath.basename(name).startswith("._"):
                    members[posixpath.normpath(name)] = member
            yield members
        except ModelError:
            raise
        # ValueError is for a name or an offset, RuntimeError for a password or an unknown method.
        except (*DAMAGE, ValueError, RuntimeError) as error:
            pass_interrupt(error)
            reason = str(error).partition("\n")[0] or "it ends early"
            raise ModelError(
                f"the archive {path} cannot be read: {reason}. Download it again, or unpack it "
                "yourself."
            ) from None


def _entries(path: str, stack: contextlib.ExitStack) -> Iterator[tuple[str, int, Member | None]]:
    file = stack.enter_context(open(path, "rb"))  # noqa: SIM115
    if file.peek(2).startswith(b"PK") and zipfile.is_zipfile(path):
        archive = stack.enter_context(zipfile.ZipFile(file))
        for info in archive.infolist():
            is_file = info.filename and not info.is_dir()
            yield info.filename, info.file_size, Member(archive.open, info) if is_file else None
    else:
        tar = stack.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
        for entry in tar:
            yield entry.name, entry.size, Member(tar.extractfile, entry) if entry.isfile() else None
