"""Transforms as objects. Random ones draw from Python's `random`, which `random.seed` fixes."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

import paddle
from paddle import Tensor
from paddle.vision.transforms import functional as F
from paddle.vision.transforms._images import pair, size_of

Keys = Sequence[str] | None
_In = TypeVar("_In")
_Out = TypeVar("_Out")


def _span(
    name: str, value: Any, centre: float = 0, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    """(min, max) from such a pair, or from a distance to either side of `centre`."""
    ends = (
        (max(centre - value, 0) if low == 0 else centre - value, centre + value)
        if np.ndim(value) == 0
        else tuple(value)
    )
    if len(ends) != 2 or not low <= ends[0] <= ends[1] <= high:
        raise ValueError(
            f"{name} must be a distance or (min, max) within [{low}, {high}], got {value!r}."
        )
    return ends[0], ends[1]


def _check_input(
    value: Any,
    name: str,
    center: float = 1,
    bound: tuple[float, float] = (0, math.inf),
    clip_first_on_zero: bool = True,
) -> list[float] | None:
    """For libraries' own colour jitters: the range of a factor, or None if it changes nothing."""
    if np.ndim(value):
        ends = list(_span(name, value, center, *bound))
    else:
        ends = list(_span(name, value, center, 0 if clip_first_on_zero else -math.inf))
    return None if ends == [center, center] else ends


def _get_image_size(img: Any) -> tuple[int, int]:
    """For libraries' own transforms: the width and the height."""
    height, width = size_of(img)
    return width, height


