"""The segmentation task of PASCAL VOC 2012."""

import io
from typing import Any

import numpy as np
from PIL import Image

from paddle.utils._archives import contents
from paddle.vision.datasets._published import Published

VOC_URL = "https://dataset.bj.bcebos.com/voc/VOCtrainval_11-May-2012.tar"
VOC_MD5 = "6cd6e144f989b92b3379bac3b3de84fd"
SET_FILE = "VOCdevkit/VOC2012/ImageSets/Segmentation/{}.txt"
DATA_FILE = "VOCdevkit/VOC2012/JPEGImages/{}.jpg"
LABEL_FILE = "VOCdevkit/VOC2012/SegmentationClass/{}.png"
MODE_FLAG_MAP = {"train": "trainval", "test": "train", "valid": "val"}


class VOC2012(Published):
    """Photos with a class for each pixel. The split's files are kept in memory."""

    NAME = "voc2012"

    def __init__(
        self,
        data_file: Any = None,
        mode: str = "train",
        transform: Any = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, MODE_FLAG_MAP, transform, backend)
        self.data_file = self._file(data_file, VOC_URL, VOC_MD5, download)
        listing = SET_FILE.format(MODE_FLAG_MAP[self.mode])
        names = contents(self.data_file, [listing])[listing].decode("utf-8-sig").split()
        self.data = [DATA_FILE.format(name) for name in names]
        self.labels = [LABEL_FILE.format(name) for name in names]
        self._files = contents(self.data_file, self.data + self.labels)

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        photo, label = (
            Image.open(io.BytesIO(self._files[names[idx]])) for names in (self.data, self.labels)
        )
        return self._image(np.array(photo)), label if self.backend == "pil" else np.array(
            label, self.dtype
        )

    def __len__(self) -> int:
        return len(self.data)
