"""The op types of pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.ops.define import Int32s, Int64s, IntArray, Tensor, check_choice, native
from oarlock.ops.nn.adaptive_pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
)
from oarlock.ops.nn.pooling import (
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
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


@native(slots={"kernel_size": "ksize"}, results=["Out", "Mask"])
def max_pool2d_with_index_native(
    x: Tensor,
    kernel_size: Int32s,
    strides: Int32s = [1, 1],
    paddings: Int32s = [0, 0],
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    if global_pooling or adaptive:
        return _for_rank(ADAPTIVE["max"], x)(x, 1 if global_pooling else kernel_size, True)
    return _for_rank(SLIDING["max"], x)(x, kernel_size, strides, paddings, True, ceil_mode)


@native(slots={"kernel_size": "ksize"}, results=["Out", "Mask"])
def max_pool3d_with_index_native(
    x: Tensor,
    kernel_size: Int32s,
    strides: Int32s = [1, 1, 1],
    paddings: Int32s = [0, 0, 0],
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    if global_pooling or adaptive:
        return _for_rank(ADAPTIVE["max"], x)(x, 1 if global_pooling else kernel_size, True)
    return _for_rank(SLIDING["max"], x)(x, kernel_size, strides, paddings, True, ceil_mode)
