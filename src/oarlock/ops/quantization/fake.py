"""The op types that quantised models and their training use. Levels are stored as floats.

With `is_test` a scale is given and nothing is learnt, so the state comes back as it was.
"""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.ops.define import ArgumentTypeError, Int32s, Tensor, native
from oarlock.ops.define.views import copy_op
from oarlock.ops.quantization.levels import (
    abs_max,
    check_scale,
    dequantized,
    moving_scale,
    quantized,
    rounded,
    top_level,
)
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.gradients import detach

SCALED = "Out", "OutScale"
AVERAGED = "Out", "OutScale", "OutState", "OutAccum"
LINEAR: dict[str, Any] = {
    "results": ("Y", "OutState", "OutAccum", "OutScale"),
    "inplace": {"scale": "OutScale", "in_accum": "OutAccum", "in_state": "OutState"},
}


@native(results=SCALED)
def fake_quantize_abs_max_native(
    x: Tensor, bit_length: int = 8, round_type: int = 1
) -> tuple[Tensor, Tensor]:
    return quantized(x, scale := abs_max(x), top_level(bit_length), round_type), scale


@native(results=SCALED)
def fake_quantize_dequantize_abs_max_native(
    x: Tensor, bit_length: int = 8, round_type: int = 1
) -> tuple[Tensor, Tensor]:
    return rounded(x, scale := abs_max(x), top_level(bit_length), round_type), scale


@native(results=SCALED, saved=False)  # with `is_test`, Paddle reads the scales from its own result
def fake_channel_wise_quantize_abs_max_native(
    x: Tensor, bit_length: int = 8, round_type: int = 1, quant_axis: int = 0, is_test: bool = False
) -> tuple[Tensor, Tensor]:
    scale = abs_max(x, quant_axis)
    return quantized(x, scale, top_level(bit_length), round_type, quant_axis), scale


@native(results=SCALED)
def fake_channel_wise_quantize_dequantize_abs_max_native(
    x: Tensor, bit_length: int = 8, round_type: int = 1, quant_axis: int = 0
) -> tuple[Tensor, Tensor]:
    scale = abs_max(x, quant_axis)
    return rounded(x, scale, top_level(bit_length), round_type, quant_axis), scale


