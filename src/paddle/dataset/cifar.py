"""CIFAR: 3,072 pixels from 0 to 1, a plane for each colour, and the class."""

import numpy as np

from paddle.dataset._readers import reader_of
from paddle.dataset.common import Reader
from paddle.vision.datasets import Cifar10, Cifar100


def _flat(image: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, int]:
    return image.transpose(2, 0, 1).ravel().astype(np.float32) / 255, int(label)


def train10(cycle: bool = False) -> Reader:
    """A reader of CIFAR-10's training samples, endless with `cycle`."""
    return reader_of(Cifar10(mode="train", backend="cv2"), _flat, cycle)


def test10(cycle: bool = False) -> Reader:
    """A reader of CIFAR-10's test samples, endless with `cycle`."""
    return reader_of(Cifar10(mode="test", backend="cv2"), _flat, cycle)


def train100() -> Reader:
    """A reader of CIFAR-100's training samples."""
    return reader_of(Cifar100(mode="train", backend="cv2"), _flat)


def test100() -> Reader:
    """A reader of CIFAR-100's test samples."""
    return reader_of(Cifar100(mode="test", backend="cv2"), _flat)


def fetch() -> None:
    """Download the files into the cache."""
    test10(), test100()
