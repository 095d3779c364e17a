"""Unpacking zip and tar archives, never outside their folder."""

import contextlib
import gzip
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import PureWindowsPath
from typing import IO, Any

DAMAGED = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)


def _parts(name: str) -> tuple[str, ...]:
    return PureWindowsPath(name).parts  # which takes both kinds of slash


def is_archive(path: Any) -> bool:
    return tarfile.is_tarfile(path) or zipfile.is_zipfile(path)


def is_single_file(file_list: Sequence[str]) -> bool:
    """Whether an archive of these names has one entry."""
    return len(file_list) == 1


def is_single_dir(file_list: Sequence[str]) -> bool:
    """Whether these names all start with the same folder."""
    return len({name.replace("\\", "/").partition("/")[0] for name in file_list}) == 1


def _check_end(archive: tarfile.TarFile) -> None:
    """tarfile stops quietly at a damaged header, and before gzip's checksum."""
    source: Any = archive.fileobj
    source.seek(archive.offset)
    if source.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("no end-of-archive block")
    source.read()


def members(path: Any, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    """Names and contents from a tar archive, of which nothing is written to disk."""
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if (
                    member.isfile()
                    and wanted(member.name)
                    and (file := archive.extractfile(member))
                ):
                    yield os.path.normpath(member.name).replace(os.sep, "/"), file.read()
            _check_end(archive)
    except DAMAGED as error:
        raise ValueError(f"{path} is not a whole tar archive. Download it again.") from error


def contents(path: Any, names: Collection[str]) -> dict[str, bytes]:
    """The files of these names, all of which the tar archive must hold."""
    wanted = set(names)
    found = dict(members(path, lambda name: name.removeprefix("./") in wanted))
    if missing := wanted - found.keys():
        raise ValueError(f"{path} holds no {min(missing)}. Give the published archive.")
    return found


def _entries(path: str) -> Iterator[tuple[str, IO[bytes] | None, int]]:
    """Each name, its contents or None for a folder, and its mode. A link gives its file's."""
    if not tarfile.is_tarfile(path):
        with zipfile.ZipFile(path) as zipped:
            for item in zipped.infolist():
                yield item.filename, None if item.is_dir() else zipped.open(item), 0
        return
    with tarfile.open(path) as archive:
        for member in archive.getmembers():
            file = None
            with contextlib.suppress(KeyError, RecursionError):  # a link to nothing, or to itself
                file = archive.extractfile(member)
            if file is None and not member.isdir():
                raise ValueError(
                    f"{path} holds {member.name!r}, which is no folder, file or link to a file in "
                    "the archive. If you trust it, unpack it with tar."
                )
            yield member.name, file, member.mode
        _check_end(archive)


def _unpack_to(path: str, folder: str) -> list[str]:
    names = []
    for name, file, mode in _entries(path):
        if PureWindowsPath(name).anchor or ".." in _parts(name):
            raise ValueError(f"{path} holds {name!r}, which would land outside its folder.")
        names.append(name)
        target = os.path.join(folder, *_parts(name))
        os.makedirs(os.path.dirname(target) if file else target, exist_ok=True)
        if file:
            with file, open(target, "wb") as copy:
                shutil.copyfileobj(file, copy)
            os.chmod(target, os.stat(target).st_mode | mode & 0o111)
    return names


def unpack(fname: Any) -> str:
    """Unpack an archive beside itself, and return the path of what it held.

    Several files or folders go into a new folder, named as the archive is without its last suffix.
    Nothing appears unless the whole archive is good, and no file appears in part.
    """
    path = os.fspath(fname)
    if not is_archive(path):
        raise TypeError(f"{path} is neither a zip nor a tar archive, so it cannot be unpacked.")
    folder = os.path.dirname(path)
    with tempfile.TemporaryDirectory(dir=folder or ".") as scratch:
        try:
            names = _unpack_to(path, scratch)
        except DAMAGED as error:
            raise ValueError(f"{path} is not a whole archive. Delete and download it.") from error
        if is_single_dir(names):
            found = os.path.join(folder, *_parts(names[0])[: None if len(names) == 1 else 1])
        else:
            stem, suffix = os.path.splitext(path)
            found = folder = stem if suffix else f"{path}_files"
        for below, _, files in os.walk(scratch):
            target = os.path.join(folder, os.path.relpath(below, scratch))
            os.makedirs(target, exist_ok=True)
            for name in files:
                shutil.move(os.path.join(below, name), os.path.join(target, name))
    return found
