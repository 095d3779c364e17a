"""PASCAL VOC 2012: a photo, and a class for each pixel, as arrays of bytes."""

import numpy as np

from paddle.dataset._readers import reader_of
from paddle.dataset.common import Reader
from paddle.vision.datasets import VOC2012


def _reader(mode: str) -> Reader:
    return reader_of(VOC2012(mode=mode, backend="pil"), lambda x, y: (np.array(x), np.array(y)))


def train() -> Reader:
    """A reader of the published split "trainval"."""
    return _reader("train")


def test() -> Reader:
    """A reader of the published split "train"."""
    return _reader("test")


def val() -> Reader:
    """A reader of the published split "val"."""
    return _reader("valid")
