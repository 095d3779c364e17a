"""Rules for the elementwise ops that no declaration saves as they are."""

from __future__ import annotations

import functools
from typing import Any

from oarlock import ops
from oarlock.compiler.control import while_loop
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.writing.writer import RULES, WIDE_FLOATS, computed, pir, rule
from oarlock.ops.define.elementwise import Elementwise, cast_op
from oarlock.ops.define.native import Native
from oarlock.ops.math.arithmetic import (
    add_op,
    ceil_native,
    ceil_op,
    floor_native,
    floor_op,
    gcd_op,
    lcm_op,
    multiply_op,
    neg_op,
    subtract_op,
    trunc_native,
    trunc_op,
)
from oarlock.ops.math.bits import (
    bitwise_right_shift_native,
    copysign_native,
    exponent_op,
    logical_right_shift_op,
    mantissa_op,
    signbit_op,
)
from oarlock.ops.math.clipping import round_decimals_op, round_native, round_op, scale_native
from oarlock.ops.math.logic import where_native, where_op
from oarlock.ops.math.special import (
    digamma_native,
    gammainc_op,
    gammaincc_native,
    gammaincc_op,
    polygamma_native,
    polygamma_op,
)
from oarlock.ops.math.statistics import fraction_op
from oarlock.ops.math.trigonometric import atan2_native, atan2_op, hypot_op
from oarlock.ops.nn.activation import hardtanh_op
from oarlock.ops.nn.activation_natives import relu6_native
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.tensor.casts import imag_native, imag_op, real_native, real_op


@rule(cast_op, fraction_op)  # the second only checks its operand
def converted(out: Spec, x: Any, **attrs: Any) -> Tensor:
    return x if isinstance(x, Tensor) else ops.full([], x, out.dtype)


def _is_scalable(x: Any, number: Any) -> bool:
    return isinstance(x, Tensor) and x.dtype is dtypes.float32 and type(number) in (int, float)


@rule(add_op)
def _add(out: Spec, x: Any, y: Any) -> Any:
    x, y = (x, y) if isinstance(x, Tensor) else (y, x)
    return pir(scale_native, x, bias=y) if _is_scalable(x, y) else NotImplemented


@rule(subtract_op)
def _subtract(out: Spec, x: Any, y: Any) -> Any:
    return pir(scale_native, x, bias=-y) if _is_scalable(x, y) else NotImplemented


@rule(multiply_op)
def _multiply(out: Spec, x: Any, y: Any) -> Any:
    x, y = (x, y) if isinstance(x, Tensor) else (y, x)
    return pir(scale_native, x, scale=y) if _is_scalable(x, y) else NotImplemented


@rule(neg_op)
def _neg(out: Spec, x: Any) -> Tensor:
    return pir(scale_native, *computed(neg_op, [x]), scale=-1.0)


@rule(hardtanh_op)
def _hardtanh(out: Spec, x: Any, *bounds: Any) -> Any:
    is_relu6 = all(type(n) in (int, float) for n in bounds) and bounds == (0, 6)
    return pir(relu6_native, x) if is_relu6 and out.dtype in WIDE_FLOATS else NotImplemented


@rule(where_op)
def _where(out: Spec, *operands: Any) -> Tensor:
    condition, x, y = given = computed(where_op, operands)
    if out.dtype is dtypes.bool:
        return (condition & x) | (~condition & y)
    return pir(where_native, *[broadcast(part, out.shape) for part in given])


@rule(real_op)
def _real(out: Spec, x: Any) -> Tensor:
    (x,) = computed(real_op, [x])
    return pir(real_native, x) if x.dtype.is_complex else x


@rule(imag_op)
def _imag(out: Spec, x: Any) -> Tensor:
    (x,) = computed(imag_op, [x])
    return pir(imag_native, x) if x.dtype.is_complex else ops.zeros(out.shape, out.dtype)


