"""The boxes that detectors start from, for each cell of a feature map of [N, C, H, W]."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.ops.define import Float32s, Int32s, Tensor, native
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.creation import positions


def _cells(x: Tensor) -> Tensor:
    """[H, W, 1, 4]: each cell's column and row, twice."""
    if x.ndim != 4:
        raise ValueError(f"expected maps of [N, C, H, W], got {list(x._shape)}.")
    grid = (*x._shape[2:], 1)
    places = [ops.expand(ops.cast(positions(grid, axis), x.dtype), grid) for axis in (1, 0)]
    return ops.stack(places * 2, -1)


def _with_variances(boxes: Tensor, variances: Sequence[float]) -> tuple[Tensor, Tensor]:
    if len(variances) != 4:
        raise ValueError(f"expected 4 variances, got {list(variances)}.")
    return boxes, ops.clone(ops.expand(ops.to_tensor(variances, boxes.dtype), boxes._shape))


def _check_positive(**lists: Sequence[float]) -> None:
    for name, numbers in lists.items():
        if not numbers or min(numbers) <= 0:
            raise ValueError(f"{name} must hold some numbers, all above 0, got {list(numbers)}.")


@native(results=("Anchors", "Variances"))
def anchor_generator_native(
    input: Tensor,
    anchor_sizes: Float32s,
    aspect_ratios: Float32s,
    variances: Float32s,
    stride: Float32s = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Faster R-CNN's, in pixels: each size for each ratio of height to width."""
    _check_positive(anchor_sizes=anchor_sizes, aspect_ratios=aspect_ratios, stride=stride)
    (across, down), corners = stride, []
    for ratio in aspect_ratios:
        width = math.floor(math.sqrt(across * down / ratio) + 0.5)
        height = math.floor(width * ratio + 0.5)
        for size in anchor_sizes:
            x, y = (size / across * width - 1) / 2, (size / down * height - 1) / 2
            corners.append([-x, -y, x, y])
    steps = ops.to_tensor([across, down] * 2, input.dtype)
    centres = _cells(input) * steps + offset * (steps - 1)
    return _with_variances(centres + ops.to_tensor(corners, input.dtype), variances)


@native(pir=False, results=("Boxes", "Variances"))
def density_prior_box_native(
    input: Tensor,
    image: Tensor,
    variances: Float32s,
    fixed_sizes: Float32s = (),
    fixed_ratios: Float32s = (),
    densities: Int32s = (),
    clip: bool = True,
    flatten_to_2d: bool = False,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """As shares of the image. A size of density d has a grid of d by d boxes in each cell."""
    _check_positive(fixed_sizes=fixed_sizes, fixed_ratios=fixed_ratios, densities=densities)
    if len(densities) != len(fixed_sizes) or image.ndim != 4:
        raise ValueError(
            f"expected a density for each size and an image of 4 axes, got {list(densities)}, "
            f"{list(fixed_sizes)} and {list(image._shape)}."
        )

    def twice(pair: Sequence[Any]) -> Tensor:
        return ops.stack([ops.full([], n, input.dtype) for n in pair] * 2)

    cells, extent = _cells(input), twice(image._shape[:1:-1])
    steps = twice([step_w, step_h]) if step_w and step_h else extent / twice(input._shape[:1:-1])
    pitch, corners = ops.floor((steps[0] + steps[1]) / 2), []
    for size, density in zip(fixed_sizes, densities):
        grid = [[j + 0.5, i + 0.5] * 2 for i in range(density) for j in range(density)]
        shifts = ops.to_tensor(grid, input.dtype) * ops.floor(pitch / density) - pitch / 2
        for ratio in fixed_ratios:
            x, y = size * math.sqrt(ratio) / 2, size / math.sqrt(ratio) / 2
            corners.append(shifts + ops.to_tensor([-x, -y, x, y], input.dtype))
    low, high = ops.split(((cells + offset) * steps + ops.concat(corners)) / extent, 2, -1)
    boxes = ops.concat([ops.maximum(low, 0), ops.minimum(high, 1)], -1)
    if flatten_to_2d:
        boxes = with_shape(boxes, (math.prod(boxes._shape[:-1]), 4))
    return _with_variances(ops.clip(boxes, 0, 1) if clip else boxes, variances)
