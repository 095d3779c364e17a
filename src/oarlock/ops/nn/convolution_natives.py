"""The op types of convolutions."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Int32s, IntArray, Native, Tensor, as_ints, native, violated
from oarlock.ops.nn.convolution import convolve, convolve_transposed
from oarlock.ops.nn.padding import pad_constant
from oarlock.ops.nn.pooling import avg_pool2d
from oarlock.ops.nn.windows import layout_of, padding_of, spatial_rank
from oarlock.ops.shape.slice import along


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None, *attributes: Any) -> Tensor:
    strides, paddings, algorithm, groups, dilations, layout = attributes
    geometry = strides, padding_of(paddings, algorithm), dilations, groups
    return convolve(spatial_rank(x), x, weight, bias, *geometry, layout_of(x, layout))


def _transposed(x: Tensor, weight: Tensor, bias: Tensor | None, *attributes: Any) -> Tensor:
    strides, paddings, extra, output_size, algorithm, groups, dilations, layout = attributes
    size = as_ints(output_size) or None
    extra = extra if extra and not size else 0
    geometry = strides, padding_of(paddings, algorithm), extra, dilations, groups, size
    return convolve_transposed(spatial_rank(x), x, weight, bias, *geometry, layout_of(x, layout))


@native(results="Output", amp="narrow", functions=("conv1d", "conv2d"))
def conv2d_native(
    input: Tensor,
    filter: Tensor,
    strides: Int32s = [1, 1],
    paddings: Int32s = [0, 0],
    padding_algorithm: str = "EXPLICIT",
    dilations: Int32s = [1, 1],
    groups: int = 1,
    data_format: str = "NCHW",
    *,
    bias: Tensor | None = None,
) -> Tensor:
    attributes = strides, paddings, padding_algorithm, groups, dilations, data_format
    return _convolve(input, filter, bias, *attributes)


def _plain(name: str, rank: int, function: str) -> Native[..., Tensor]:
    def body(
        input: Tensor,
        filter: Tensor,
        strides: Int32s = [1] * rank,
        paddings: Int32s = [0] * rank,
        padding_algorithm: str = "EXPLICIT",
        groups: int = 1,
        dilations: Int32s = [1] * rank,
        data_format: str = "NCHW",
        *,
        bias: Tensor | None = None,
    ) -> Tensor:
        attributes = strides, paddings, padding_algorithm, groups, dilations, data_format
        return _convolve(input, filter, bias, *attributes)

    return native(name, results="Output", amp="narrow", functions=function)(body)


def _depthwise_with_bias(rank: int) -> Native[..., Tensor]:
    def body(
        input: Tensor,
        filter: Tensor,
        bias: Tensor | None,
        strides: Int32s = [1] * rank,
        paddings: Int32s = [0] * rank,
        padding_algorithm: str = "EXPLICIT",
        groups: int = 1,
        dilations: Int32s = [1] * rank,
        data_format: str = "NCHW",
    ) -> Tensor:
        attributes = strides, paddings, padding_algorithm, groups, dilations, data_format
        return _convolve(input, filter, bias, *attributes)

    return native(
        f"depthwise_conv{rank}d_bias",
        slots={"input": "input", "filter": "filter", "bias": "bias"},
        results="out",
        saved=False,
        functions=f"conv{rank}d",
    )(body)


def _transposed_2d(name: str) -> Native[..., Tensor]:
    def body(
        x: Tensor,
        filter: Tensor,
        strides: Int32s = [1, 1],
        paddings: Int32s = [0, 0],
        output_padding: Int32s = [],
        output_size: IntArray = [],
        padding_algorithm: str = "EXPLICIT",
        groups: int = 1,
        dilations: Int32s = [1, 1],
        data_format: str = "NCHW",
        *,
        bias: Tensor | None = None,
    ) -> Tensor:
        sizes = strides, paddings, output_padding, output_size, padding_algorithm
        return _transposed(x, filter, bias, *sizes, groups, dilations, data_format)

    return native(
        name,
        slots={"x": "Input"},
        results="Output",
        amp="narrow",
        functions=("conv1d_transpose", "conv2d_transpose"),
    )(body)


depthwise_conv2d_native = _plain("depthwise_conv2d", 2, "conv2d")
conv3d_native = _plain("conv3d", 3, "conv3d")
depthwise_conv2d_bias_native = _depthwise_with_bias(2)
depthwise_conv3d_bias_native = _depthwise_with_bias(3)
conv2d_transpose_native = _transposed_2d("conv2d_transpose")
depthwise_conv2d_transpose_native = _transposed_2d("depthwise_conv2d_transpose")


@native(slots={"x": "Input"}, results="Output", saved=False, functions="conv2d_transpose")
def conv2d_transpose_bias_native(
    x: Tensor,
    filter: Tensor,
    bias: Tensor,
    strides: Int32s = [1, 1],
    paddings: Int32s = [0, 0],
    output_padding: Int32s = [],
    output_size: IntArray = [],
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    dilations: Int32s = [1, 1],
    data_format: str = "NCHW",
) -> Tensor:
    sizes = strides, paddings, output_padding, output_size, padding_algorithm
    return _transposed(x, filter, bias, *sizes, groups, dilations, data_format)


@native(slots={"x": "Input"}, results="Output", amp="narrow")
def conv3d_transpose_native(
    x: Tensor,
    filter: Tensor,
    strides: Int32s = [1, 1, 1],
    paddings: Int32s = [0, 0, 0],
    output_padding: Int32s = [],
    output_size: Int32s = [],
    padding_algorithm: str = "EXPLICIT",
    groups: int = 1,
    dilations: Int32s = [1, 1, 1],
    data_format: str = "NCHW",
) -> Tensor:
    sizes = strides, paddings, output_padding, output_size, padding_algorithm
    return _transposed(x, filter, None, *sizes, groups, dilations, data_format)


@native()
def row_conv_native(x: Tensor, filter: Tensor) -> Tensor:
    """Mix each step of [..., time, features] with the next ones. `filter` has a row a step."""
    if x.ndim < 2 or filter.ndim != 2 or shapes_differ(x._shape[-1:], filter._shape[1:]):
        raise ValueError(
            f"expected [..., time, features] and [taps, features], got {list(x._shape)} and "
            f"{list(filter._shape)}."
        )
    axis, taps = x.ndim - 2, ops.unbind(filter)
    padded = pad_constant(x, [*[(0, 0)] * axis, (0, len(taps) - 1), (0, 0)])
    first, *rest = (along(padded, axis, (at, x._shape[axis], 1)) * w for at, w in enumerate(taps))
    return sum(rest, first)


@native(results="Output", saved=False)
def correlation_native(
    input1: Tensor,
    input2: Tensor,
    pad_size: int,
    kernel_size: int,
    max_displacement: int,
    stride1: int,
    stride2: int,
    corr_type_multiply: int = 1,
) -> Tensor:
    """FlowNet's cost volume: the mean products of patches, with a channel for each displacement."""
    if corr_type_multiply != 1:
        raise NotImplementedError("only products are supported. Pass corr_type_multiply=1.")
    if input1.ndim != 4 or shapes_differ(input1._shape, input2._shape):
        shapes = f"{list(input1._shape)} and {list(input2._shape)}"
        raise ValueError(f"expected two batches of images of one shape, got {shapes}.")
    if min(stride1, stride2, kernel_size) < 1 or max_displacement < 0 or kernel_size % 2 == 0:
        raise ValueError(
            "expected positive strides, an odd kernel_size and a max_displacement from 0 up, got "
            f"{stride1}, {stride2}, {kernel_size} and {max_displacement}."
        )
    border = [(0, 0), (0, 0), (pad_size, pad_size), (pad_size, pad_size)]
    first, second = (pad_constant(x, border) for x in (input1, input2))
    height, width = (n - 2 * max_displacement for n in first._shape[2:])
    if violated(height < kernel_size) or violated(width < kernel_size):
        raise ValueError(f"images of {list(input1._shape[2:])} are too small. Raise pad_size.")

    def shifted(x: Tensor, down: int, right: int) -> Tensor:
        rows = along(x, 2, (max_displacement + down, height, 1))
        return along(rows, 3, (max_displacement + right, width, 1))

    reach, still = max_displacement // stride2 * stride2, shifted(first, 0, 0)
    steps = range(-reach, reach + 1, stride2)
    products = [ops.mean(still * shifted(second, i, j), 1) for i in steps for j in steps]
    return avg_pool2d(ops.stack(products, 1), kernel_size, stride1)
