"""MNIST: 784 pixels from -1 to 1, and the digit."""

import numpy as np

from paddle.dataset._readers import reader_of
from paddle.dataset.common import Reader
from paddle.vision.datasets import MNIST


def _reader(mode: str) -> Reader:
    data = MNIST(mode=mode, backend="cv2")
    return reader_of(data, lambda x, y: (x.ravel().astype(np.float32) / 255 * 2 - 1, int(y[0])))


def train() -> Reader:
    """A reader of the training samples."""
    return _reader("train")


def test() -> Reader:
    """A reader of the test samples."""
    return _reader("test")


def fetch() -> None:
    """Download the files into the cache."""
    train(), test()
