"""Functions that change the values of pixels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance

import paddle
from paddle import Tensor
from paddle.vision.transforms._images import in_floats, size_of


def _channels_first(data_format: str) -> bool:
    if data_format.upper() not in ("CHW", "HWC"):
        raise ValueError(f"data_format must be 'CHW' or 'HWC', got {data_format!r}.")
    return data_format.upper() == "CHW"


def to_tensor(pic: Any, data_format: str = "CHW") -> Tensor:
    """The image as a tensor. Bytes of an array or a PIL image become floats from 0 to 1."""
    size_of(pic)
    first = _channels_first(data_format)
    if isinstance(pic, Tensor):
        return pic if first else paddle.moveaxis(pic, -3, -1)
    if isinstance(pic, Image.Image) and (pic.mode == "1" or pic.mode.startswith("I;16")):
        pic = pic.convert("L" if pic.mode == "1" else "I")
    pixels = np.atleast_3d(np.asarray(pic))
    pixels = np.ascontiguousarray(pixels.transpose(2, 0, 1) if first else pixels)
    return paddle.to_tensor(pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels)


def normalize(img: Any, mean: Any, std: Any, data_format: str = "CHW", to_rgb: bool = False) -> Any:
    """(img - mean) / std for each channel. `to_rgb` first reverses the channels of an array."""
    first = _channels_first(data_format)
    mean, std = (
        np.asarray(v, np.float32).reshape((-1, 1, 1) if first else -1) for v in (mean, std)
    )
    if isinstance(img, Tensor):
        img = img if paddle.is_floating_point(img) else paddle.cast(img, "float32")
        return (img - paddle.to_tensor(mean, img.dtype)) / paddle.to_tensor(std, img.dtype)
    size_of(img)
    pixels = np.asarray(img)
    return ((np.flip(pixels, 0 if first else -1) if to_rgb else pixels) - mean) / std


def _grey(batch: Tensor) -> Tensor:
    if batch.shape[1] == 1:
        return batch
    if batch.shape[1] != 3:
        raise ValueError(f"the image must have 1 or 3 channels, got {batch.shape[1]}.")
    return 0.299 * batch[:, :1] + 0.587 * batch[:, 1:2] + 0.114 * batch[:, 2:]


def to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """The luminance, in 1 channel or repeated in 3."""
    size_of(img)
    if num_output_channels not in (1, 3):
        raise ValueError(f"to_grayscale: gives 1 or 3 channels, not {num_output_channels}.")
    if isinstance(img, Image.Image):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    img = np.atleast_3d(img) if isinstance(img, np.ndarray) else img
    return in_floats(img, lambda x: paddle.tile(_grey(x), [1, num_output_channels, 1, 1]))


def _blend(img: Any, factor: float, enhancer: Any, base: Callable[[Tensor], Any]) -> Any:
    """Goes from `base(img)` at a factor of 0 through `img` at 1."""
    size_of(img)
    if factor < 0:
        raise ValueError(f"the factor of an adjustment must not be negative, got {factor}.")
    if isinstance(img, Image.Image):
        return enhancer(img).enhance(factor)
    top = 1.0 if isinstance(img, Tensor) and paddle.is_floating_point(img) else None
    return in_floats(img, lambda x: paddle.clip(x * factor + base(x) * (1 - factor), 0, top))


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """A factor of 0 gives black, and 1 changes nothing."""
    return _blend(img, brightness_factor, ImageEnhance.Brightness, lambda x: 0.0)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """A factor of 0 gives an even grey, and 1 changes nothing."""
    return _blend(
        img,
        contrast_factor,
        ImageEnhance.Contrast,
        lambda x: paddle.mean(_grey(x), [1, 2, 3], keepdim=True),
    )


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """A factor of 0 removes the colour, and 1 changes nothing."""
    return _blend(img, saturation_factor, ImageEnhance.Color, _grey)


def _turn_hue(batch: Tensor, turns: float) -> Tensor:
    if batch.shape[1] == 1:
        return batch
    r, g, b = paddle.split(batch, 3, axis=1)
    value = paddle.max(batch, 1, keepdim=True)
    chroma = value - paddle.min(batch, 1, keepdim=True)
    safe = paddle.where(chroma == 0, paddle.ones_like(chroma), chroma)
    not_red = paddle.where(value == g, 2 + (b - r) / safe, 4 + (r - g) / safe)
    sixths = paddle.where(value == r, (g - b) / safe, not_red) + 6 * turns
    k = paddle.concat([sixths + 5, sixths + 3, sixths + 1], 1) % 6
    return value - chroma * paddle.clip(paddle.minimum(k, 4 - k), 0, 1)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Move the hues by a fraction of the colour circle, from -0.5 to 0.5."""
    size_of(img)
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"adjust_hue: hue_factor must be from -0.5 to 0.5, got {hue_factor}.")
    if not isinstance(img, Image.Image):
        return in_floats(img, lambda x: _turn_hue(x, hue_factor))
    if img.mode in ("L", "1", "I", "F"):
        return img
    hue, *rest = img.convert("HSV").split()
    hue = hue.point([(level + int(hue_factor * 255)) % 256 for level in range(256)])
    return Image.merge("HSV", (hue, *rest)).convert(img.mode)


def erase(img: Any, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Any:
    """Set the rectangle of `h` by `w` pixels at row `i` and column `j` to `v`."""
    size_of(img)
    if isinstance(img, Image.Image):
        return Image.fromarray(erase(np.array(img), i, j, h, w, v, inplace=True))
    if isinstance(img, Tensor):
        img = img if inplace else paddle.clone(img)
        img[..., i : i + h, j : j + w] = v
    else:
        img = img if inplace else img.copy()
        img[i : i + h, j : j + w] = v
    return img
