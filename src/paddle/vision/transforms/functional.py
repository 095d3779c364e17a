"""Transforms as functions of PIL images, HWC arrays and CHW tensors."""

import numpy as np

from paddle import Tensor
from paddle.vision.transforms._colours import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    erase,
    normalize,
    to_grayscale,
    to_tensor,
)
from paddle.vision.transforms._geometry import center_crop, crop, hflip, pad, resize, vflip
from paddle.vision.transforms._warping import affine, perspective, rotate

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "center_crop",
    "crop",
    "erase",
    "hflip",
    "normalize",
    "pad",
    "perspective",
    "resize",
    "rotate",
    "to_grayscale",
    "to_tensor",
    "vflip",
]


# Custom transforms ask these what kind of image they were given.


def _is_pil_image(img: object) -> bool:
    from PIL import Image

    return isinstance(img, Image.Image)


def _is_numpy_image(img: object) -> bool:
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def _is_tensor_image(img: object) -> bool:
    return isinstance(img, Tensor)
