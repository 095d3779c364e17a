"""What the published datasets share."""

import os
import tarfile
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from PIL import Image

import paddle
from paddle.io import Dataset
from paddle.utils.download import _cached
from paddle.vision.image import _chosen

DATA_HOME = os.path.expanduser("~/.cache/paddle/dataset")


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
    except (tarfile.TarError, EOFError) as error:
        raise ValueError(f"{path} is not a whole tar archive. Download it again.") from error
