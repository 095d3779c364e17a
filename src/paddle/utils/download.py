"""Fetching files into a local cache."""

import hashlib
import os
import tempfile
from urllib.parse import urlsplit

from oarlock.core.interrupts import pass_interrupt

__all__ = ["get_weights_path_from_url"]

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")
_PATIENCE = 60  # seconds of silence after which a download fails


def is_url(path: str) -> bool:
    """Whether `path` is an http or https address."""
    return path.startswith(("http://", "https://"))


def _md5(path: str) -> str:
    with open(path, "rb") as file:
        digest = hashlib.md5(usedforsecurity=False)
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _copy(url: str, path: str) -> None:
    from urllib.request import urlopen

    from tqdm import tqdm

    with urlopen(url, timeout=_PATIENCE) as response, open(path, "wb") as file:
        total, name = response.length, os.path.basename(path)
        with tqdm(total=total, desc=name, unit="B", unit_scale=True) as bar:
            while chunk := response.read(1 << 16):
                bar.update(file.write(chunk))
        if total is not None and file.tell() != total:
            raise OSError(f"the connection closed after {file.tell()} of {total} bytes")


def _cached(url: str, folder: str, md5sum: str | None = None) -> str:
    """The path of `url`'s file in `folder`. It appears there only once it is whole and checked."""
    from http.client import HTTPException

    parts = urlsplit(url)
    name = os.path.basename(parts.path)
    if parts.scheme not in ("http", "https") or name in ("", ".", ".."):
        raise ValueError(f"cannot download {url!r}: give the http or https address of a file.")
    path = os.path.join(folder, name)
    if os.path.isfile(path) and (md5sum is None or _md5(path) == md5sum.lower()):
        return path
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        partial = os.path.join(scratch, name)
        try:
            _copy(url, partial)
        except (OSError, HTTPException) as error:
            pass_interrupt(error)
            raise RuntimeError(
                f"could not download {url} ({error}). Try again, or put the file at {path}."
            ) from error
        if md5sum is not None and (found := _md5(partial)) != md5sum.lower():
            raise RuntimeError(
                f"{url} has the MD5 checksum {found}, not {md5sum}, so it was discarded. "
                f"Try again, or put the right file at {path}."
            )
        os.replace(partial, path)
    return path


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """The local path of the weights at `url`, downloaded unless a good copy is in the cache."""
    return _cached(url, WEIGHTS_HOME, md5sum)