def _fraction(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise AssertionError(f"{name} must be from 0 to 1, got {value}.")
    return value


class Compose(Generic[_In, _Out]):
    """Applies transforms one after another."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data

    def __repr__(self) -> str:
        return type(self).__name__ + "(" + "".join(f"\n    {t}" for t in self.transforms) + "\n)"


class BaseTransform(Generic[_In, _Out]):
    """Sends each member of a tuple to the method `_apply_<key>`, if there is one.

    `_get_params` runs once for each call, and its result is in `self.params`.
    """

    def __init__(self, keys: Keys = None) -> None:
        if keys is not None and (isinstance(keys, str) or not isinstance(keys, Sequence)):
            raise ValueError(f"keys must be a sequence such as ('image', 'mask'), got {keys!r}.")
        self.keys = ("image",) if keys is None else keys
        self.params: Any = None

    def _get_params(self, inputs: Any) -> Any:
        return None

    def _apply_image(self, img: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _apply_image.")

    def __call__(self, inputs: Any) -> Any:
        inputs = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(inputs)
        outputs = list(inputs)
        for i, key in enumerate(self.keys[: len(inputs)]):
            if apply := getattr(self, f"_apply_{key}", None):
                outputs[i] = apply(inputs[i])
            elif key in ("boxes", "mask"):
                raise NotImplementedError(f"{type(self).__name__} must define _apply_{key}.")
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


class ToTensor(BaseTransform[Any, Any]):
    """Makes a tensor of an image; bytes become floats from 0 to 1."""

    def __init__(self, data_format: str = "CHW", keys: Keys = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, img: Any) -> Any:
        return F.to_tensor(img, self.data_format)


class Resize(BaseTransform[Any, Any]):
    """Resizes to (height, width), or so that the shorter side is `size`."""

    def __init__(self, size: Any, interpolation: str = "bilinear", keys: Keys = None) -> None:
        super().__init__(keys)
        pair(size)
        self.size = size
        self.interpolation = interpolation

    def _apply_image(self, img: Any) -> Any:
        return F.resize(img, self.size, self.interpolation)


class RandomResizedCrop(BaseTransform[Any, Any]):
    """Resizes a random part, whose share of the area is in `scale` and shape in `ratio`."""

    def __init__(
        self,
        size: Any,
        scale: Any = (0.08, 1.0),
        ratio: Any = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size = pair(size)
        self.scale = _span("scale", scale, low=0)
        self.ratio = _span("ratio", ratio, low=0)
        self.interpolation = interpolation

    def _apply_image(self, img: Any) -> Any:
        height, width = size_of(img)
        for _ in range(10):
            area = random.uniform(*self.scale) * height * width
            ratio = math.exp(random.uniform(*map(math.log, self.ratio)))
            w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if 0 < w <= width and 0 < h <= height:
                top, left = random.randint(0, height - h), random.randint(0, width - w)
                break
        else:
            h = max(1, min(height, round(width / self.ratio[0])))
            w = max(1, min(width, round(height * self.ratio[1])))
            top, left = (height - h) // 2, (width - w) // 2
        return F.resize(F.crop(img, top, left, h, w), self.size, self.interpolation)


class CenterCrop(BaseTransform[Any, Any]):
    """Keeps the middle of the image."""

    def __init__(self, size: Any, keys: Keys = None) -> None:
        super().__init__(keys)
        self.size = pair(size)

    def _apply_image(self, img: Any) -> Any:
        return F.center_crop(img, self.size)


class RandomHorizontalFlip(BaseTransform[Any, Any]):
    """Swaps left and right with the probability `prob`."""

    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        self.prob = _fraction("prob", prob)

    def _apply_image(self, img: Any) -> Any:
        return F.hflip(img) if random.random() < self.prob else img


class RandomVerticalFlip(BaseTransform[Any, Any]):
    """Swaps top and bottom with the probability `prob`."""

    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        self.prob = _fraction("prob", prob)

    def _apply_image(self, img: Any) -> Any:
        return F.vflip(img) if random.random() < self.prob else img


class Normalize(BaseTransform[Any, Any]):
    """Subtracts `mean` and divides by `std`. One number stands for three channels."""

    def __init__(
        self,
        mean: Any = 0.0,
        std: Any = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.mean = mean if np.ndim(mean) else [mean] * 3
        self.std = std if np.ndim(std) else [std] * 3
        self.data_format = data_format
        self.to_rgb = to_rgb

    def _apply_image(self, img: Any) -> Any:
        return F.normalize(img, self.mean, self.std, self.data_format, self.to_rgb)


class Transpose(BaseTransform[Any, Any]):
    """Reorders the axes, by default from HWC to CHW. A PIL image becomes an array."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Keys = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, img: Any) -> Any:
        if isinstance(img, Tensor):
            return paddle.transpose(img, self.order)
        return np.atleast_3d(np.asarray(img)).transpose(self.order)


class BrightnessTransform(BaseTransform[Any, Any]):
    """Adjusts the brightness by a random factor within `value` of 1."""

    def __init__(self, value: Any, keys: Keys = None) -> None:
        super().__init__(keys)
        self.value = _span("brightness", value, 1, 0)

    def _apply_image(self, img: Any) -> Any:
        if self.value == (1, 1):
            return img
        return F.adjust_brightness(img, random.uniform(*self.value))


class ContrastTransform(BaseTransform[Any, Any]):
    """Adjusts the contrast by a random factor within `value` of 1."""

    def __init__(self, value: Any, keys: Keys = None) -> None:
        super().__init__(keys)
        self.value = _span("contrast", value, 1, 0)

    def _apply_image(self, img: Any) -> Any:
        if self.value == (1, 1):
            return img
        return F.adjust_contrast(img, random.uniform(*self.value))


class SaturationTransform(BaseTransform[Any, Any]):
    """Adjusts the saturation by a random factor within `value` of 1."""

    def __init__(self, value: Any, keys: Keys = None) -> None:
        super().__init__(keys)
        self.value = _span("saturation", value, 1, 0)

    def _apply_image(self, img: Any) -> Any:
        if self.value == (1, 1):
            return img
        return F.adjust_saturation(img, random.uniform(*self.value))


class HueTransform(BaseTransform[Any, Any]):
    """Adjusts the hue by a random factor within `value` of 0."""

    def __init__(self, value: Any, keys: Keys = None) -> None:
        super().__init__(keys)
        self.value = _span("hue", value, 0, -0.5, 0.5)

    def _apply_image(self, img: Any) -> Any:
        if self.value == (0, 0):
            return img
        return F.adjust_hue(img, random.uniform(*self.value))


class ColorJitter(BaseTransform[Any, Any]):
    """Adjusts brightness, contrast, saturation and hue at random, in a random order."""

    def __init__(
        self,
        brightness: Any = 0,
        contrast: Any = 0,
        saturation: Any = 0,
        hue: Any = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.brightness = brightness
        self.contrast = contrast
        self.saturation = saturation
        self.hue = hue

    def _apply_image(self, img: Any) -> Any:
        steps = [
            BrightnessTransform(self.brightness),
            ContrastTransform(self.contrast),
            SaturationTransform(self.saturation),
            HueTransform(self.hue),
        ]
        random.shuffle(steps)
        return Compose(steps)(img)


class RandomCrop(BaseTransform[Any, Any]):
    """Keeps a part of this size at a random place, after any padding."""

    def __init__(
        self,
        size: Any,
        padding: Any = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size = pair(size)
        self.padding = padding
        self.pad_if_needed = pad_if_needed
        self.fill = fill
        self.padding_mode = padding_mode

    def _apply_image(self, img: Any) -> Any:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        (h, w), (height, width) = size_of(img), self.size
        if h < height or w < width:
            if not self.pad_if_needed:
                raise ValueError(
                    f"RandomCrop: {self.size} exceeds the image, {h}x{w}. Pass pad_if_needed=True."
                )
            img = F.pad(img, (max(width - w, 0), max(height - h, 0)), self.fill, self.padding_mode)
            h, w = size_of(img)
        if (h, w) == self.size:
            return img
        return F.crop(img, random.randint(0, h - height), random.randint(0, w - width), *self.size)


class Pad(BaseTransform[Any, Any]):
    """Adds a border."""

    def __init__(
        self, padding: Any, fill: Any = 0, padding_mode: str = "constant", keys: Keys = None
    ) -> None:
        super().__init__(keys)
        self.padding = padding
        self.fill = fill
        self.padding_mode = padding_mode

    def _apply_image(self, img: Any) -> Any:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


class RandomAffine(BaseTransform[Any, Any]):
    """Turns, moves (by fractions of the size), scales and shears within the given ranges."""

    def __init__(
        self,
        degrees: Any,
        translate: Any = None,
        scale: Any = None,
        shear: Any = None,
        interpolation: str = "nearest",
        fill: Any = 0,
        center: Any = None,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees = _span("degrees", degrees)
        self.translate = [_fraction("translate", t) for t in translate or (0, 0)]
        self.scale = None if scale is None else _span("scale", scale, 1, 0)
        self.shear = (
            () if shear is None else shear if np.size(shear) == 4 else _span("shear", shear)
        )
        self.interpolation = interpolation
        self.fill = fill
        self.center = center

    def _apply_image(self, img: Any) -> Any:
        angle = random.uniform(*self.degrees)
        limits = zip(self.translate, size_of(img)[::-1], strict=True)
        shift = [int(random.uniform(-t * n, t * n)) if t else 0 for t, n in limits]
        scale = random.uniform(*self.scale) if self.scale else 1.0
        shear = [
            random.uniform(*span) if span else 0.0 for span in (self.shear[:2], self.shear[2:])
        ]
        return F.affine(img, angle, shift, scale, shear, self.interpolation, self.fill, self.center)


class RandomRotation(BaseTransform[Any, Any]):
    """Turns by a random angle within `degrees`."""

    def __init__(
        self,
        degrees: Any,
        interpolation: str = "nearest",
        expand: bool = False,
        center: Any = None,
        fill: Any = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees = _span("degrees", degrees)
        self.interpolation = interpolation
        self.expand = expand
        self.center = center
        self.fill = fill

    def _apply_image(self, img: Any) -> Any:
        angle = random.uniform(*self.degrees)
        return F.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


class RandomPerspective(BaseTransform[Any, Any]):
    """Pulls the corners inwards at random, with the probability `prob`."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Any = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.prob = _fraction("prob", prob)
        self.distortion_scale = _fraction("distortion_scale", distortion_scale)
        self.interpolation = interpolation
        self.fill = fill

    def _apply_image(self, img: Any) -> Any:
        if random.random() >= self.prob:
            return img
        h, w = size_of(img)

        def pulled(place: int, size: int) -> int:
            reach = int(self.distortion_scale * (size // 2))
            return int(
                random.uniform(size - reach - 1, size) if place else random.uniform(0, reach + 1)
            )

        corners = [(0, 0), (w - 1, 0), (w - 1, h - 1), (0, h - 1)]
        ends = [(pulled(x, w), pulled(y, h)) for x, y in corners]
        return F.perspective(img, corners, ends, self.interpolation, self.fill)


class Grayscale(BaseTransform[Any, Any]):
    """Keeps the luminance, in 1 channel or repeated in 3."""

    def __init__(self, num_output_channels: int = 1, keys: Keys = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, img: Any) -> Any:
        return F.to_grayscale(img, self.num_output_channels)


class RandomErasing(BaseTransform[Any, Any]):
    """Sets a random rectangle to `value`, or to noise if that is "random"."""

    def __init__(
        self,
        prob: float = 0.5,
        scale: Any = (0.02, 0.33),
        ratio: Any = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        if isinstance(value, str) and value != "random":
            raise ValueError(f"RandomErasing: value must be numbers or 'random', got {value!r}.")
        self.prob = _fraction("prob", prob)
        self.scale = _span("scale", scale, 0, 0, 1)
        self.ratio = _span("ratio", ratio, low=0)
        self.value = value
        self.inplace = inplace

    def _apply_image(self, img: Any) -> Any:
        if random.random() >= self.prob:
            return img
        height, width = size_of(img)
        for _ in range(10):
            area = random.uniform(*self.scale) * height * width
            ratio = math.exp(random.uniform(*map(math.log, self.ratio)))
            h, w = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if h < height and w < width:
                break
        else:
            return img
        value: Any = self.value
        noise = np.random.default_rng(random.getrandbits(64)) if isinstance(value, str) else None
        if isinstance(img, Tensor):
            value = (
                noise.normal(size=(img.shape[-3], h, w)) if noise else np.reshape(value, (-1, 1, 1))
            )
            value = paddle.to_tensor(value, img.dtype)
        elif noise:
            pixels = np.asarray(img)
            shape = (h, w, *pixels.shape[2:])
            value = (
                noise.integers(256, size=shape)
                if pixels.dtype == np.uint8
                else noise.normal(size=shape)
            )
        top, left = random.randint(0, height - h), random.randint(0, width - w)
        return F.erase(img, top, left, h, w, value, self.inplace)
