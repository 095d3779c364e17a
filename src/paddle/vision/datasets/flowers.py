"""The Oxford dataset of 102 kinds of flower."""

import io
from typing import Any

import numpy as np
from PIL import Image

from oarlock.core.interrupts import pass_interrupt
from paddle.utils._archives import contents
from paddle.vision.datasets._published import Published

DATA_URL = "http://paddlemodels.bj.bcebos.com/flowers/102flowers.tgz"
LABEL_URL = "http://paddlemodels.bj.bcebos.com/flowers/imagelabels.mat"
SETID_URL = "http://paddlemodels.bj.bcebos.com/flowers/setid.mat"
DATA_MD5 = "52808999861908f626f3c1f4e79d11fa"
LABEL_MD5 = "e0620be6f572b9609742df49c70aed4d"
SETID_MD5 = "a5357ecc9cb78c4bef273ce3793fc85c"
PHOTO_FILE = "jpg/image_{:05}.jpg"
MODE_FLAG_MAP = {"train": "tstid", "test": "trnid", "valid": "valid"}  # trains on the largest split


def _read_row(path: Any, name: str) -> np.ndarray:
    from scipy.io import loadmat

    with open(path, "rb") as file:
        try:
            return loadmat(file)[name][0]
        except Exception as error:  # SciPy raises many kinds
            pass_interrupt(error)
            raise ValueError(
                f"{path} is not a whole MATLAB file that holds {name!r}. Give the published one."
            ) from error


class Flowers(Published):
    """Photos with labels from 1 to 102. The split's JPEG files are kept in memory."""

    NAME = "flowers"

    def __init__(
        self,
        data_file: Any = None,
        label_file: Any = None,
        setid_file: Any = None,
        mode: str = "train",
        transform: Any = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, MODE_FLAG_MAP, transform, backend)
        data_file = self._file(data_file, DATA_URL, DATA_MD5, download)
        self.labels = _read_row(self._file(label_file, LABEL_URL, LABEL_MD5, download), "labels")
        setid_file = self._file(setid_file, SETID_URL, SETID_MD5, download)
        self.indexes = _read_row(setid_file, MODE_FLAG_MAP[self.mode])
        self._photos = contents(data_file, [PHOTO_FILE.format(index) for index in self.indexes])

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        index = self.indexes[idx]
        photo = Image.open(io.BytesIO(self._photos[PHOTO_FILE.format(index)]))
        return self._image(np.array(photo)), np.array([self.labels[index - 1]], np.int64)

    def __len__(self) -> int:
        return len(self.indexes)
