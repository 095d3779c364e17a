"""The op types of pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import (
    Int32s,
    Int64s,
    IntArray,
    Native,
    PackedInts,
    Tensor,
    check_choice,
    native,
)
from oarlock.ops.math.statistics import root_op
from oarlock.ops.nn.adaptive_pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    fractional_max_pool2d,
    fractional_max_pool3d,
    window_areas,
)
from oarlock.ops.nn.pooling import (
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    lp_pool2d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from oarlock.ops.nn.windows import (
    in_format,
    layout_of,
    names_channels_last,
    padding_of,
    spatial_rank,
)

# By `pooling_type`, the functions for one, two and three axes.
SLIDING = {"max": (max_pool1d, max_pool2d, max_pool3d), "avg": (avg_pool1d, avg_pool2d, avg_pool3d)}
ADAPTIVE = {
    "max": (adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d),
    "avg": (adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d),
}


def _for_rank(functions: Sequence[Any], x: Tensor) -> Any:
    return functions[spatial_rank(x) - 1]


def _adaptive(kind: str, x: Tensor, size: Any, layout: str) -> Tensor:
    check_choice("pooling_type", kind, ADAPTIVE)
    return in_format(
        lambda x: _for_rank(ADAPTIVE[kind], x)(x, size), x, names_channels_last(layout)
    )


def _sliding(
    kind: str, x: Tensor, geometry: Sequence[Any], ceil_mode: bool, exclusive: bool, layout: str
) -> Tensor:
    check_choice("pooling_type", kind, SLIDING)
    if x.ndim not in (4, 5):
        raise ValueError(f"expected 4 or 5 axes, got shape {list(x._shape)}.")
    options = {"exclusive": exclusive} if kind == "avg" else {}
    return _for_rank(SLIDING[kind], x)(
        x, *geometry, ceil_mode=ceil_mode, data_format=layout_of(x, layout), **options
    )


@native(slots={"kernel_size": "ksize"})
def pool2d_native(
    x: Tensor,
    kernel_size: IntArray,
    strides: Int64s = [1, 1],
    paddings: Int64s = [0, 0],
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCHW",
    pooling_type: str = "",
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
) -> Tensor:
    if global_pooling or adaptive:
        return _adaptive(pooling_type, x, 1 if global_pooling else kernel_size, data_format)
    geometry = kernel_size, strides, padding_of(paddings, padding_algorithm)
    return _sliding(pooling_type, x, geometry, ceil_mode, exclusive, data_format)


@native(slots={"kernel_size": "ksize"})
def pool3d_native(
    x: Tensor,
    kernel_size: Int64s,
    strides: Int64s = [1, 1, 1],
    paddings: Int64s = [0, 0, 0],
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCDHW",
    pooling_type: str = "",
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
) -> Tensor:
    if global_pooling or adaptive:
        return _adaptive(pooling_type, x, 1 if global_pooling else kernel_size, data_format)
    geometry = kernel_size, strides, padding_of(paddings, padding_algorithm)
    return _sliding(pooling_type, x, geometry, ceil_mode, exclusive, data_format)


def _max_pool_with_index(rank: int) -> Native[..., tuple[Tensor, Tensor]]:
    def body(
        x: Tensor,
        kernel_size: Int32s,
        strides: Int32s = [1] * rank,
        paddings: Int32s = [0] * rank,
        global_pooling: bool = False,
        adaptive: bool = False,
        ceil_mode: bool = False,
    ) -> tuple[Tensor, Tensor]:
        if global_pooling or adaptive:
            return _for_rank(ADAPTIVE["max"], x)(x, 1 if global_pooling else kernel_size, True)
        return _for_rank(SLIDING["max"], x)(x, kernel_size, strides, paddings, True, ceil_mode)

    name = f"max_pool{rank}d_with_index"
    return native(name, slots={"kernel_size": "ksize"}, results=("Out", "Mask"))(body)


def _fractional_max_pool(rank: int, pool: Any) -> Native[..., tuple[Tensor, Tensor]]:
    def body(
        x: Tensor,
        output_size: Int32s,
        kernel_size: Int32s = [0] * rank,
        random_u: float = 0.0,
        return_mask: bool = True,
    ) -> tuple[Tensor, Tensor]:
        """Zeros stand for no `kernel_size` and for a random u. There is always a mask."""
        window = kernel_size if any(kernel_size) else None
        return pool(x, output_size, window, random_u or None, True)

    return native(f"fractional_max_pool{rank}d", slots={"x": "x"}, results=("out", "mask"))(body)


max_pool2d_with_index_native = _max_pool_with_index(2)
max_pool3d_with_index_native = _max_pool_with_index(3)
fractional_max_pool2d_native = _fractional_max_pool(2, fractional_max_pool2d)
fractional_max_pool3d_native = _fractional_max_pool(3, fractional_max_pool3d)


def _adaptive_lp(x: Tensor, size: Any, p: float) -> Tensor:
    if p == 0:
        raise ValueError("norm_type cannot be 0.")
    means = adaptive_avg_pool2d(ops.cast(x, dtypes.widened(x.dtype)) ** p, size)
    total = means * ops.cast(window_areas(x._shape[2:], size), means.dtype)
    return ops.cast(total if p == 1 else root_op(total, 1 / p), x.dtype)


@native(
    slots={"x": "x"},
    tensors={"kernel_size": ("KernelSizeTensor", "KernelSizeTensorList")},
    results="out",
)
def lp_pool2d_native(
    x: Tensor,
    kernel_size: PackedInts,
    strides: Int64s = [1, 1],
    paddings: Int64s = [0, 0],
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCHW",
    pooling_type: str = "lp",
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
    norm_type: float = 0.0,
) -> Tensor:
    if pooling_type != "lp" or norm_type == math.inf:
        kind = "max" if pooling_type == "lp" else pooling_type
        window = kernel_size, strides, paddings, ceil_mode, exclusive, data_format
        return pool2d_native(x, *window, kind, global_pooling, adaptive, padding_algorithm)
    if global_pooling or adaptive:
        size, last = 1 if global_pooling else kernel_size, names_channels_last(data_format)
        return in_format(lambda x: _adaptive_lp(x, size, norm_type), x, last)
    geometry = kernel_size, strides, padding_of(paddings, padding_algorithm)
    return lp_pool2d(x, norm_type, *geometry, ceil_mode, layout_of(x, data_format))
