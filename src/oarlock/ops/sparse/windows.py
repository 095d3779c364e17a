"""Convolution and pooling over the stored sites of [batch, *spatial, channels]."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from oarlock import ops
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.define import Array, Shape, Tensor, check_choice, public
from oarlock.ops.nn.pooling import pool_geometry
from oarlock.ops.nn.windows import FORMATS, PaddingLike, Sizes, Sliding, per_axis, read_padding
from oarlock.ops.sparse.kernels import add_rows, largest_rows, take_rows
from oarlock.ops.sparse.tensor import SparseTensor, distinct, find, keys_of, positions_of


def sites(x: Tensor, rank: int, data_format: str) -> SparseTensor:
    """`x` as a vector of channels at each site that stores any."""
    check_choice("data_format", data_format, FORMATS[rank][1:])
    x = distinct(x)
    if x.ndim != rank + 2 or len(x._positions) <= rank:
        raise ValueError(
            f"{data_format} needs {rank + 2} axes, with indices for the first {rank + 1}, got "
            f"shape {list(x._shape)} with indices for {len(x._positions)}."
        )
    if x.dense_dim():
        return x
    channels = x._shape[-1]
    keys, site = np.unique(keys_of(x._positions[:-1], x._shape), return_inverse=True)
    values = add_rows(x._values, site * channels + x._positions[-1], len(keys) * channels)
    positions = positions_of(keys, x._shape[:-1])
    return x._with(ops.reshape(values, [len(keys), channels]), positions, x._shape)


def _pairs(
    x: SparseTensor, window: Shape, sliding: Sliding, outer: tuple[int, ...]
) -> Iterator[tuple[Array, Array]]:
    """For each tap of the window: the sites that it reads, and the keys that they go to."""
    along = []  # for each axis and offset: whether each site has a place, and which
    for at, size, k, stride, (before, _), gap in zip(x._positions[1:], outer[1:], window, *sliding):
        place, rest = np.divmod(at + before - gap * np.arange(k)[:, None], stride)
        along.append(list(zip((rest == 0) & (place >= 0) & (place < size), place)))
    for tap in np.ndindex(window):
        hits, places = zip(*[offsets[offset] for offsets, offset in zip(along, tap)])
        sources = np.flatnonzero(np.logical_and.reduce(hits))
        targets = np.array([place[sources] for place in (x._positions[0], *places)])
        yield sources, keys_of(targets, outer)


def _convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: PaddingLike,
    dilation: Sizes,
    groups: int,
    data_format: str,
    rank: int,
    submanifold: bool,
) -> Tensor:
    x = sites(x, rank, data_format).coalesce()
    if groups != 1:
        raise ValueError(f"only groups=1 is supported, got {groups}.")
    if weight.ndim != rank + 2 or weight._shape[-2] != x._shape[-1]:
        raise ValueError(
            f"the weight must be [*window, {x._shape[-1]}, out_channels] with {rank + 2} axes, got "
            f"{list(weight._shape)}."
        )
    window, size, channels = weight._shape[:rank], x._shape[1:-1], weight._shape[-1]
    if bias is not None and bias._shape != (channels,):
        raise ValueError(f"the bias must have shape [{channels}], got {list(bias._shape)}.")
    strides, gaps = per_axis(stride, rank, "stride"), per_axis(dilation, rank, "dilation")
    if submanifold:
        centred = [(gap * (k // 2), gap * ((k - 1) // 2)) for k, gap in zip(window, gaps)]
        sliding = Sliding((1,) * rank, tuple(centred), gaps)
    else:
        reach = tuple(gap * (k - 1) + 1 for k, gap in zip(window, gaps))
        sliding = Sliding(strides, read_padding(padding, size, reach, strides, True), gaps)
    outer = fixed_shape((x._shape[0], *sliding.positions(size, window)))
    sources, targets = map(list, zip(*_pairs(x, window, sliding, outer)))
    keys = x._keys if submanifold else np.unique(np.concatenate(targets))
    for tap, wanted in enumerate(targets):
        found, targets[tap] = find(keys, wanted)
        sources[tap] = sources[tap][found]
    inputs = ops.split(take_rows(x._values, np.concatenate(sources)), list(map(len, sources)))
    taps = ops.unbind(ops.flatten(weight, 0, rank - 1))
    terms = ops.concat([ops.matmul(rows, tap) for rows, tap in zip(inputs, taps)])
    values = add_rows(terms, np.concatenate(targets), len(keys))
    values = values if bias is None else values + bias
    return x._with(values, positions_of(keys, outer), (*outer, channels))


def _convolution(rank: int) -> Callable[..., Tensor]:
    def conv(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        data_format: str = FORMATS[rank][1],
        name: str | None = None,
    ) -> Tensor:
        """Convolve with a weight of [*window, in, out], wherever a window meets a stored site."""
        geometry = stride, padding, dilation, groups, data_format
        return _convolve(x, weight, bias, *geometry, rank, submanifold=False)

    conv.__name__ = conv.__qualname__ = f"conv{rank}d"
    return public()(conv)


def _submanifold(rank: int) -> Callable[..., Tensor]:
    def conv(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: PaddingLike = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        data_format: str = FORMATS[rank][1],
        key: str | None = None,
        name: str | None = None,
    ) -> Tensor:
        """Convolve with the window centred on each stored site, so that the sites stay the same.

        As in Paddle, `stride` and `padding` change nothing. `key` is a hint.
        """
        geometry = stride, padding, dilation, groups, data_format
        return _convolve(x, weight, bias, *geometry, rank, submanifold=True)

    conv.__name__ = conv.__qualname__ = f"subm_conv{rank}d"
    return public()(conv)


conv2d, conv3d = _convolution(2), _convolution(3)
subm_conv2d, subm_conv3d = _submanifold(2), _submanifold(3)


@public()
def max_pool3d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """Return the maximum over the stored sites of each window that has any."""
    x = sites(x, 3, data_format)
    geometry = pool_geometry(x, kernel_size, stride, padding, ceil_mode, last=True)
    window, sliding = geometry["window"], Sliding(geometry["stride"], geometry["padding"], (1,) * 3)
    outer = fixed_shape((x._shape[0], *sliding.positions(x._shape[1:-1], window)))
    sources, targets = map(np.concatenate, zip(*_pairs(x, window, sliding, outer)))
    keys, owner = np.unique(targets, return_inverse=True)
    values = largest_rows(take_rows(x._values, sources), owner, len(keys))
    return x._with(values, positions_of(keys, outer), (*outer, x._shape[-1]))
