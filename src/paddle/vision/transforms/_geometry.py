"""Resizing, padding, cropping and flipping. Each returns the kind of image that it was given."""

import math
from typing import Any

import numpy as np
from PIL import Image, ImageOps

import paddle
from paddle import Tensor
from paddle.nn import functional as F
from paddle.vision.transforms._images import colour, in_floats, pair, resampling, restored, size_of


def _cubic(d: np.ndarray) -> np.ndarray:
    return np.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, ((3.75 - 0.75 * d) * d - 6) * d + 3)


# How far each filter reaches, and its weight at a distance.
FILTERS: dict[str, Any] = {
    "bilinear": (1, lambda d: 1 - d),
    "bicubic": (2, _cubic),
    "lanczos": (4, lambda d: np.sinc(d) * np.sinc(d / 4)),
}


def _resize_axis(pixels: np.ndarray, axis: int, size: int, interpolation: str) -> np.ndarray:
    """Resamples as OpenCV does, where only "area" averages over all that a pixel covers."""
    old, places = pixels.shape[axis], np.arange(size)[:, None]
    step = old / size
    if interpolation == "nearest":
        return pixels.take(places[:, 0] * old // size, axis)
    if interpolation == "area":
        taps = np.floor(places * step) + np.arange(math.ceil(step) + 1)
        weights = (
            np.minimum(taps + 1, (places + 1) * step) - np.maximum(taps, places * step)
        ).clip(0)
    else:
        reach, weigh = FILTERS[interpolation]
        centres = (places + 0.5) * step - 0.5
        taps = np.floor(centres) + np.arange(1 - reach, reach + 1)
        weights = weigh(np.abs(taps - centres))
    weights = (weights / weights.sum(1, keepdims=True)).astype(np.result_type(pixels, np.float32))
    shape = (-1, *[1] * (pixels.ndim - axis - 1))
    columns = zip(taps.clip(0, old - 1).astype(int).T, weights.T, strict=True)
    return np.asarray(
        sum(pixels.take(tap, axis) * weight.reshape(shape) for tap, weight in columns)
    )


def resize(img: Any, size: Any, interpolation: str = "bilinear") -> Any:
    """Resize to (height, width), or so that the shorter side is `size`."""
    h, w = size_of(img)
    height, width = pair(size)
    if np.ndim(size) == 0:
        height, width = (height * h // w, width) if w < h else (height, width * w // h)
    if isinstance(img, Image.Image):
        return img.resize((width, height), resampling(interpolation))
    if isinstance(img, Tensor):
        return in_floats(img, lambda x: F.interpolate(x, [height, width], mode=interpolation))
    if interpolation not in (known := ["nearest", "area", *FILTERS]):
        raise KeyError(f"resize: interpolation must be one of {known}, got {interpolation!r}.")
    rows = _resize_axis(img, 0, height, interpolation)
    pixels = _resize_axis(rows, 1, width, interpolation)
    return pixels if pixels.dtype == img.dtype else restored(pixels, img.dtype)


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom)."""
    h, w = size_of(img)
    widths = [int(width) for width in np.ravel(padding)]
    if len(widths) not in (1, 2, 4):
        raise ValueError(f"pad: padding must be 1, 2 or 4 numbers, got {padding!r}.")
    if padding_mode not in (known := ["constant", "edge", "reflect", "symmetric"]):
        raise AssertionError(f"pad: padding_mode must be one of {known}, got {padding_mode!r}.")
    left, top, right, bottom = (widths * 4)[:4]
    mode: Any = padding_mode
    if isinstance(img, Image.Image):
        if mode == "constant":
            return ImageOps.expand(img, (left, top, right, bottom), colour(img, fill))
        padded = img.resize((left + w + right, top + h + bottom), Image.Resampling.NEAREST)
        pixels = pad(np.asarray(img), padding, fill, mode)  # `padded` keeps the mode and palette
        padded.frombytes((np.packbits(pixels, 1) if img.mode == "1" else pixels).tobytes())
        return padded
    if mode != "constant":
        rows = np.pad(np.arange(h), (top, bottom), mode)
        columns = np.pad(np.arange(w), (left, right), mode)
        if isinstance(img, np.ndarray):
            return img.take(rows, 0).take(columns, 1)
        img = paddle.index_select(img, paddle.to_tensor(rows), -2)
        return paddle.index_select(img, paddle.to_tensor(columns), -1)
    size = (top + h + bottom, left + w + right)
    if isinstance(img, np.ndarray):
        canvas = np.full((*size, *img.shape[2:]), fill, img.dtype)
        canvas[top : top + h, left : left + w] = img
        return canvas
    out = paddle.tile(
        paddle.zeros([*img.shape[:-2], 1, 1], img.dtype) + per_channel(fill, img), size
    )
    out[..., top : top + h, left : left + w] = img
    return out


def per_channel(fill: Any, like: Tensor) -> Tensor:
    return paddle.to_tensor(np.reshape(fill, (-1, 1, 1)), like.dtype)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """The rectangle with this corner and size."""
    size_of(img)
    if isinstance(img, Image.Image):
        return img.crop((left, top, left + width, top + height))
    if min(top, left) < 0:
        raise ValueError(f"crop: the corner ({top}, {left}) is outside the image. Pad it first.")
    window = slice(top, top + height), slice(left, left + width)
    return img[(..., *window) if isinstance(img, Tensor) else window]


def center_crop(img: Any, output_size: Any) -> Any:
    """The middle of the image."""
    (h, w), (height, width) = size_of(img), pair(output_size)
    return crop(img, round((h - height) / 2), round((w - width) / 2), height, width)


def hflip(img: Any) -> Any:
    """Swap left and right."""
    size_of(img)
    if isinstance(img, Image.Image):
        return ImageOps.mirror(img)
    return paddle.flip(img, [-1]) if isinstance(img, Tensor) else img[:, ::-1].copy()


def vflip(img: Any) -> Any:
    """Swap top and bottom."""
    size_of(img)
    if isinstance(img, Image.Image):
        return ImageOps.flip(img)
    return paddle.flip(img, [-2]) if isinstance(img, Tensor) else img[::-1].copy()
