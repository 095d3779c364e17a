"""What the published datasets share."""

import gzip
import os
import tarfile
import zlib
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from PIL import Image

import paddle
from paddle.io import Dataset
from paddle.utils.download import _cached
from paddle.vision.image import _chosen

DATA_HOME = os.path.expanduser("~/.cache/paddle/dataset")
DAMAGED = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


class Published(Dataset[Any]):
    """A dataset whose files are given, or else downloaded into the cache."""

    NAME: str

    def __init__(
        self, mode: str, modes: Collection[str], transform: Any, backend: str | None
    ) -> None:
        if mode.lower() not in modes:
            raise AssertionError(
                f"{type(self).__name__}: mode must be one of {list(modes)}, got {mode!r}."
            )
        self.mode, self.transform, self.backend = mode.lower(), transform, _chosen(backend)
        if self.backend == "tensor":
            raise ValueError(
                f"{type(self).__name__}: backend must be 'pil' or 'cv2'. For tensors, use ToTensor."
            )
        self.dtype = paddle.get_default_dtype()

    def _file(self, path: Any, url: str, md5: str, download: bool) -> Any:
        if path is None and not download:
            raise AssertionError(
                f"{type(self).__name__}: give the path of {os.path.basename(url)} or download=True."
            )
        return _cached(url, os.path.join(DATA_HOME, self.NAME), md5) if path is None else path

    def _image(self, pixels: np.ndarray) -> Any:
        image: Any = (
            Image.fromarray(pixels.astype(np.uint8, copy=False))
            if self.backend == "pil"
            else pixels
        )
        if self.transform is not None:
            image = self.transform(image)
        return image if self.backend == "pil" else image.astype(self.dtype)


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
            # tarfile stops quietly at a damaged header, and before gzip's checksum.
            source: Any = archive.fileobj
            source.seek(archive.offset)
            if source.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("no end-of-archive block")
            source.read()
    except DAMAGED as error:
        raise ValueError(f"{path} is not a whole tar archive. Download it again.") from error


def contents(path: Any, names: Collection[str]) -> dict[str, bytes]:
    """The files of these names, all of which the tar archive must hold."""
    wanted = set(names)
    found = dict(members(path, lambda name: name.removeprefix("./") in wanted))
    if missing := wanted - found.keys():
        raise ValueError(f"{path} holds no {min(missing)}. Give the published archive.")
    return found
