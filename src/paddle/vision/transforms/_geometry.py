"""Functions that move pixels. Each returns the kind of image that it was given."""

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
_FILTERS: dict[str, Any] = {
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
        reach, weigh = _FILTERS[interpolation]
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
    if interpolation not in (known := ["nearest", "area", *_FILTERS]):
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
        paddle.zeros([*img.shape[:-2], 1, 1], img.dtype) + _per_channel(fill, img), size
    )
    out[..., top : top + h, left : left + w] = img
    return out


def _per_channel(fill: Any, like: Tensor) -> Tensor:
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


def _warp(img: Any, matrix: np.ndarray, size: Any, interpolation: str, fill: Any) -> Any:
    """`matrix` takes a place (x, y, 1) of the result to its source; pixel centres are at halves."""
    (h, w), (height, width) = size_of(img), size
    fill = 0 if fill is None else fill
    if isinstance(img, Image.Image):
        method, numbers = Image.Transform.PERSPECTIVE, matrix.ravel()[:8].tolist()
        return img.transform(
            (width, height), method, numbers, resampling(interpolation), fillcolor=colour(img, fill)
        )
    x, y = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    source = np.stack([x, y, np.ones_like(x)], -1) @ matrix.T
    places = source[..., :2] / source[..., 2:] / (w, h) * 2 - 1

    def sample(batch: Tensor) -> Tensor:
        grid = paddle.expand(paddle.to_tensor(places, batch.dtype), [len(batch), -1, -1, -1])
        out = F.grid_sample(batch, grid, interpolation, align_corners=False)
        if not np.any(fill):
            return out
        cover = F.grid_sample(
            paddle.ones_like(batch[:, :1]), grid, interpolation, align_corners=False
        )
        return out + (1 - cover) * _per_channel(fill, batch)

    return in_floats(img, sample)


def _undo(linear: np.ndarray, centre: Any, shift: Any) -> np.ndarray:
    """The inverse of applying `linear` about `centre` and then moving by `shift`."""
    matrix = np.eye(3)
    matrix[:2, :2] = np.linalg.inv(linear)
    matrix[:2, 2] = centre - matrix[:2, :2] @ np.add(centre, shift)
    return matrix


def _clockwise(degrees: float) -> np.ndarray:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]]).round(15)


def affine(
    img: Any,
    angle: float,
    translate: Any,
    scale: float,
    shear: Any,
    interpolation: str = "nearest",
    fill: Any = 0,
    center: Any = None,
) -> Any:
    """Shear, scale and turn clockwise about `center` (x, y), then move. Angles are in degrees."""
    h, w = size_of(img)
    shears = np.ravel(shear).tolist() + [0.0] * (np.ndim(shear) == 0)
    if scale <= 0 or len(translate) != 2 or len(shears) not in (1, 2):
        raise ValueError(
            f"affine: needs a positive scale, 2 translations and 1 or 2 shears, "
            f"got {scale}, {translate} and {shear}."
        )
    along_x, along_y = np.tan(np.radians((shears * 2)[:2]))
    linear = scale * _clockwise(angle) @ [[1, 0], [-along_y, 1]] @ [[1, -along_x], [0, 1]]
    matrix = _undo(linear, (w / 2, h / 2) if center is None else center, translate)
    return _warp(img, matrix, (h, w), interpolation, fill)


def rotate(
    img: Any,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Any = None,
    fill: Any = 0,
) -> Any:
    """Turn anticlockwise by `angle` degrees. With `expand` the result grows to hold the corners."""
    h, w = size_of(img)
    centre = (w / 2, h / 2) if center is None else tuple(center)
    if isinstance(img, Image.Image):
        return img.rotate(
            angle,
            resampling(interpolation),
            expand,
            None if center is None else centre,
            fillcolor=colour(img, fill),
        )
    linear, width, height = _clockwise(-angle), w, h
    if expand:
        half = np.abs(linear) @ (w / 2, h / 2)
        middle = np.array([w, h]) / 2
        extent = half * 2 if angle % 90 == 0 else np.ceil(middle + half) - np.floor(middle - half)
        width, height = map(round, extent.tolist())
    matrix = _undo(linear, centre, ((width - w) / 2, (height - h) / 2))
    return _warp(img, matrix, (height, width), interpolation, fill)


def perspective(
    img: Any, startpoints: Any, endpoints: Any, interpolation: str = "nearest", fill: Any = 0
) -> Any:
    """The projection that takes four points (x, y) to four others."""
    if np.shape(startpoints) != (4, 2) or np.shape(endpoints) != (4, 2):
        raise ValueError(f"perspective: needs four points each, got {startpoints}, {endpoints}.")
    equations = []
    for (u, v), (x, y) in zip(startpoints, endpoints, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    numbers = np.linalg.lstsq(np.array(equations, float), np.ravel(startpoints))[0]
    return _warp(img, np.append(numbers, 1).reshape(3, 3), size_of(img), interpolation, fill)
