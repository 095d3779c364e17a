"""Drawing whole numbers: counts, trials, ranges and permutations."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import broadcast_shapes
from oarlock.ops.define import (
    COMPARE,
    Array,
    DType,
    DTypeAttribute,
    DTypeLike,
    Int64,
    IntArray,
    Operand,
    PlaceAttribute,
    PlaceLike,
    Primitive,
    Shape,
    ShapeLike,
    Size,
    Spec,
    Tensor,
    as_int,
    as_shape,
    native,
    public,
    scalar,
    violated,
)
from oarlock.ops.define.arguments import as_operand
from oarlock.ops.random.generator import (
    PRECISION,
    Generator,
    numpy_generator,
    sample_op,
)
from oarlock.ops.random.sampling import (
    SHAPE_INPUTS,
    check_floating,
    draw,
    draw_unit,
    fill_with,
    key_of,
    zero_slope_op,
)
from oarlock.ops.tensor.creation import dtype_or


@public(method=True)
def geometric_(x: Tensor, probs: Operand, name: str | None = None) -> Tensor:
    """Fill with the number of trials up to the first success, whose chance is `probs`."""
    return fill_with(x, draw("geometric", x._shape, x.dtype, as_operand(probs)))


@public()
def poisson(x: Tensor, name: str | None = None) -> Tensor:
    """Draw from the Poisson distributions whose means are `x`. The gradient is zero."""
    return zero_slope_op(draw("poisson", x._shape, x.dtype, x), x)


@public()
def binomial(count: Tensor, prob: Tensor, name: str | None = None) -> Tensor:
    """Draw the number of successes in `count` trials of chance `prob`, as int64."""
    shape = broadcast_shapes(count._shape, prob._shape)
    return draw("binomial", shape, dtypes.int64, ops.cast(count, dtypes.int64), prob)


def _succeeds(unit: Array, chance: Array) -> Array:
    if not (valid := (chance >= 0) & (chance <= 1)).all():
        raise ProbabilityError(f"probabilities must be in [0, 1], got {chance[~valid].flat[0]}.")
    return unit < chance


class ProbabilityError(ValueError, IndexError):
    """Paddle raises IndexError here."""


succeeds_op = scalar("succeeds", COMPARE, _succeeds)


@public()
def bernoulli(x: Tensor, p: float | None = None, name: str | None = None) -> Tensor:
    """Draw 1 with the chances in `x`, or with chance `p` if it is given, and otherwise 0."""
    unit = draw_unit(x._shape, dtypes.inexact(x.dtype))
    return ops.cast(succeeds_op(unit, x if p is None else p), x.dtype)


@public(method=True)
def bernoulli_(x: Tensor, p: Operand = 0.5, name: str | None = None) -> Tensor:
    """Fill with 1 with chance `p`, else with 0. A `p` beyond [0, 1] acts as the nearer end."""
    return fill_with(x, draw_unit(x._shape, dtypes.inexact(x.dtype)) < p)


def _integer_range(dtype: DType) -> tuple[int, int]:
    """From where to where the dtype holds every integer."""
    if dtype.is_integer:
        limits = np.iinfo(dtype.numpy)
        return limits.min, min(limits.max, 2**63 - 2)
    if dtype is dtypes.bool:
        return 0, 1
    check_floating(dtype)
    return -(2 ** PRECISION[dtype.label]), 2 ** PRECISION[dtype.label]


def _draw_integers(low: Any, high: Any, shape: Shape, dtype: DType, seed: int = 0) -> Tensor:
    if violated(low >= high):
        raise ValueError(f"there is no integer in [{low}, {high}). The upper bound is left out.")
    least, most = _integer_range(dtype)
    if not dtype.is_inexact and (violated(low < least) or violated(high - 1 > most)):
        raise ValueError(f"[{low}, {high}) does not fit in {dtype.label}. Use a wider dtype.")
    bounds = [ops.full([], n, dtypes.int64) for n in (low, high)]
    return sample_op(key_of(seed), *bounds, method="integers", shape=shape, dtype=dtype)


def _is_int32(n: Size) -> bool:
    return type(n) is int and -(2**31) <= n < 2**31


def _integers(low: Any, high: Any, shape: Shape, dtype: DType) -> Tensor:
    low, high = (as_int(n, "each bound") for n in ((0, low) if high is None else (low, high)))
    if dtype in (dtypes.int32, dtypes.int64) and _is_int32(low) and _is_int32(high):
        return randint_native(low, high, shape, dtype)
    return _draw_integers(low, high, shape, dtype)


@public()
def randint(
    low: int = 0,
    high: int | None = None,
    shape: ShapeLike = [1],
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draw integers evenly from [low, high), or from [0, low) if there is no `high`.

    The result has that `shape`, and is int64 by default.

    >>> dice = paddle.randint(1, 7, [100])
    >>> 1 <= dice.min().item() <= dice.max().item() <= 6
    True
    """
    return _integers(low, high, as_shape(shape), dtype_or(dtype, dtypes.int64))


