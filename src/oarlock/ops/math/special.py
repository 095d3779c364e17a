"""Special functions. SciPy computes them."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import beside, module_of, scipy_of
from oarlock.ops.define import (
    REAL_FLOAT,
    Array,
    Float64,
    Operand,
    Tensor,
    as_int,
    elementwise,
    native,
    public,
    scalar,
    unary,
)
from oarlock.ops.define.arguments import IntLike
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.math.arithmetic import sign_op
from oarlock.ops.math.clipping import clip_op
from oarlock.ops.math.exponential import exp_op


def _scipy(name: str) -> Callable[..., Array]:
    def kernel(*arrays: Array) -> Array:
        return getattr(scipy_of(arrays[-1], "special"), name)(*arrays)

    return kernel


def _polygamma(x: Array, *, n: int) -> Array:
    found = _scipy("polygamma")(beside(np.array(n), x), x) if n else _scipy("digamma")(x)
    return module_of(x).asarray(found, x.dtype)


erfinv_op = scalar(
    "erfinv",
    REAL_FLOAT,
    _scipy("erfinv"),
    lambda grad, out, x: grad * (math.sqrt(math.pi) / 2) * exp_op(out * out),
)
lgamma_op = scalar(
    "lgamma", REAL_FLOAT, _scipy("gammaln"), lambda grad, out, x: grad * polygamma_op(x, n=0)
)
polygamma_op: Elementwise = scalar(
    "polygamma", REAL_FLOAT, _polygamma, lambda grad, out, x, n: grad * polygamma_op(x, n=n + 1)
)


@public(method=True, inplace=True)
def erfinv(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of the error function."""
    return erfinv_op(x)