@native(results=(*SCALED, "OutScales"), inplace={"in_scale": "OutScale"})
def fake_quantize_range_abs_max_native(
    x: Tensor,
    in_scale: Tensor,
    iter: Tensor | None,
    window_size: int = 10000,
    bit_length: int = 8,
    is_test: bool = False,
    round_type: int = 1,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The window of earlier sizes is no input, so the scale only grows."""
    scale, window = in_scale, None
    if not is_test:
        if iter is None or window_size < 1:
            raise ValueError("learning a scale needs iter, and a window_size above 0.")
        scale = ops.maximum(detach(in_scale), latest := abs_max(x))
        window = ops.where(
            ops.arange(window_size) == with_shape(iter, [1]) % window_size, latest, 0
        )
    return quantized(x, scale, top_level(bit_length), round_type), scale, window


@native(results=AVERAGED, inplace={"in_scale": "OutScale"})
def fake_quantize_moving_average_abs_max_native(
    x: Tensor,
    in_scale: Tensor,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    moving_rate: float = 0.9,
    bit_length: int = 8,
    is_test: bool = False,
    round_type: int = 1,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    if is_test:
        check_scale(in_scale)
    else:
        in_scale, in_state, in_accum = moving_scale(x, in_accum, in_state, moving_rate)
    return quantized(x, in_scale, top_level(bit_length), round_type), in_scale, in_state, in_accum


@native(results=AVERAGED, inplace={"in_scale": "OutScale"})
def fake_quantize_dequantize_moving_average_abs_max_native(
    x: Tensor,
    in_scale: Tensor,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    moving_rate: float = 0.9,
    bit_length: int = 8,
    is_test: bool = False,
    round_type: int = 1,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    if is_test:
        check_scale(in_scale)
    else:
        in_scale, in_state, in_accum = moving_scale(x, in_accum, in_state, moving_rate)
    return rounded(x, in_scale, top_level(bit_length), round_type), in_scale, in_state, in_accum


@native(results=AVERAGED, inplace={"in_accum": "OutAccum", "in_state": "OutState"}, saved=False)
def moving_average_abs_max_scale_native(
    x: Tensor,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    moving_rate: float = 0.9,
    is_test: bool = False,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    """Passes `x` on, and only notes its scale."""
    if not is_test:
        return copy_op(x), *moving_scale(x, in_accum, in_state, moving_rate)
    scale = abs_max(x) if in_accum is None or in_state is None else in_accum / in_state
    return copy_op(x), scale, in_state, in_accum


@native()
def fake_dequantize_max_abs_native(x: Tensor, scale: Tensor, max_range: float) -> Tensor:
    return dequantized(x, scale, max_range)


@native()
def dequantize_abs_max_native(x: Tensor, scale: Tensor, max_range: float) -> Tensor:
    return dequantized(x, scale, max_range)


@native()
def fake_channel_wise_dequantize_max_abs_native(
    x: Tensor,
    scales: list[Tensor],
    quant_bits: Int32s = (8,),
    quant_axis: int = 0,
    x_num_col_dims: int = 1,
) -> Tensor:
    """With two scales, `x` is a product: they are its weight's, by channel, and its input's."""
    if len(scales) not in (1, 2) or len(quant_bits) < len(scales):
        raise ValueError(
            f"expected one or two scales with quant_bits each, got {len(scales)} and "
            f"{list(quant_bits)}."
        )
    axis = x_num_col_dims if len(scales) == 2 or x_num_col_dims > 1 else quant_axis
    x = dequantized(x, scales[0], top_level(quant_bits[0]), axis)
    return x if len(scales) == 1 else dequantized(x, scales[1], top_level(quant_bits[1]))


@native()
def dequantize_log_native(x: Tensor, dict: Tensor) -> Tensor:
    """The low seven bits of each byte pick a size from `dict`, and the highest is the sign."""
    if x.dtype.label != "int8":
        raise ArgumentTypeError(f"x must be int8, got {x.dtype.label}.")
    codes = ops.cast(x, "int64")
    sizes = with_shape(ops.gather(ops.flatten(detach(dict)), ops.flatten(codes % 128)), x._shape)
    return ops.where(codes < 0, -sizes, sizes)


def _given(scale: Tensor | None, may_be_zero: bool = False) -> Tensor:
    if scale is None:
        raise ValueError("the scale is missing.")
    check_scale(scale, may_be_zero)
    return scale


@native(**LINEAR)
def quantize_linear_native(
    x: Tensor,
    scale: Tensor | None,
    zero_point: Tensor,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmin: int = -128,
    qmax: int | None = None,
    round_type: int = 0,
    is_test: bool = True,
    only_observer: bool = False,
    *,
    moving_rate: float = 0.9,
) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
    """As in Paddle, levels lie around 0, whatever `zero_point` and `qmin` say.

    A negative `quant_axis` means one scale. Paddle 2 has no `qmax`, and goes by `bit_length`.
    """
    axis = None if quant_axis < 0 else quant_axis
    if not is_test and axis is None:
        scale, in_state, in_accum = moving_scale(x, in_accum, in_state, moving_rate)
    elif not is_test:
        scale = abs_max(x, axis)
    if only_observer:
        return copy_op(x), in_state, in_accum, scale
    levels = quantized(x, _given(scale), qmax or top_level(bit_length), round_type, axis)
    return levels, in_state, in_accum, scale


@native(**LINEAR, hints="moving_rate")
def dequantize_linear_native(
    x: Tensor,
    scale: Tensor | None,
    zero_point: Tensor,
    in_accum: Tensor | None,
    in_state: Tensor | None,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmin: int = -128,
    qmax: int | None = None,
    round_type: int = 0,
    is_test: bool = True,
    only_observer: bool = False,
) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
    if only_observer:
        return copy_op(x), in_state, in_accum, scale
    axis, top = None if quant_axis < 0 else quant_axis, qmax or top_level(bit_length)
    return dequantized(x, _given(scale, axis is not None), top, axis), in_state, in_accum, scale
