"""Elementwise ops in ONNX. One that is not named here is written as its formula."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dispatch import Attrs
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.onnx.writer import current, element_type, form, node, rule
from oarlock.ops.define.elementwise import Elementwise

SAME = """abs acos acosh add asin asinh atan atanh ceil cos cosh equal erf exp floor log neg pow
    reciprocal relu round sigmoid sin sinh softsign sqrt tan tanh where""".split()
NATIVE = {name: name.title() for name in SAME} | {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "maximum": "Max",
    "minimum": "Min",
    "less_than": "Less",
    "greater_than": "Greater",
    "less_equal": "LessOrEqual",
    "greater_equal": "GreaterOrEqual",
    "isnan": "IsNaN",
    "isinf": "IsInf",
}
for _name in ("and", "or", "xor", "not"):
    NATIVE |= {f"logical_{_name}": _name.title(), f"bitwise_{_name}": f"Bitwise{_name.title()}"}
FLOAT_ONLY = ("isnan", "isinf", "relu", "reciprocal", "softsign", "sigmoid")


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


FORMULAS: dict[str, Callable[..., Tensor]] = {
    "not_equal": lambda x, y: ~(x == y),
    "log2": lambda x: ops.log(x) / math.log(2),
    "log10": lambda x: ops.log(x) / math.log(10),
    "log1p": _log1p,
    "expm1": lambda x: ops.tanh(x / 2) * (ops.exp(x) + 1),
    "trunc": lambda x: ops.where(x < 0, ops.ceil(x), ops.floor(x)),
    "hypot": lambda x, y: ops.sqrt(x * x + y * y),
    "signbit": lambda x: (x < 0) | (1 / x < 0),
    "atan2": _atan2,
    "remainder": _remainder,
    "floor_divide": _floor_divide,
    "silu": lambda x: x * ops.sigmoid(x),
    "hardswish": lambda x: x * node("HardSigmoid", x._data, x, alpha=1 / 6, beta=0.5),
    "succeeds": lambda unit, chance: unit < chance,
    "zero_slope": lambda value, source: value,
}


def _with_numbers(name: str, x: Tensor, numbers: list[float]) -> Any:
    if name == "hardsigmoid":
        return node("HardSigmoid", x._data, x, alpha=numbers[0], beta=numbers[1])
    if name == "leaky_relu":
        return node("LeakyRelu", x._data, x, alpha=numbers[0])
    bounds = [ops.full([], n, x.dtype) for n in numbers] if current().opset >= 11 else numbers
    return node("Clip", x._data, x, min=bounds[0], max=bounds[1])


def _computable(x: Tensor) -> Tensor:
    """Runtimes have arithmetic for few integer types."""
    return x if x.dtype.is_inexact or x.dtype.itemsize >= 4 else ops.cast(x, dtypes.int32)


@rule("elementwise")
def _elementwise(out: Spec, op: Elementwise, operands: Sequence[Any], attrs: Attrs) -> Any:
    name, (x, *rest) = op.name, operands
    if name in ("cast", "fraction"):  # the second only checks its operand
        return x if isinstance(x, Tensor) else ops.full([], x, out.dtype)
    single = isinstance(x, Tensor) and x.dtype is dtypes.float32
    plain = single and all(type(n) in (int, float) for n in rest)
    if plain and name in ("hardsigmoid", "leaky_relu", "hardtanh", "clip"):
        return _with_numbers(name, x, [*map(float, rest)])
    if name not in NATIVE and name not in FORMULAS:
        return NotImplemented
    compute = op.variant([y._data if isinstance(y, Tensor) else y for y in operands], attrs).compute
    if name.startswith("logical_"):
        compute = [dtypes.bool] * len(operands)
    given = [
        ops.cast(y, dtype) if isinstance(y, Tensor) else ops.full([], y, dtype)
        for y, dtype in zip(operands, compute)
    ]
    kind, whole = NATIVE.get(name, ""), not given[-1].dtype.is_inexact
    if whole and name in ("floor", "ceil", "round", "trunc"):
        return given[0]
    if any(y.dtype.is_complex for y in given) or (whole and name in FLOAT_ONLY):
        return NotImplemented
    if name.startswith(("logical_", "bitwise_")) and out.dtype is dtypes.bool:
        return node(kind.removeprefix("Bitwise"), out, *given)
    given = [y if name == "where" and not at else _computable(y) for at, y in enumerate(given)]
    if name in FORMULAS:
        return FORMULAS[name](*given)
    if kind.endswith("OrEqual") and current().opset < 12:
        return node(kind.removesuffix("OrEqual"), out, *given) | (given[0] == given[1])
    compares = kind.startswith(("Equal", "Less", "Greater", "Is"))
    return node(kind, out if compares else Spec(out.shape, given[-1].dtype), *given)


@form("cast")
def _cast(out: Spec, x: Tensor, *, dtype: Any) -> Any:
    if dtype.is_complex:
        return NotImplemented
    writer = current()
    if (array := writer.constants.get(writer.number(x))) is not None and array.size <= 8:
        return writer.literal(array.astype(dtype.numpy))
    return node("Cast", out, x, to=element_type(dtype))