@rule(polygamma_op)
def _polygamma(out: Spec, x: Any, *, n: int) -> Tensor:
    (x,) = computed(polygamma_op, [x], {"n": n})
    return pir(polygamma_native, x, n=n) if n else pir(digamma_native, x)


def _of_one_shape(op: Elementwise, native: Native[..., Any], out: Spec, *operands: Any) -> Tensor:
    """For the op types that do not broadcast."""
    return pir(native, *[broadcast(x, out.shape) for x in computed(op, operands)])


RULES[atan2_op] = functools.partial(_of_one_shape, atan2_op, atan2_native)
RULES[gammaincc_op] = functools.partial(_of_one_shape, gammaincc_op, gammaincc_native)


@rule(gammainc_op)
def _gammainc(out: Spec, *operands: Any) -> Tensor:
    """In float64, because the difference loses what is small."""
    return 1 - gammaincc_op(*[ops.cast(x, dtypes.float64) for x in computed(gammainc_op, operands)])


@rule(logical_right_shift_op)
def _logical_right_shift(out: Spec, *operands: Any) -> Tensor:
    given = computed(logical_right_shift_op, operands)
    return pir(bitwise_right_shift_native, *given, is_arithmetic=False)


@rule(signbit_op)
def _signbit(out: Spec, x: Any) -> Tensor:
    (x,) = computed(signbit_op, [x])
    return (pir(copysign_native, ops.ones_like(x), x) if x.dtype.is_inexact else x) < 0


@rule(exponent_op)
def _exponent(out: Spec, x: Any) -> Tensor:
    size = ops.abs(ops.cast(computed(exponent_op, [x])[0], dtypes.float64))
    size = ops.where(ops.isfinite(size) & (size != 0), size, 0.5)
    nearest = ops.round(ops.log2(size))  # its floor would be wrong just below a power of two
    return nearest + (size >= 2.0**nearest)


@rule(mantissa_op)
def _mantissa(out: Spec, x: Any) -> Tensor:
    wide = ops.cast(computed(mantissa_op, [x])[0], dtypes.float64)
    return ops.ldexp(wide, -exponent_op(wide))


@rule(gcd_op)
def _gcd(out: Spec, *operands: Any) -> Tensor:
    def euclid(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        done = y == 0
        return ops.where(done, x, y), x % ops.where(done, 1, y)

    given = [broadcast(ops.cast(x, dtypes.int64), out.shape) for x in computed(gcd_op, operands)]
    return ops.abs(while_loop(lambda x, y: ops.any(y != 0), euclid, given)[0])


@rule(lcm_op)
def _lcm(out: Spec, *operands: Any) -> Tensor:
    x, y = (ops.cast(part, dtypes.int64) for part in computed(lcm_op, operands))
    return ops.abs(x // ops.maximum(gcd_op(x, y), 1) * y)


@rule(round_decimals_op)
def _round_decimals(out: Spec, x: Any, *, decimals: int) -> Tensor:
    (x,) = computed(round_decimals_op, [x], {"decimals": decimals})
    if x.dtype.is_inexact:
        return pir(round_native, x, decimals=decimals)
    return pir(round_native, ops.cast(x, dtypes.float64), decimals=decimals) if decimals < 0 else x


@rule(hypot_op)
def _hypot(out: Spec, *operands: Any) -> Tensor:
    x, y = computed(hypot_op, operands)
    return ops.sqrt(x * x + y * y)


def _rounding(op: Elementwise, native: Native[..., Any], out: Spec, x: Any, **attrs: Any) -> Tensor:
    (x,) = computed(op, [x], attrs)
    return pir(native, x, **attrs) if out.dtype.is_inexact else x


for _op, _native in (
    (floor_op, floor_native),
    (ceil_op, ceil_native),
    (round_op, round_native),
    (trunc_op, trunc_native),
):
    RULES[_op] = functools.partial(_rounding, _op, _native)
