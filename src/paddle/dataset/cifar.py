"""CIFAR: 3,072 pixels from 0 to 1, a plane for each colour, and the class."""

import numpy as np

from paddle.dataset._readers import reader_of
from paddle.dataset.common import Reader
from paddle.vision.datasets import Cifar10, Cifar100


def _reader(data: Cifar10, cycle: bool = False) -> Reader:
    samples = [sample for batch in data._batches.values() for sample in batch]
    return reader_of(samples, lambda x, y: (x.astype(np.float32) / 255, int(y)), cycle)


def train10(cycle: bool = False) -> Reader:
    """A reader of CIFAR-10's training samples, endless with `cycle`."""
    return _reader(Cifar10(mode="train"), cycle)


def test10(cycle: bool = False) -> Reader:
    """A reader of CIFAR-10's test samples, endless with `cycle`."""
    return _reader(Cifar10(mode="test"), cycle)


def train100() -> Reader:
    """A reader of CIFAR-100's training samples."""
    return _reader(Cifar100(mode="train"))


def test100() -> Reader:
    """A reader of CIFAR-100's test samples."""
    return _reader(Cifar100(mode="test"))


def fetch() -> None:
    """Download the files into the cache."""
    test10(), test100()
