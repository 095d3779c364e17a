"""The three kinds of image: PIL images, arrays of [H, W] or [H, W, C], tensors of [..., H, W]."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

import paddle
from paddle import Tensor


def size_of(img: Any) -> tuple[int, int]:
    """The height and width. Anything that is not an image is refused."""
    if isinstance(img, Image.Image):
        return img.height, img.width
    if isinstance(img, np.ndarray) and img.ndim in (2, 3):
        return img.shape[0], img.shape[1]
    if isinstance(img, Tensor) and img.ndim in (3, 4):
        return img.shape[-2], img.shape[-1]
    shape = f" of shape {list(img.shape)}" if hasattr(img, "shape") else ""
    raise TypeError(
        "expected a PIL image, an array of [H, W] or [H, W, C], or a Tensor of [C, H, W] or "
        f"[N, C, H, W], got {type(img).__name__}{shape}. Read files with paddle.vision.image_load."
    )


def pair(size: Any) -> tuple[int, int]:
    sizes = [size, size] if np.ndim(size) == 0 else list(size)
    if len(sizes) != 2 or min(sizes) <= 0:
        raise ValueError(f"a size is a positive number or (height, width), got {size!r}.")
    return int(sizes[0]), int(sizes[1])


def resampling(interpolation: str) -> Image.Resampling:
    if interpolation.upper() not in Image.Resampling.__members__:
        known = [name.lower() for name in Image.Resampling.__members__]
        raise KeyError(f"interpolation must be one of {known}, got {interpolation!r}.")
    return Image.Resampling[interpolation.upper()]


def colour(img: Image.Image, fill: Any) -> Any:
    """`fill` as Pillow wants it: one number goes to every band."""
    bands = len(img.getbands())
    return tuple(fill) if np.ndim(fill) else (fill,) * bands if bands > 1 else fill


def restored(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Computed pixels in `dtype`; integers are rounded and saturate."""
    if dtype.kind in "iu":
        values = np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)


def in_floats(img: Any, function: Callable[[Tensor], Tensor]) -> Any:
    """Applies a function of float [N, C, H, W] tensors to an array or a tensor of any dtype."""
    if isinstance(img, np.ndarray):
        planes = np.atleast_3d(img).transpose(2, 0, 1)[None]
        planes = planes.astype(np.result_type(img.dtype, np.float32))
        result = function(paddle.to_tensor(planes)).numpy()[0].transpose(1, 2, 0)
        return restored(result if img.ndim == 3 else result[..., 0], img.dtype)
    batch = img if img.ndim == 4 else img[None]
    if paddle.is_floating_point(img):
        out = function(batch)
    else:
        out = paddle.round(function(paddle.cast(batch, "float32")))
        out = paddle.cast(paddle.clip(out, 0, 255) if img.dtype == paddle.uint8 else out, img.dtype)
    return out if img.ndim == 4 else out[0]
