"""Small ops of recommendation and optical flow models."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.ops.define import Tensor, violated
from oarlock.ops.nn.convolution_natives import correlation_native
from paddle import _paths


def _columns(input: Tensor | Sequence[Tensor], start: int, length: int) -> list[Tensor]:
    xs = [input] if isinstance(input, Tensor) else list(input)
    if not xs or any(x.ndim != 2 or violated(x._shape[1] != xs[0]._shape[1]) for x in xs):
        raise ValueError(f"expected matrices of one width, got {[list(x._shape) for x in xs]}.")
    width = int(xs[0]._shape[1])
    if not -width <= start < width or start % width + length > width:
        raise ValueError(f"{length} columns from {start} do not fit a width of {width}.")
    start %= width
    return [x[:, start : width if length < 0 else start + length] for x in xs]


def partial_concat(
    input: Tensor | Sequence[Tensor], start_index: int = 0, length: int = -1
) -> Tensor:
    """Join `length` columns of each matrix, from `start_index`. Length -1 takes the rest."""
    return ops.concat(_columns(input, start_index, length), 1)


def partial_sum(input: Tensor | Sequence[Tensor], start_index: int = 0, length: int = -1) -> Tensor:
    """Add the columns that `partial_concat` would join."""
    return ops.add_n(_columns(input, start_index, length))


def shuffle_batch(x: Tensor, seed: int | None = None) -> Tensor:
    """Shuffle the vectors along the last axis among all places. `paddle.seed` decides how."""
    if seed is not None:
        raise NotImplementedError("shuffle_batch: seed is not supported. Use paddle.seed.")
    rows = ops.flatten(x, 0, -2) if x.ndim > 1 else x
    return ops.reshape(
        ops.gather(rows, ops.argsort(ops.rand(rows._shape[:1], "float64"))), x._shape
    )


def correlation(
    x: Tensor,
    y: Tensor,
    pad_size: int,
    kernel_size: int,
    max_displacement: int,
    stride1: int,
    stride2: int,
    corr_type_multiply: int = 1,
) -> Tensor:
    """Return FlowNet's cost volume: mean products of patches, a channel for each displacement."""
    sizes = pad_size, kernel_size, max_displacement, stride1, stride2
    return correlation_native(x, y, *sizes, corr_type_multiply)


_paths.complete(__name__)
