"""The prices of houses around Boston."""

from pathlib import Path
from typing import Any

import numpy as np

import paddle
from paddle.text.datasets._corpus import Corpus

URL = "http://paddlemodels.bj.bcebos.com/uci_housing/housing.data"
MD5 = "d4accdce7a25600298819f8e28e8d593"
feature_names = "CRIM ZN INDUS CHAS NOX RM AGE DIS RAD TAX PTRATIO B LSTAT".split()


class UCIHousing(Corpus):
    """Thirteen features, each less its mean and over its range, and the price.

    The mode "train" has the first four fifths of the rows, and "test" the rest.
    """

    NAME = "uci_housing"

    def __init__(self, data_file: Any = None, mode: str = "train", download: bool = True) -> None:
        self.mode = self._choice("mode", mode, ("train", "test"))
        self.data_file = self._file(data_file, URL, MD5, download)
        self.dtype = paddle.get_default_dtype()
        try:
            numbers = Path(self.data_file).read_text("utf-8-sig").split()
            table = np.array(numbers, float).reshape(-1, len(feature_names) + 1)
            spread = np.ptp(features := table[:, :-1], axis=0)
        except ValueError as error:
            raise ValueError(
                f"{self.data_file} is not rows of 14 numbers between spaces ({error}). Give {URL}."
            ) from None
        features[:] = (features - features.mean(0)) / np.where(spread, spread, 1)
        self.data = np.split(table, [int(len(table) * 0.8)])[self.mode == "test"]

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        return self.data[idx, :-1].astype(self.dtype), self.data[idx, -1:].astype(self.dtype)

    def __len__(self) -> int:
        return len(self.data)
