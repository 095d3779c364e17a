"""Photos as arrays of [height, width, blue green red]. Reading and resizing need OpenCV."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from paddle.utils import try_import


def load_image_bytes(bytes: Any, is_color: bool = True) -> np.ndarray:
    """Decode a file's contents, in colour or in grey."""
    image = try_import("cv2").imdecode(np.frombuffer(bytes, np.uint8), int(is_color))
    if image is None:
        raise ValueError("load_image_bytes: these bytes are no image that OpenCV can read.")
    return image


def load_image(file: Any, is_color: bool = True) -> np.ndarray:
    """Read a photo, in colour or in grey."""
    return load_image_bytes(Path(file).read_bytes(), is_color)


def resize_short(im: np.ndarray, size: int) -> np.ndarray:
    """Resize so that the shorter side has `size` pixels."""
    cv2, (height, width) = try_import("cv2"), (size * n // min(im.shape[:2]) for n in im.shape[:2])
    return cv2.resize(im, (width, height), interpolation=cv2.INTER_CUBIC)


def to_chw(im: np.ndarray, order: Sequence[int] = (2, 0, 1)) -> np.ndarray:
    """Put the channels first."""
    return im.transpose(order)


def _margins(im: np.ndarray, size: int) -> list[int]:
    if not 0 < size <= min(im.shape[:2]):
        raise ValueError(
            f"a crop of {size} pixels does not fit {list(im.shape[:2])}. Resize the image first."
        )
    return [n - size for n in im.shape[:2]]


def center_crop(im: np.ndarray, size: int, is_color: bool = True) -> np.ndarray:
    """Cut a square from the middle."""
    top, left = (margin // 2 for margin in _margins(im, size))
    return im[top : top + size, left : left + size]


def random_crop(im: np.ndarray, size: int, is_color: bool = True) -> np.ndarray:
    """Cut a square from a place that NumPy's generator draws."""
    top, left = (np.random.randint(margin + 1) for margin in _margins(im, size))
    return im[top : top + size, left : left + size]


def left_right_flip(im: np.ndarray, is_color: bool = True) -> np.ndarray:
    """Mirror the columns."""
    return im[:, ::-1]


def simple_transform(
    im: np.ndarray,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: Any = None,
) -> np.ndarray:
    """Resize, crop, put the channels first and subtract `mean`. Training is random, and flips."""
    im = (random_crop if is_train else center_crop)(resize_short(im, resize_size), crop_size)
    if is_train and np.random.randint(2) == 0:
        im = left_right_flip(im)
    im = (to_chw(im) if im.ndim == 3 else im).astype(np.float32)
    mean = np.asarray(0 if mean is None else mean, np.float32)
    return im - (mean[:, None, None] if mean.ndim == 1 and is_color else mean)


def load_and_transform(
    filename: Any,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: Any = None,
) -> np.ndarray:
    """`load_image`, and then `simple_transform`."""
    image = load_image(filename, is_color)
    return simple_transform(image, resize_size, crop_size, is_train, is_color, mean)
