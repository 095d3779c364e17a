"""Rotations, affine maps and projections. Each returns the kind of image that it was given.

Points are (x, y). In PIL images and tensors, (0, 0) is the corner of the first pixel. In arrays it
is that pixel's centre, as in OpenCV.
"""

import itertools
import math
from typing import Any

import numpy as np
from PIL import Image

import paddle
from paddle import Tensor
from paddle.nn import functional as F
from paddle.vision.transforms._geometry import FILTERS, per_channel
from paddle.vision.transforms._images import colour, in_floats, resampling, restored, size_of


def _from_corner(img: Any, points: Any) -> np.ndarray:
    return np.asarray(points, float) + 0.5 * isinstance(img, np.ndarray)


def _taps(places: np.ndarray, size: int, interpolation: str) -> list[tuple[np.ndarray, Any]]:
    """The indices and weights along one axis of an image that has a border of one pixel."""
    places = np.nan_to_num(places, nan=-np.inf).clip(-8, size + 8)  # beyond every filter's reach
    if interpolation == "nearest":
        taps, weights = np.floor(places)[None], np.ones(1)
    else:
        reach, weigh = FILTERS["bilinear" if interpolation == "area" else interpolation]
        taps = np.floor(places - 0.5) + np.arange(1 - reach, reach + 1)[:, None, None]
        weights = weigh(np.abs(taps + 0.5 - places))
        weights = (weights / weights.sum(0))[..., None]
    return list(zip(taps.clip(-1, size).astype(np.intp) + 1, weights))


def _sample_array(img: np.ndarray, places: np.ndarray, interpolation: str, fill: Any) -> np.ndarray:
    if interpolation not in (known := ["nearest", "area", *FILTERS]):
        raise KeyError(f"interpolation must be one of {known}, got {interpolation!r}.")
    h, w, channels = np.atleast_3d(img).shape
    bordered = np.full((h + 2, w + 2, channels), restored(np.asarray(fill, float), img.dtype))
    bordered[1:-1, 1:-1] = np.atleast_3d(img)
    pixels = bordered.reshape(-1, channels)
    terms = (
        (pixels.take(row * (w + 2) + column, 0), down * across)
        for (row, down), (column, across) in itertools.product(
            _taps(places[1], h, interpolation), _taps(places[0], w, interpolation)
        )
    )
    if interpolation == "nearest":
        result = next(terms)[0]
    else:
        result = restored(np.asarray(sum(taken * weight for taken, weight in terms)), img.dtype)
    return result if img.ndim == 3 else result[..., 0]


def _sample_tensor(batch: Tensor, places: np.ndarray, interpolation: str, fill: Any) -> Tensor:
    shares = np.moveaxis(places, 0, -1) / size_of(batch)[::-1] * 2 - 1
    grid = paddle.expand(paddle.to_tensor(shares, batch.dtype), [len(batch), -1, -1, -1])
    out = F.grid_sample(batch, grid, interpolation, align_corners=False)
    if not np.any(fill):
        return out
    cover = F.grid_sample(paddle.ones_like(batch[:, :1]), grid, interpolation, align_corners=False)
    return out + (1 - cover) * per_channel(fill, batch)


def _warp(img: Any, matrix: np.ndarray, size: Any, interpolation: str, fill: Any) -> Any:
    """`matrix` takes a place (x, y, 1) of the result to its source; pixel centres are at halves."""
    (height, width), fill = size, 0 if fill is None else fill
    if isinstance(img, Image.Image):
        method = Image.Transform.PERSPECTIVE if matrix[2, :2].any() else Image.Transform.AFFINE
        numbers = matrix.ravel()[: 8 if matrix[2, :2].any() else 6].tolist()
        return img.transform(
            (width, height), method, numbers, resampling(interpolation), fillcolor=colour(img, fill)
        )
    x, y = np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5
    source = np.array([a * x + (b * y + c) for a, b, c in matrix])
    with np.errstate(divide="ignore", invalid="ignore"):  # a projection's horizon has no source
        places = source[:2] / source[2]
    if isinstance(img, np.ndarray):
        return _sample_array(img, places, interpolation, fill)
    return in_floats(img, lambda batch: _sample_tensor(batch, places, interpolation, fill))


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
    centre = (w / 2, h / 2) if center is None else _from_corner(img, center)
    return _warp(img, _undo(linear, centre, translate), (h, w), interpolation, fill)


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
    if isinstance(img, Image.Image):
        about = None if center is None else tuple(center)
        return img.rotate(
            angle, resampling(interpolation), expand, about, fillcolor=colour(img, fill)
        )
    linear, middle, width, height = _clockwise(-angle), np.array([w, h]) / 2, w, h
    if expand:
        half = np.abs(linear) @ middle
        # Paddle rounds the corners outwards: a tensor's from its middle, an array's as Pillow does.
        offset = middle - (middle if center is None else center)
        moved = linear.T @ offset - offset + middle * isinstance(img, np.ndarray)
        extent = half * 2 if angle % 90 == 0 else np.ceil(moved + half) - np.floor(moved - half)
        width, height = map(round, extent.tolist())
    centre = middle if center is None else _from_corner(img, center)
    matrix = _undo(linear, centre, ((width - w) / 2, (height - h) / 2))
    return _warp(img, matrix, (height, width), interpolation, fill)


def perspective(
    img: Any, startpoints: Any, endpoints: Any, interpolation: str = "nearest", fill: Any = 0
) -> Any:
    """The projection that takes four points (x, y) to four others."""
    if np.shape(startpoints) != (4, 2) or np.shape(endpoints) != (4, 2):
        raise ValueError(f"perspective: needs four points each, got {startpoints}, {endpoints}.")
    starts, ends = _from_corner(img, [startpoints, endpoints])
    equations = []
    for (u, v), (x, y) in zip(starts, ends, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    numbers = np.linalg.lstsq(np.array(equations), starts.ravel())[0]
    return _warp(img, np.append(numbers, 1).reshape(3, 3), size_of(img), interpolation, fill)
