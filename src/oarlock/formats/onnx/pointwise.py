"""Elementwise ops in ONNX. One that is not named here is written as its formula."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.onnx.writer import RULES, current, element_type, form, node
from oarlock.formats.writing.writer import computed
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.math.arithmetic import (
    abs_op,
    add_op,
    ceil_op,
    divide_op,
    floor_divide_op,
    floor_op,
    maximum_op,
    minimum_op,
    multiply_op,
    neg_op,
    remainder_op,
    subtract_op,
    trunc_op,
)
from oarlock.ops.math.bits import signbit_op
from oarlock.ops.math.clipping import clip_op, round_op
from oarlock.ops.math.exponential import (
    exp_op,
    expm1_op,
    log1p_op,
    log2_op,
    log10_op,
    log_op,
    pow_op,
    reciprocal_op,
    sigmoid_op,
    sqrt_op,
)
from oarlock.ops.math.logic import (
    bitwise_and_op,
    bitwise_not_op,
    bitwise_or_op,
    bitwise_xor_op,
    equal_op,
    greater_equal_op,
    greater_than_op,
    isinf_op,
    isnan_op,
    less_equal_op,
    less_than_op,
    logical_and_op,
    logical_not_op,
    logical_or_op,
    logical_xor_op,
    not_equal_op,
    where_op,
)
from oarlock.ops.math.special import erf_op
from oarlock.ops.math.trigonometric import (
    acos_op,
    acosh_op,
    asin_op,
    asinh_op,
    atan2_op,
    atan_op,
    atanh_op,
    cos_op,
    cosh_op,
    hypot_op,
    sin_op,
    sinh_op,
    tan_op,
    tanh_op,
)
from oarlock.ops.nn.activation import (
    hardsigmoid_op,
    hardswish_op,
    hardtanh_op,
    leaky_relu_op,
    relu_op,
    silu_op,
    softsign_op,
)
from oarlock.ops.random.discrete import succeeds_op
from oarlock.ops.random.sampling import zero_slope_op
from oarlock.ops.tensor.casts import cast_native

LOGICAL = {logical_and_op: "And", logical_or_op: "Or", logical_xor_op: "Xor", logical_not_op: "Not"}
BITWISE = {bitwise_and_op: "And", bitwise_or_op: "Or", bitwise_xor_op: "Xor", bitwise_not_op: "Not"}
TYPES = {
    abs_op: "Abs",
    acos_op: "Acos",
    acosh_op: "Acosh",
    add_op: "Add",
    asin_op: "Asin",
    asinh_op: "Asinh",
    atan_op: "Atan",
    atanh_op: "Atanh",
    ceil_op: "Ceil",
    cos_op: "Cos",
    cosh_op: "Cosh",
    equal_op: "Equal",
    erf_op: "Erf",
    exp_op: "Exp",
    floor_op: "Floor",
    log_op: "Log",
    neg_op: "Neg",
    pow_op: "Pow",
    reciprocal_op: "Reciprocal",
    relu_op: "Relu",
    round_op: "Round",
    sigmoid_op: "Sigmoid",
    sin_op: "Sin",
    sinh_op: "Sinh",
    softsign_op: "Softsign",
    sqrt_op: "Sqrt",
    tan_op: "Tan",
    tanh_op: "Tanh",
    where_op: "Where",
    subtract_op: "Sub",
    multiply_op: "Mul",
    divide_op: "Div",
    maximum_op: "Max",
    minimum_op: "Min",
    less_than_op: "Less",
    greater_than_op: "Greater",
    less_equal_op: "LessOrEqual",
    greater_equal_op: "GreaterOrEqual",
    isnan_op: "IsNaN",
    isinf_op: "IsInf",
    **LOGICAL,
    **{op: f"Bitwise{name}" for op, name in BITWISE.items()},
}
FLOAT_ONLY = (isnan_op, isinf_op, relu_op, reciprocal_op, softsign_op, sigmoid_op)
WITH_NUMBERS = (hardsigmoid_op, leaky_relu_op, hardtanh_op, clip_op)


def _log1p(x: Tensor) -> Tensor:
    """The quotient makes up for the rounding of the sum."""
    total = 1 + x
    return ops.where(total == 1, x, ops.log(total) * ops.where(total == x, 1, x / (total - 1)))


def _atan2(y: Tensor, x: Tensor) -> Tensor:
    half_turn = ops.where(ops.signbit(y), ops.full([], -math.pi, x.dtype), math.pi)
    slope = ops.where(y == 0, y, ops.where(ops.abs(x) == ops.abs(y), ops.sign(x * y), y / x))
    return ops.atan(slope) + ops.where(ops.signbit(x), half_turn, 0)


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    out = Spec(ops.subtract(x, y)._shape, x.dtype)
    if not x.dtype.is_inexact:
        return node("Mod", out, x, y)
    rest = node("Mod", out, x, y, fmod=1)
    return ops.where((rest != 0) & ((rest < 0) ^ (y < 0)), rest + y, rest)


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    whole = x - _remainder(x, y)
    return ops.round(whole / y) if x.dtype.is_inexact else node("Div", whole._data, whole, y)


FORMULAS: dict[Elementwise, Callable[..., Tensor]] = {
    not_equal_op: lambda x, y: ~(x == y),
    log2_op: lambda x: ops.log(x) / math.log(2),
    log10_op: lambda x: ops.log(x) / math.log(10),
    log1p_op: _log1p,
    expm1_op: lambda x: ops.tanh(x / 2) * (ops.exp(x) + 1),
    trunc_op: lambda x: ops.where(x < 0, ops.ceil(x), ops.floor(x)),
    hypot_op: lambda x, y: ops.sqrt(x * x + y * y),
    signbit_op: lambda x: (x < 0) | (1 / x < 0),
    atan2_op: _atan2,
    remainder_op: _remainder,
    floor_divide_op: _floor_divide,
    silu_op: lambda x: x * ops.sigmoid(x),
    hardswish_op: lambda x: x * node("HardSigmoid", x._data, x, alpha=1 / 6, beta=0.5),
    succeeds_op: lambda unit, chance: unit < chance,
    zero_slope_op: lambda value, source: value,
}


def _with_numbers(op: Elementwise, x: Tensor, numbers: list[float]) -> Any:
    if op is hardsigmoid_op:
        return node("HardSigmoid", x._data, x, alpha=numbers[0], beta=numbers[1])
    if op is leaky_relu_op:
        return node("LeakyRelu", x._data, x, alpha=numbers[0])
    bounds = [ops.full([], n, x.dtype) for n in numbers] if current().opset >= 11 else numbers
    return node("Clip", x._data, x, min=bounds[0], max=bounds[1])


def _computable(x: Tensor) -> Tensor:
    """Runtimes have arithmetic for few integer types."""
    return x if x.dtype.is_inexact or x.dtype.itemsize >= 4 else ops.cast(x, dtypes.int32)


def _elementwise(op: Elementwise, out: Spec, *operands: Any, **attrs: Any) -> Any:
    x, *rest = operands
    single = isinstance(x, Tensor) and x.dtype is dtypes.float32
    if op in WITH_NUMBERS:
        plain = single and all(type(n) in (int, float) for n in rest)
        return _with_numbers(op, x, [*map(float, rest)]) if plain else NotImplemented
    given = computed(op, operands, attrs)
    if op in LOGICAL:
        given = [ops.cast(y, dtypes.bool) for y in given]
    kind, whole = TYPES.get(op, ""), not given[-1].dtype.is_inexact
    if whole and op in (floor_op, ceil_op, round_op, trunc_op):
        return given[0]
    if any(y.dtype.is_complex for y in given) or (whole and op in FLOAT_ONLY):
        return NotImplemented
    if op in LOGICAL | BITWISE and out.dtype is dtypes.bool:
        return node(kind.removeprefix("Bitwise"), out, *given)
    given = [y if op is where_op and not at else _computable(y) for at, y in enumerate(given)]
    if op in FORMULAS:
        return FORMULAS[op](*given)
    if kind.endswith("OrEqual") and current().opset < 12:
        return node(kind.removesuffix("OrEqual"), out, *given) | (given[0] == given[1])
    compares = kind.startswith(("Equal", "Less", "Greater", "Is"))
    return node(kind, out if compares else Spec(out.shape, given[-1].dtype), *given)


RULES.update({op: functools.partial(_elementwise, op) for op in (*TYPES, *FORMULAS, *WITH_NUMBERS)})


@form(cast_native)
def _cast(out: Spec, x: Tensor, *, dtype: Any) -> Any:
    if dtype.is_complex:
        return NotImplemented
    writer = current()
    if (array := writer.constants.get(writer.number(x))) is not None and array.size <= 8:
        return writer.literal(array.astype(dtype.numpy))
    return node("Cast", out, x, to=element_type(dtype))
