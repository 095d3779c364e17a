"""CIFAR-10 and CIFAR-100, from their archives of pickled batches."""

import io
import os
from typing import Any

import numpy as np

from oarlock.formats.unpickling import Reader
from paddle.utils._archives import members
from paddle.vision.datasets._published import Published


class Cifar10(Published):
    """Colour images of 32 by 32 pixels in 10 classes."""

    NAME = "cifar"
    data_url = "https://dataset.bj.bcebos.com/cifar/cifar-10-python.tar.gz"
    data_md5 = "c58f30108f718f92721af3b95e74349a"
    _BATCHES = ("data_batch", "test_batch")
    _LABELS = "labels"

    def __init__(
        self,
        data_file: Any = None,
        mode: str = "train",
        transform: Any = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, ("train", "test"), transform, backend)
        self.data_file = self._file(data_file, self.data_url, self.data_md5, download)
        prefix = self._BATCHES[self.mode == "test"]
        self._batches: dict[str, list[Any]] = {}  # in the archive's order
        for name, data in members(self.data_file, lambda n: os.path.basename(n).startswith(prefix)):
            batch = Reader().load(io.BytesIO(data))
            batch = {os.fsdecode(key): value for key, value in batch.items()}
            self._batches[name] = list(zip(batch["data"], batch[self._LABELS], strict=True))
        self.data = [sample for name in sorted(self._batches) for sample in self._batches[name]]
        if not self.data:
            raise ValueError(f"{self.data_file} holds no {prefix}. Give a copy of {self.data_url}.")

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        pixels, label = self.data[idx]
        return self._image(pixels.reshape(3, 32, 32).transpose(1, 2, 0).copy()), np.array(
            label, np.int64
        )

    def __len__(self) -> int:
        return len(self.data)


class Cifar100(Cifar10):
    """Colour images of 32 by 32 pixels in 100 classes."""

    data_url = "https://dataset.bj.bcebos.com/cifar/cifar-100-python.tar.gz"
    data_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    _BATCHES = ("train", "test")
    _LABELS = "fine_labels"
