"""Houses around Boston: see `text.UCIHousing`. The numbers are float64 here."""

import numpy as np

from paddle.dataset._readers import reader_of
from paddle.dataset.common import Reader
from paddle.text.datasets.uci_housing import UCIHousing
from paddle.text.datasets.uci_housing import feature_names as feature_names


def _reader(mode: str) -> Reader:
    return reader_of(
        UCIHousing(mode=mode).data, lambda *row: (np.array(row[:-1]), np.array(row[-1:]))
    )


def train() -> Reader:
    """A reader of the training samples."""
    return _reader("train")


def test() -> Reader:
    """A reader of the test samples."""
    return _reader("test")


def predict_reader() -> tuple[np.ndarray]:
    """The features of the first test sample."""
    return next(iter(test()()))[:1]


def fetch() -> None:
    """Download the files into the cache."""
    test()
