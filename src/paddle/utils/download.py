"""Fetching files into a local cache."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from oarlock.core.interrupts import pass_interrupt
from paddle.utils import _archives

__all__ = ["get_weights_path_from_url"]

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")
DOWNLOAD_RETRY_LIMIT = 3  # attempts, when a transfer breaks off
_PATIENCE = 60  # seconds of silence after which a download fails

logger = logging.getLogger(__name__)
_decompress = _uncompress_file_tar = _uncompress_file_zip = _archives.unpack
_is_a_single_dir, _is_a_single_file = _archives.is_single_dir, _archives.is_single_file


def is_url(path: str) -> bool:
    """Whether `path` is an http or https address."""
    return path.startswith(("http://", "https://"))


def check_and_create_dir(path: Any) -> None:
    """Make the folder and its parents, unless it exists."""
    os.makedirs(path, exist_ok=True)


def _digest(path: Any, algorithm: str = "md5") -> str:
    with open(path, "rb") as file:
        digest = hashlib.new(algorithm, usedforsecurity=False)
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _md5check(fullname: Any, md5sum: str | None = None) -> bool:
    return md5sum is None or _digest(fullname) == md5sum.lower()


def _map_path(url: str, root_dir: Any) -> str:
    name = os.path.basename(urlsplit(url).path)
    if name in ("", ".", ".."):
        raise ValueError(f"cannot download {url!r}: give the http or https address of a file.")
    return os.path.join(root_dir, name)


def _get_unique_endpoints(trainer_endpoints: Iterable[str]) -> set[str]:
    """The first of each host's "host:port" endpoints, whose rank downloads for the others."""
    hosts = {end.partition(":")[0]: end for end in sorted(trainer_endpoints, reverse=True)}
    return set(hosts.values())


def _copy(url: str, path: str) -> None:
    from urllib.request import urlopen

    from tqdm import tqdm

    with urlopen(url, timeout=_PATIENCE) as response, open(path, "wb") as file:
        total, name = response.length, os.path.basename(path)
        with tqdm(total=total, desc=name, unit="B", unit_scale=True) as bar:
            while chunk := response.read(1 << 16):
                bar.update(file.write(chunk))
        if total is not None and file.tell() != total:
            raise ConnectionError(f"the connection closed after {file.tell()} of {total} bytes")


def _copy_patiently(url: str, path: str) -> None:
    from http.client import IncompleteRead

    for _ in range(DOWNLOAD_RETRY_LIMIT - 1):
        try:
            return _copy(url, path)
        except (ConnectionError, IncompleteRead) as error:
            pass_interrupt(error)
            logger.info(f"Downloading {url} again: {error}")
    _copy(url, path)


def _fetch(url: str, path: str, md5sum: str | None = None) -> str:
    """Download to `path`, unless it is there. It appears only once it is whole and checked."""
    from http.client import HTTPException

    if urlsplit(url).scheme not in ("http", "https"):
        raise ValueError(f"cannot download {url!r}: give the http or https address of a file.")
    if os.path.isfile(path) and _md5check(path, md5sum):
        return path
    os.makedirs(folder := os.path.dirname(path) or ".", exist_ok=True)
    logger.info(f"Downloading {url} to {path}")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        partial = os.path.join(scratch, os.path.basename(path))
        try:
            _copy_patiently(url, partial)
        except (OSError, HTTPException) as error:
            pass_interrupt(error)
            raise RuntimeError(
                f"could not download {url} ({error}). Try again, or put the file at {path}."
            ) from error
        if not _md5check(partial, md5sum):
            raise RuntimeError(
                f"{url} has the MD5 checksum {_digest(partial)}, not {md5sum}, so it was "
                f"discarded. Try again, or put the right file at {path}."
            )
        os.replace(partial, path)
    return path


def _download(url: str, path: Any, md5sum: str | None = None, method: str = "get") -> str:
    """The path of `url`'s file in the folder `path`. The `method` is a hint."""
    return _fetch(url, _map_path(url, path), md5sum)


def get_path_from_url(
    url: str,
    root_dir: Any,
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """Download `url` into `root_dir` unless a good copy is there, and return its path.

    With `decompress`, a zip or tar archive is unpacked, and the path is that of its contents.
    `check_exist` and `method` are hints. Several processes may ask for one file at once.
    """
    path = _download(url, root_dir, md5sum, method)
    return _decompress(path) if decompress and _archives.is_archive(path) else path


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """The local path of the weights at `url`, downloaded unless a good copy is in the cache.

    With `md5sum`, a file whose checksum differs is fetched again.

    >>> from paddle.utils.download import get_weights_path_from_url
    >>> state = paddle.load(get_weights_path_from_url(url))  # doctest: +SKIP
    """
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)
