"""The Oxford dataset of 102 kinds of flower."""

import io
import os
from typing import Any

import numpy as np
from PIL import Image

from paddle.vision.datasets._published import Published, members

DATA_URL = "http://paddlemodels.bj.bcebos.com/flowers/102flowers.tgz"
LABEL_URL = "http://paddlemodels.bj.bcebos.com/flowers/imagelabels.mat"
SETID_URL = "http://paddlemodels.bj.bcebos.com/flowers/setid.mat"
DATA_MD5 = "52808999861908f626f3c1f4e79d11fa"
LABEL_MD5 = "e0620be6f572b9609742df49c70aed4d"
SETID_MD5 = "a5357ecc9cb78c4bef273ce3793fc85c"
MODE_FLAG_MAP = {"train": "tstid", "test": "trnid", "valid": "valid"}  # trains on the largest split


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
        from scipy.io import loadmat

        super().__init__(mode, MODE_FLAG_MAP, transform, backend)
        data_file = self._file(data_file, DATA_URL, DATA_MD5, download)
        self.labels = loadmat(self._file(label_file, LABEL_URL, LABEL_MD5, download))["labels"][0]
        splits = loadmat(self._file(setid_file, SETID_URL, SETID_MD5, download))
        self.indexes = splits[MODE_FLAG_MAP[self.mode]][0]
        names = {f"image_{index:05}.jpg" for index in self.indexes}
        self._photos = dict(members(data_file, lambda name: os.path.basename(name) in names))

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        index = self.indexes[idx]
        photo = Image.open(io.BytesIO(self._photos[f"jpg/image_{index:05}.jpg"]))
        return self._image(np.array(photo)), np.array([self.labels[index - 1]], np.int64)

    def __len__(self) -> int:
        return len(self.indexes)
