"""Padding the edges of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.ir.sizes import dim_max
from oarlock.ops.define import (
    Float64,
    FloatScalar,
    Int32s,
    IntArray,
    ShapeLike,
    Size,
    Spec,
    Tensor,
    as_ints,
    check_choice,
    composite,
    native,
    public,
    saves,
    surely,
    violated,
)
from oarlock.ops.index.gather import gather_op
from oarlock.ops.nn.windows import FORMATS, is_channels_last, layout_of
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.slice import put_slice_op, slice_op

Pairs = Sequence[tuple[Size, Size]]  # before and after every axis; a negative amount crops


def pad_constant(x: Tensor, pairs: Pairs, value: float | Tensor = 0) -> Tensor:
    shape = [n + before + after for n, (before, after) in zip(x._shape, pairs)]
    taken, placed = [], []
    for n, (before, after) in zip(x._shape, pairs):
        size = dim_max(n - dim_max(-before, 0) - dim_max(-after, 0), 0)
        taken.append((dim_max(-before, 0), size, 1))
        placed.append((dim_max(before, 0), size, 1))
    if not all(surely(amount >= 0) for pair in pairs for amount in pair):
        x = slice_op(x, index=tuple(taken))
    return put_slice_op(broadcast(ops.full([], value, x.dtype), shape), x, index=tuple(placed))


def edge_sources(module: Any, at: Any, size: Size, mode: str) -> Any:
    """The positions that those in and around an axis read. `module` is `ops` or NumPy."""
    if mode == "reflect":
        return (size - 1) - abs((size - 1) - abs(at))
    return at % size if mode == "circular" else module.clip(at, 0, size - 1)


def _changed(pairs: Pairs) -> list[int]:
    return [axis for axis, pair in enumerate(pairs) if not all(surely(n == 0) for n in pair)]


def _sources(size: Size, before: Size, after: Size, mode: str) -> Tensor:
    return edge_sources(ops, ops.arange(size + before + after) - before, size, mode)


@composite(widens=False)
def pad_edges_op(x: Tensor, *, pairs: Pairs, mode: str) -> Tensor:
    for axis in _changed(pairs):
        x = gather_op(x, _sources(x._shape[axis], *pairs[axis], mode), axis=axis)
    return x


@pad_edges_op.gradient
@saves()
def _(grad: Tensor, out: Spec, x: Spec, *, pairs: Pairs, mode: str) -> Tensor:
    for axis in _changed(pairs):
        shape = (*grad._shape[:axis], x.shape[axis], *grad._shape[axis + 1 :])
        sources = _sources(x.shape[axis], *pairs[axis], mode)
        grad, _ = gather_op.vjp(grad, out, Spec(shape, x.dtype), sources, axis=axis)
    return grad


@public()
def pad(
    x: Tensor,
    pad: ShapeLike,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Pad by `value`, or in "reflect", "replicate" or "circular" mode. Negative amounts crop.

    `pad` lists amounts before and after each axis, from the last spatial one backward. If it
    covers every axis, it starts from the first, unless `pad_from_left_axis` is False.

    >>> paddle.nn.functional.pad(paddle.to_tensor([[[1, 2, 3]]]), [1, 0], "reflect").tolist()
    [[[2, 1, 2, 3]]]
    """
    check_choice("mode", mode, ("constant", "reflect", "replicate", "circular"))
    amounts, rank = as_ints(pad, "each amount"), x.ndim - 2
    if len(amounts) % 2 or len(amounts) > 2 * x.ndim:
        raise ValueError(
            f"pad needs two amounts for each of up to {x.ndim} axes, got {list(amounts)}."
        )
    pairs = list(zip(amounts[::2], amounts[1::2]))
    if not (len(pairs) == x.ndim and pad_from_left_axis):
        pairs.reverse()
    spatial = len(pairs) == rank and rank in FORMATS and data_format is not None
    if spatial and is_channels_last(x, rank, str(data_format).upper()):
        pairs.append((0, 0))
    pairs = [(0, 0)] * (x.ndim - len(pairs)) + pairs
    if any(violated(n + before + after < 0) for n, (before, after) in zip(x._shape, pairs)):
        raise ValueError(f"{list(amounts)} would crop more than all of shape {list(x._shape)}.")
    for axis in () if mode == "constant" else _changed(pairs):
        n, (before, after) = x._shape[axis], pairs[axis]
        if violated(n == 0) or (mode == "reflect" and violated(dim_max(before, after) >= n)):
            raise ValueError(
                f"axis {axis} of size {n} is too short to pad by {before} and {after} in {mode} "
                "mode."
            )
    is_empty = any(surely(size == 0) for size in x._shape)  # Paddle cannot gather from it twice
    if mode == "constant" or is_empty or not _changed(pairs):
        return pad_constant(x, pairs, value)
    return pad_edges_op(x, pairs=tuple(pairs), mode=mode)


@public()
def zeropad2d(
    x: Tensor, padding: ShapeLike, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Pad images with zeros, by [left, right, top, bottom]."""
    return pad(x, padding, data_format=data_format)


# Paddle's op types.


@native(pir=False, tensors={"paddings": "Paddings"})
def pad2d_native(
    x: Tensor,
    paddings: IntArray,
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
) -> Tensor:
    top, bottom, left, right = as_ints(paddings)
    return pad(
        x,
        [left, right, top, bottom],
        mode.replace("edge", "replicate"),
        pad_value,
        layout_of(x, data_format),
    )


@native()
def pad_native(x: Tensor, paddings: Int32s, pad_value: FloatScalar = 0.0) -> Tensor:
    return pad(x, paddings, "constant", pad_value)


@native(slots={"pad_value": "value"}, tensors={"paddings": "Paddings"})
def pad3d_native(
    x: Tensor,
    paddings: IntArray,
    mode: str = "constant",
    pad_value: Float64 = 0.0,
    data_format: str = "NCDHW",
) -> Tensor:
    return pad(x, paddings, mode, pad_value, layout_of(x, data_format))
