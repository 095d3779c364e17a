"""The op types of language models' inference that add a bias and may quantise their result."""

from __future__ import annotations

from collections.abc import Callable

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import Tensor, check_choice, native
from oarlock.ops.nn.activation import gelu, halves, relu, swiglu
from oarlock.ops.nn.normalization_natives import normalize_from

NORM_SLOTS = {name: name for name in ("x", "bias", "residual", "norm_weight", "norm_bias")}
COMPUTE_DTYPES = {"fp32": dtypes.float32, "fp16": dtypes.float16, "bf16": dtypes.bfloat16}
LARGEST_FLOAT8 = 448


def _geglu(x: Tensor) -> Tensor:
    gate, value = halves(x, -1)
    return gelu(gate) * value


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": gelu,
    "relu": relu,
    "geglu": _geglu,
    "swiglu": swiglu,
}


def _wide_sum(x: Tensor, *others: Tensor | None) -> Tensor:
    wide = dtypes.widened(x.dtype)
    return sum((ops.cast(y, wide) for y in others if y is not None), ops.cast(x, wide))


def rounded(
    x: Tensor, dtype: dtypes.DType, scale: float, round_type: int, high: float, low: float
) -> Tensor:
    """To `dtype`, or with a positive `scale` to int8. Round type 0 takes ties to even, 1 from 0."""
    if scale <= 0:
        return ops.cast(x, dtype)
    if high == LARGEST_FLOAT8:
        raise NotImplementedError("quantising to float8 is not supported. Use int8's bounds.")
    x = x * (high * scale)
    whole = ops.round(x) if round_type == 0 else ops.sign(x) * ops.floor(ops.abs(x) + 0.5)
    return ops.cast(ops.clip(whole, low, high), dtypes.int8)


@native(slots=NORM_SLOTS, results=("out", "residual_out", "inv_var"), returned=2, saved=False)
def fused_rms_norm_quant_native(
    x: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """The RMS norm of ``x + residual + bias``, that sum, and each row's factor."""
    total = _wide_sum(x, residual, bias)
    y, _, squares = normalize_from(total, norm_weight, norm_bias, epsilon, begin_norm_axis, False)
    y = rounded(y, x.dtype, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
    return y, ops.cast(total, x.dtype), ops.rsqrt(squares + epsilon)


@native(slots=NORM_SLOTS, results=("out", "residual_out", "mean", "variance"), saved=False)
def fused_bias_residual_layernorm_native(
    x: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float,
    begin_norm_axis: int,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The layer norm of ``x + residual_alpha * residual + bias``, that sum, and each row's mean and
    inverse deviation. Without `norm_weight` and `norm_bias`, the first is the sum too.
    """
    scaled = None if residual is None else _wide_sum(residual) * residual_alpha
    total = _wide_sum(x, scaled, bias)
    y, mean, spread = normalize_from(total, norm_weight, norm_bias, epsilon, begin_norm_axis, True)
    if norm_weight is None and norm_bias is None:
        y = ops.clone(ops.cast(total, x.dtype))
    else:
        y = rounded(y, x.dtype, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
    return y, ops.cast(total, x.dtype), ops.ravel(mean), ops.rsqrt(ops.ravel(spread) + epsilon)


@native(
    slots={name: name for name in ("x", "bias", "dequant_scales", "shift", "smooth")},
    results="out",
    saved=False,
)
def fused_bias_act_native(
    x: Tensor,
    bias: Tensor | None,
    dequant_scales: Tensor | None,
    shift: Tensor | None,
    smooth: Tensor | None,
    act_method: str = "gelu",
    compute_dtype: str = "default",
    quant_scale: float = -1.0,
    quant_round_type: int = 1,
    quant_max_bound: float = 127.0,
    quant_min_bound: float = -127.0,
) -> Tensor:
    """``(act(x * dequant_scales + bias) + shift) * smooth``. Only integers are dequantised."""
    check_choice("act_method", act_method, ACTIVATIONS)
    dtype = x.dtype
    if dtype.is_integer:
        if dequant_scales is None or compute_dtype not in COMPUTE_DTYPES:
            raise ValueError(
                f"integers need dequant_scales, and a compute_dtype among {list(COMPUTE_DTYPES)}."
            )
        x, dtype = ops.cast(x, dtypes.float32) * dequant_scales, COMPUTE_DTYPES[compute_dtype]
    y = _wide_sum(ACTIVATIONS[act_method](_wide_sum(x, bias)), shift)
    y = y if smooth is None else y * smooth
    return rounded(y, dtype, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
