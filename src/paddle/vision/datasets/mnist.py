"""MNIST and Fashion-MNIST, from gzipped IDX files."""

import gzip
import math
from typing import Any

import numpy as np

from paddle.utils._archives import DAMAGED
from paddle.vision.datasets._published import Published


def _read_idx(path: Any, ndim: int) -> np.ndarray:
    try:
        with gzip.open(path) as file:
            data = file.read()
    except DAMAGED as error:
        raise ValueError(f"{path} is not a whole gzip file. Download it again.") from error
    start = 4 + 4 * ndim
    shape = [int.from_bytes(data[i : i + 4], "big") for i in range(4, start, 4)]
    if data[:4] != bytes([0, 0, 8, ndim]) or len(data) != start + math.prod(shape):
        raise ValueError(f"{path} is not a whole IDX file of bytes with {ndim} axes.")
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


class MNIST(Published):
    """Handwritten digits: grey images of 28 by 28 pixels, with labels of shape [1]."""

    NAME = "mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/mnist/"
    TRAIN_IMAGE_URL = URL_PREFIX + "train-images-idx3-ubyte.gz"
    TRAIN_IMAGE_MD5 = "f68b3c2dcbeaaa9fbdd348bbdeb94873"
    TRAIN_LABEL_URL = URL_PREFIX + "train-labels-idx1-ubyte.gz"
    TRAIN_LABEL_MD5 = "d53e105ee54ea40749a09fcbcd1e9432"
    TEST_IMAGE_URL = URL_PREFIX + "t10k-images-idx3-ubyte.gz"
    TEST_IMAGE_MD5 = "9fb629c4189551a2d022fa330f9573f3"
    TEST_LABEL_URL = URL_PREFIX + "t10k-labels-idx1-ubyte.gz"
    TEST_LABEL_MD5 = "ec29112dd5afa0611ce80d1b7f02629c"

    def __init__(
        self,
        image_path: Any = None,
        label_path: Any = None,
        mode: str = "train",
        transform: Any = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, ("train", "test"), transform, backend)

        def find(path: Any, part: str) -> Any:
            url, md5 = (getattr(self, f"{mode.upper()}_{part}_{what}") for what in ("URL", "MD5"))
            return self._file(path, url, md5, download)

        self.image_path, self.label_path = find(image_path, "IMAGE"), find(label_path, "LABEL")
        images = _read_idx(self.image_path, 3)
        self._size = images.shape[1:]
        self.images = list(images.reshape(len(images), math.prod(self._size)).astype(np.float32))
        self.labels = list(_read_idx(self.label_path, 1).astype(np.int64)[:, None])
        if len(self.images) != len(self.labels):
            raise ValueError(
                f"{self.image_path} has {len(self.images)} images, but {self.label_path} has "
                f"{len(self.labels)} labels. Give the files of one split."
            )

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        return self._image(self.images[idx].reshape(self._size).copy()), self.labels[idx].copy()

    def __len__(self) -> int:
        return len(self.labels)


class FashionMNIST(MNIST):
    """Ten kinds of clothing, in the format of MNIST."""

    NAME = "fashion-mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/fashion_mnist/"
    TRAIN_IMAGE_URL = URL_PREFIX + "train-images-idx3-ubyte.gz"
    TRAIN_IMAGE_MD5 = "8d4fb7e6c68d591d4c3dfef9ec88bf0d"
    TRAIN_LABEL_URL = URL_PREFIX + "train-labels-idx1-ubyte.gz"
    TRAIN_LABEL_MD5 = "25c81989df183df01b3e8a0aad5dffbe"
    TEST_IMAGE_URL = URL_PREFIX + "t10k-images-idx3-ubyte.gz"
    TEST_IMAGE_MD5 = "bef4ecab320f06d8554ea6380940ec79"
    TEST_LABEL_URL = URL_PREFIX + "t10k-labels-idx1-ubyte.gz"
    TEST_LABEL_MD5 = "bb300cfdad3c16e7a12a480ee83cd310"