@public()
def randint_like(
    x: Tensor,
    low: int = 0,
    high: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`randint` in the shape and dtype of `x`."""
    dtype = dtype_or(dtype, x.dtype)
    drawn = _integers(low, high, x._shape, dtypes.int64 if dtype is dtypes.bool else dtype)
    return ops.cast(drawn, dtype)


@public(method=True, aliases={"from": "from_"})
def random_(
    x: Tensor, from_: int = 0, to: int | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Fill with integers from [from_, to), from [0, from_), or from all that the dtype holds."""
    if to is None and from_ == 0:
        to = _integer_range(x.dtype)[1] + 1
    return fill_with(x, _integers(from_, to, x._shape, x.dtype))


class Permutation(Primitive):
    def infer(self, key: Spec, *, size: Size, dtype: DType) -> Spec:
        if violated(size < 0) or violated(size - 1 > _integer_range(dtype)[1]):
            raise ValueError(f"n must be at least 0, and its range fit {dtype.label}, got {size}.")
        return Spec((size,), dtype)

    def kernel(self, key: Array, *, size: int, dtype: DType) -> Array:
        return numpy_generator(key).permutation(size)


permutation_op = Permutation()


@public()
def randperm(
    n: int,
    dtype: DTypeLike = "int64",
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Return the integers from 0 to ``n - 1`` in a random order."""
    return permutation_op(key_of(), size=as_int(n, "n"), dtype=dtype_or(dtype, dtypes.int64))


# Paddle's op types.


@native()
def bernoulli_native(x: Tensor) -> Tensor:
    return bernoulli(x)


@native(slots={"count": "count", "prob": "prob"}, results="out")
def binomial_native(count: Tensor, prob: Tensor) -> Tensor:
    return binomial(count, prob)


@native()
def poisson_native(x: Tensor) -> Tensor:
    return poisson(x)


@native(tensors=SHAPE_INPUTS)
def randint_native(
    low: int,
    high: int,
    shape: IntArray = (),
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
    *,
    seed: int = 0,
) -> Tensor:
    return _draw_integers(low, high, as_shape(shape), dtype_or(dtype, dtypes.int64), seed)


@native(slots={"x": "x"}, results="out", inplace=True)
def random_native(x: Tensor, from_: Int64, to: Int64) -> Tensor:
    drawn = _draw_integers(from_, to, x._shape, x.dtype)
    return zero_slope_op(drawn, x) if x.dtype.is_inexact else drawn


@native()
def randperm_native(
    n: int, dtype: DTypeAttribute = None, place: PlaceAttribute = None, *, seed: int = 0
) -> Tensor:
    return permutation_op(key_of(seed), size=n, dtype=dtype_or(dtype, dtypes.int64))
