"""The cache of data sets, and readers of files of samples."""

import glob
import itertools
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from paddle.utils.download import _digest, _fetch, _map_path, check_and_create_dir

HOME = os.path.expanduser("~")
DATA_HOME = os.path.join(HOME, ".cache", "paddle", "dataset")

Reader = Callable[[], Iterable[Any]]
must_mkdirs = check_and_create_dir


def md5file(fname: Any) -> str:
    """The MD5 checksum of a file, in hexadecimal."""
    return _digest(fname)


def download(url: str, module_name: str, md5sum: str | None, save_name: str | None = None) -> str:
    """The path of `url`'s file in ``DATA_HOME/module_name``, downloaded unless it is there."""
    folder = os.path.join(DATA_HOME, module_name)
    path = _map_path(url, folder) if save_name is None else os.path.join(folder, save_name)
    return _fetch(url, path, md5sum)


def _check_exists_and_download(
    path: Any, url: str, md5: str | None, module_name: str, download: bool = True
) -> Any:
    if path and os.path.exists(path):
        return path
    if not download:
        raise ValueError(
            f"{path} does not exist. Give the path of a copy of {url}, or download=True."
        )
    return _fetch(url, _map_path(url, os.path.join(DATA_HOME, module_name)), md5)


def split(
    reader: Reader,
    line_count: int,
    suffix: str = "%05d.pickle",
    dumper: Callable[[Any, IO[bytes]], Any] = pickle.dump,
) -> None:
    """Write lists of `line_count` samples to the files ``suffix % 0``, ``suffix % 1`` and so on."""
    if line_count < 1:
        raise ValueError(f"split: line_count must be positive, got {line_count}.")
    samples = iter(reader())
    for number, group in enumerate(iter(lambda: [*itertools.islice(samples, line_count)], [])):
        with open(suffix % number, "wb") as file:
            dumper(group, file)


def cluster_files_reader(
    files_pattern: str,
    trainer_count: int,
    trainer_id: int,
    loader: Callable[[IO[bytes]], Any] = pickle.load,
) -> Reader:
    """A reader of one trainer's share of the files that `split` wrote, which must be trusted."""

    def read() -> Iterator[Any]:
        for path in sorted(glob.glob(files_pattern))[trainer_id::trainer_count]:
            with open(path, "rb") as file:
                yield from loader(file)

    return read
