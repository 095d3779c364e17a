"""The Oxford flowers: `mapper` of a JPEG file's bytes and a class from 0 to 101.

Samples are mapped in order, so `buffered_size` and `use_xmap` are hints.
"""

import functools
from typing import Any

import numpy as np

from paddle.dataset._readers import reader_of
from paddle.dataset.common import Reader
from paddle.dataset.image import load_image_bytes, simple_transform
from paddle.vision.datasets.flowers import PHOTO_FILE, Flowers


def default_mapper(is_train: bool, sample: tuple[bytes, int]) -> tuple[np.ndarray, int]:
    """A flat crop of 3 by 224 by 224, less ImageNet's mean. It needs OpenCV."""
    photo, mean = load_image_bytes(sample[0]), [103.94, 116.78, 123.68]
    return simple_transform(photo, 256, 224, is_train, mean=mean).ravel(), sample[1]


train_mapper, test_mapper = (functools.partial(default_mapper, each) for each in (True, False))


def _reader(mode: str, mapper: Any, cycle: bool = False) -> Reader:
    data = Flowers(mode=mode)
    labels = {PHOTO_FILE.format(n): int(data.labels[n - 1]) - 1 for n in data.indexes}
    samples = [(photo, labels[name]) for name, photo in data._photos.items()]
    return reader_of(samples, lambda *sample: mapper(sample), cycle)


def train(
    mapper: Any = train_mapper,
    buffered_size: int = 1024,
    use_xmap: bool = True,
    cycle: bool = False,
) -> Reader:
    """A reader of the training samples."""
    return _reader("train", mapper, cycle)


def test(
    mapper: Any = test_mapper, buffered_size: int = 1024, use_xmap: bool = True, cycle: bool = False
) -> Reader:
    """A reader of the test samples."""
    return _reader("test", mapper, cycle)


def valid(mapper: Any = test_mapper, buffered_size: int = 1024, use_xmap: bool = True) -> Reader:
    """A reader of the validation samples."""
    return _reader("valid", mapper)


def fetch() -> None:
    """Download the files into the cache."""
    valid()