@public(method=True, inplace=True, also=["gammaln"])
def lgamma(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithm of the gamma function's magnitude."""
    return lgamma_op(x)


@public(method=True, inplace=True)
def digamma(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the derivative of `lgamma`."""
    return polygamma_op(x, n=0)


@public(method=True, inplace=True)
def polygamma(x: Tensor, n: IntLike, name: str | None = None) -> Tensor:
    """Return derivative number `n` of `digamma`."""
    if (n := as_int(n, "n")) < 0:
        raise ValueError(f"n cannot be negative, got {n}.")
    return polygamma_op(x, n=n)


@elementwise(REAL_FLOAT)
def multigammaln_op(x: Tensor, *, p: int) -> Tensor:
    constant = p * (p - 1) / 4 * math.log(math.pi)
    return sum((lgamma_op(x - j / 2) for j in range(1, p)), lgamma_op(x) + constant)


@public(method=True, inplace=True)
def multigammaln(x: Tensor, p: IntLike, name: str | None = None) -> Tensor:
    """Return the logarithm of the multivariate gamma function of dimension `p`."""
    if (p := as_int(p, "p")) < 1:
        raise ValueError(f"p must be at least 1, got {p}.")
    return multigammaln_op(x, p=p)


def _incomplete_gamma(name: str, sign: int) -> Elementwise:
    def kernel(x: Array, y: Array) -> Array:
        if (x < 0).any() or (y < 0).any():
            raise ValueError(f"x and y cannot be negative, got {min(x.min(), y.min())}.")
        return _scipy(name)(x, y)

    def vjp(grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        x, y = ops.cast(x, dtypes.float64), ops.cast(y, dtypes.float64)
        # The slope in x has no closed form. This five-point difference is good to about 1e-11.
        h = 2e-3 * ops.minimum(x, ops.sqrt(x))
        rise = 8 * (op(x + h, y) - op(x - h, y)) - (op(x + 2 * h, y) - op(x - 2 * h, y))
        power = (x - 1) * ops.log(ops.where((x == 1) & (y == 0), 1, y))
        return grad * rise / (12 * h), grad * sign * exp_op(power - y - lgamma_op(x))

    op = scalar(name, REAL_FLOAT, kernel, vjp)
    return op


gammainc_op, gammaincc_op = _incomplete_gamma("gammainc", 1), _incomplete_gamma("gammaincc", -1)


@public(method=True, inplace=True)
def gammainc(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the regularised lower incomplete gamma function of order `x`, up to `y`."""
    return gammainc_op(x, y)


@public(method=True, inplace=True)
def gammaincc(
    x: Operand, y: Operand, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return ``1 - gammainc(x, y)``, accurately also where that is tiny."""
    return gammaincc_op(x, y)


def _over(i1: Tensor, x: Tensor) -> Tensor:
    """``i1 / x``, which tends to a half at 0."""
    return ops.where(x == 0, 0.5, i1 / ops.where(x == 0, 1, x))


i0_op = scalar("i0", REAL_FLOAT, _scipy("i0"), lambda grad, out, x: grad * i1_op(x))
i1_op: Elementwise = scalar(
    "i1", REAL_FLOAT, _scipy("i1"), lambda grad, out, x: grad * (i0_op(x) - _over(out, x))
)
i0e_op = scalar(
    "i0e", REAL_FLOAT, _scipy("i0e"), lambda grad, out, x: grad * (i1e_op(x) - sign_op(x) * out)
)
i1e_op: Elementwise = scalar(
    "i1e",
    REAL_FLOAT,
    _scipy("i1e"),
    lambda grad, out, x: grad * (i0e_op(x) - sign_op(x) * out - _over(out, x)),
)


@public(method=True, inplace=True)
def i0(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind and order 0."""
    return i0_op(x)


@public(method=True)
def i1(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind and order 1."""
    return i1_op(x)


@public(method=True)
def i0e(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``exp(-abs(x)) * i0(x)`` without overflow."""
    return i0e_op(x)


@public(method=True)
def i1e(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return ``exp(-abs(x)) * i1(x)`` without overflow."""
    return i1e_op(x)


@elementwise(REAL_FLOAT)
def logit_op(x: Tensor) -> Tensor:
    return ops.log(x / (1 - x))


logit_op.gradient(lambda grad, out, x: grad / (x * (1 - x)))


@elementwise(REAL_FLOAT)
def clipped_logit_op(x: Tensor, eps: Tensor) -> Tensor:
    return logit_op(clip_op(x, eps, 1 - eps))


@public(method=True, inplace=True)
def logit(
    x: Tensor, eps: float | None = None, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the inverse of `sigmoid`, after clipping to [eps, 1 - eps] if `eps` is given."""
    return clipped_logit_op(x, eps) if eps else logit_op(x)


erf_op = scalar(
    "erf",
    REAL_FLOAT,
    _scipy("erf"),
    lambda grad, out, x: grad * (2 / math.sqrt(math.pi)) * exp_op(-x * x),
)


@public(method=True, inplace=True)
def erf(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return the error function.

    The result has the shape of `x`.

    >>> print(paddle.erf(paddle.to_tensor([-2.0, 0.5, 3.0])).numpy().round(2))
    [-1.    0.52  1.  ]
    """
    return erf_op(x)


# Paddle's op types.


digamma_native = unary("digamma", digamma, inplace=True)
erf_native = unary("erf", erf, inplace=True, stands_for=erf_op)
erfinv_native = unary("erfinv", erfinv, inplace=True, amp="wide", stands_for=erfinv_op)
lgamma_native = unary("lgamma", lgamma, inplace=True, stands_for=lgamma_op)
gammaln_native = unary("gammaln", lgamma, slots={"x": "x"}, results="out", inplace=True)
i0_native = unary("i0", i0, slots={"x": "x"}, results="out", inplace=True, stands_for=i0_op)
i0e_native = unary("i0e", i0e, slots={"x": "x"}, results="out", stands_for=i0e_op)
i1_native = unary("i1", i1, slots={"x": "x"}, results="out", stands_for=i1_op)
i1e_native = unary("i1e", i1e, slots={"x": "x"}, results="out", stands_for=i1e_op)


@native(inplace=True)
def logit_native(x: Tensor, eps: Float64 = 1e-06) -> Tensor:
    return logit(x, eps)


@native(slots={"x": "x"}, results="out", inplace=True)
def polygamma_native(x: Tensor, n: int) -> Tensor:
    return polygamma(x, n)


@native(slots={"x": "x", "y": "y"}, results="out", inplace=True)
def gammaincc_native(x: Tensor, y: Tensor) -> Tensor:
    return gammaincc(x, y)
