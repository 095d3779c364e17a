"""Drawing from distributions. `random.py` has the generator."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.state import scoped
from oarlock.ir.sizes import broadcast_shapes
from oarlock.ops.define import (
    COMPARE,
    FLOAT,
    REAL_FLOAT,
    ArgumentTypeError,
    Array,
    DType,
    DTypeAttribute,
    DTypeLike,
    FloatScalar,
    IntArray,
    IntLike,
    Operand,
    PlaceAttribute,
    PlaceLike,
    Primitive,
    Rule,
    Shape,
    ShapeLike,
    Size,
    Spec,
    Tensor,
    as_int,
    as_shape,
    check_choice,
    elementwise,
    native,
    public,
    scalar,
    spread,
    surely,
    violated,
)
from oarlock.ops.define.arguments import as_operand
from oarlock.ops.define.writes import apply_in_place
from oarlock.ops.math.clipping import as_number
from oarlock.ops.random.generator import (
    PRECISION,
    Generator,
    first_key,
    generator,
    mix,
    numpy_generator,
    sample_op,
    uniform_op,
)
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.creation import dtype_or, from_array


def _key(seed: int = 0) -> Tensor:
    """The generator's next key; a seed other than 0 gives the same key on every call."""
    return from_array(first_key(as_int(seed, "the seed"))) if seed else generator.next_key()


def _fill(x: Tensor, values: Tensor) -> Tensor:
    return apply_in_place(lambda x: ops.cast(values, x.dtype), x)


def _check_floating(dtype: DType) -> None:
    if dtype.label not in PRECISION:
        raise ArgumentTypeError(f"dtype must be one of {list(PRECISION)}, got {dtype.label}.")


def _unit(shape: Shape, dtype: DType, seed: int = 0) -> Tensor:
    """Even draws from [0, 1), in at least 32 bits."""
    _check_floating(dtype)
    return uniform_op(_key(seed), shape=shape, dtype=dtypes.widened(dtype))


@elementwise(REAL_FLOAT)
def stretch_op(unit: Tensor, low: Tensor, high: Tensor, *, dtype: DType) -> Tensor:
    value = ops.cast(low * (1 - unit) + high * unit, dtype)
    return ops.where(value == ops.cast(high, dtype), ops.cast(low, dtype), value)  # by rounding


def _uniform(shape: Shape, dtype: DType, low: Any, high: Any, seed: int) -> Tensor:
    return stretch_op(_unit(shape, dtype, seed), as_number(low), as_number(high), dtype=dtype)


@public()
def uniform(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    min: float = 0,
    max: float = 1.0,
    seed: int = 0,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draw evenly from [min, max). A `seed` other than 0 gives the same numbers on every call."""
    return _uniform(as_shape(shape), dtype_or(dtype), min, max, seed)


@public(method=True, aliases={"from": "min", "to": "max"})
def uniform_(
    x: Tensor, min: float = 0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    """Fill with even draws from [min, max)."""
    return _fill(x, _uniform(x._shape, x.dtype, min, max, seed))


@public()
def rand_like(
    input: Tensor,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draw evenly from [0, 1), in the shape and dtype of `input`."""
    return uniform_op(_key(), shape=input._shape, dtype=dtype_or(dtype, input.dtype))


def _standard_normal(shape: Shape, dtype: DType, seed: int = 0) -> Tensor:
    if dtype.is_complex:
        parts = _standard_normal((*shape, 2), dtypes.real_of(dtype), seed)
        return ops.as_complex(parts) * math.sqrt(0.5)
    _check_floating(dtype)
    return sample_op(_key(seed), method="standard_normal", shape=shape, dtype=dtype)


@elementwise(FLOAT)
def shift_op(noise: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    return mean + std * noise


def gaussian(
    shape: ShapeLike,
    mean: Operand = 0.0,
    std: Operand = 1.0,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw from a normal distribution. A `seed` other than 0 repeats the same numbers."""
    default = dtypes.default_dtype()
    dtype = dtype_or(dtype, dtypes.complex_of(default) if isinstance(mean, complex) else default)
    noise = _standard_normal(as_shape(shape), dtypes.widened(dtype), seed)
    return ops.cast(shift_op(noise, mean, std), dtype)


@public(route=spread(0))
def randn(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Draw from the normal distribution of mean 0 and variance 1."""
    return _standard_normal(as_shape(shape), dtype_or(dtype))


@public()
def standard_normal(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Draw from the normal distribution of mean 0 and variance 1."""
    return _standard_normal(as_shape(shape), dtype_or(dtype))


@public()
def randn_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """`randn` in the shape and dtype of `x`."""
    return _standard_normal(x._shape, dtype_or(dtype, x.dtype))


@public()
def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    shape: ShapeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Draw from normal distributions. Tensors for `mean` or `std` set the shape and dtype."""
    mean, std = as_operand(mean), as_operand(std)
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    if not tensors:
        if shape is None:
            raise ValueError("pass a shape, or a tensor for mean or std.")
        return gaussian(shape, mean, std)
    if len(tensors) == 2 and surely(math.prod(tensors[0]._shape) == math.prod(tensors[1]._shape)):
        tensors[1] = std = with_shape(tensors[1], tensors[0]._shape)  # Paddle pairs them in order
    shape = broadcast_shapes(*[x._shape for x in tensors])
    return gaussian(shape, mean, std, dtype=dtypes.inexact(tensors[0].dtype))


@public(method=True)
def normal_(x: Tensor, mean: Operand = 0.0, std: Operand = 1.0, name: str | None = None) -> Tensor:
    """Fill with draws from a normal distribution."""
    return _fill(x, gaussian(x._shape, mean, std, dtype=x.dtype))


@public()
def log_normal(
    mean: Operand = 1.0, std: Operand = 2.0, shape: ShapeLike | None = None, name: str | None = None
) -> Tensor:
    """Draw numbers whose logarithm is normal with that mean and standard deviation."""
    return ops.exp(normal(mean, std, shape))


@public(method=True)
def log_normal_(x: Tensor, mean: float = 1.0, std: float = 2.0, name: str | None = None) -> Tensor:
    """Fill with draws from `log_normal`."""
    return _fill(x, ops.exp(gaussian(x._shape, mean, std, dtype=dtypes.widened(x.dtype))))


def _check_positive(what: str, value: Any) -> None:
    if not isinstance(value, Tensor) and not value > 0:
        raise ValueError(f"{what} must be above 0, got {value}.")


@public(method=True, aliases={"lambd": "lam"})
def exponential_(x: Tensor, lam: float = 1.0, name: str | None = None) -> Tensor:
    """Fill with draws from the exponential distribution of rate `lam`."""
    _check_positive("lam", lam)
    return _fill(x, ops.log1p(-_unit(x._shape, x.dtype)) / -lam)


@public(method=True)
def cauchy_(x: Tensor, loc: Operand = 0, scale: Operand = 1, name: str | None = None) -> Tensor:
    """Fill with draws from a Cauchy distribution."""
    _check_positive("scale", scale)
    return _fill(x, shift_op(ops.tan(math.pi * (_unit(x._shape, x.dtype) - 0.5)), loc, scale))


def _draw(method: str, shape: Shape, dtype: DType, *parameters: Any) -> Tensor:
    tensors = [x if isinstance(x, Tensor) else ops.full([], x, "float64") for x in parameters]
    return sample_op(_key(), *tensors, method=method, shape=shape, dtype=dtype)


@public(method=True)
def geometric_(x: Tensor, probs: Operand, name: str | None = None) -> Tensor:
    """Fill with the number of trials up to the first success, whose chance is `probs`."""
    return _fill(x, _draw("geometric", x._shape, x.dtype, as_operand(probs)))


@public()
def poisson(x: Tensor, name: str | None = None) -> Tensor:
    """Draw from the Poisson distributions whose means are `x`. The gradient is zero."""
    return zero_slope_op(_draw("poisson", x._shape, x.dtype, x), x)


zero_slope_op = scalar("zero_slope", Rule(), lambda value, source: value)


@public()
def standard_gamma(x: Tensor, name: str | None = None) -> Tensor:
    """Draw from the gamma distributions of scale 1 whose shape parameters are `x`."""
    return _draw("standard_gamma", x._shape, dtypes.inexact(x.dtype), x)


@public()
def binomial(count: Tensor, prob: Tensor, name: str | None = None) -> Tensor:
    """Draw the number of successes in `count` trials of chance `prob`, as int64."""
    shape = broadcast_shapes(count._shape, prob._shape)
    return _draw("binomial", shape, dtypes.int64, ops.cast(count, dtypes.int64), prob)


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
    unit = _unit(x._shape, dtypes.inexact(x.dtype))
    return ops.cast(succeeds_op(unit, x if p is None else p), x.dtype)


@public(method=True)
def bernoulli_(x: Tensor, p: Operand = 0.5, name: str | None = None) -> Tensor:
    """Fill with 1 with chance `p`, else with 0. A `p` beyond [0, 1] acts as the nearer end."""
    return _fill(x, _unit(x._shape, dtypes.inexact(x.dtype)) < p)


def _integer_range(dtype: DType) -> tuple[int, int]:
    """From where to where the dtype holds every integer."""
    if dtype.is_integer:
        limits = np.iinfo(dtype.numpy)
        return limits.min, min(limits.max, 2**63 - 2)
    if dtype is dtypes.bool:
        return 0, 1
    _check_floating(dtype)
    return -(2 ** PRECISION[dtype.label]), 2 ** PRECISION[dtype.label]


def _integers(low: Any, high: Any, shape: Shape, dtype: DType) -> Tensor:
    low, high = (as_int(n, "each bound") for n in ((0, low) if high is None else (low, high)))
    if violated(low >= high):
        raise ValueError(f"there is no integer in [{low}, {high}). The upper bound is left out.")
    least, most = _integer_range(dtype)
    if not dtype.is_inexact and (violated(low < least) or violated(high - 1 > most)):
        raise ValueError(f"[{low}, {high}) does not fit in {dtype.label}. Use a wider dtype.")
    return _draw("integers", shape, dtype, *[ops.full([], n, dtypes.int64) for n in (low, high)])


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
    """Draw integers evenly from [low, high), or from [0, low) if there is no `high`."""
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
    return _fill(x, _integers(from_, to, x._shape, x.dtype))


class Permutation(Primitive):
    def infer(self, key: Spec, *, size: Size, dtype: DType) -> Spec:
        if violated(size < 0) or violated(size - 1 > _integer_range(dtype)[1]):
            raise ValueError(f"n must be at least 0, and its range fit {dtype.label}, got {size}.")
        return Spec((size,), dtype)

    def kernel(self, key: Array, *, size: int, dtype: DType) -> Array:
        return numpy_generator(key).permutation(size)


class Multinomial(Primitive):
    runs_on_host = True

    def infer(self, key: Spec, weights: Spec, *, count: Size, replacement: bool) -> Spec:
        if weights.ndim not in (1, 2) or violated(count < 1):
            raise ValueError(
                "expected a vector or matrix of weights and at least one sample, got shape "
                f"{list(weights.shape)} and num_samples={count}."
            )
        return Spec((*weights.shape[:-1], count), dtypes.int64)

    def kernel(self, key: Array, weights: Array, *, count: int, replacement: bool) -> Array:
        rows, rng = np.atleast_2d(weights).astype(np.float64), numpy_generator(key)
        if not (valid := (rows >= 0) & (rows < np.inf)).all():
            raise ValueError(f"weights must be finite and at least 0, got {rows[~valid][0]}.")
        needed, possible = 1 if replacement else count, np.count_nonzero(rows, 1)
        if (possible < needed).any():
            raise ValueError(
                f"each row needs {needed} weights above 0, but one has {possible.min()}. "
                "Draw fewer samples, or with replacement."
            )
        found = np.empty((len(rows), count), np.int64)
        for row, chosen in zip(rows, found):
            if replacement or count == 1:
                totals = (row / row.max()).cumsum()
                chosen[:] = (totals / totals[-1]).searchsorted(rng.random(count), "right")
            else:  # the largest of the log weights plus Gumbel noise
                scores = -np.log(row) - rng.gumbel(size=len(row))
                best = scores.argpartition(count - 1)[:count]
                chosen[:] = best[scores[best].argsort()]
        return found.reshape(*weights.shape[:-1], count)


permutation_op, multinomial_op = Permutation(), Multinomial()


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
    return permutation_op(_key(), size=as_int(n, "n"), dtype=dtype_or(dtype, dtypes.int64))


@public(method=True)
def multinomial(
    x: Tensor,
    num_samples: IntLike = 1,
    replacement: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Draw positions along the last axis, with chances in proportion to the weights `x`."""
    count = as_int(num_samples, "num_samples")
    return multinomial_op(_key(), x, count=count, replacement=bool(replacement))


def _unit_of_seed(seed: Array) -> Array:
    bits = mix(mix(seed.astype(np.uint64)) + np.uint64(1))
    return (bits >> np.uint64(11)) * 2.0**-53


unit_of_seed_op = scalar("unit_of_seed", Rule("i", result=lambda _: dtypes.float64), _unit_of_seed)


@public(method=True)
def top_p_sampling(
    x: Tensor,
    ps: Tensor,
    threshold: Tensor | None = None,
    topp_seed: Tensor | None = None,
    seed: int = -1,
    k: int = 0,
    mode: str = "truncated",
    return_top: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Draw from the likeliest entries of each row of probabilities, whose total reaches `ps`.

    Entries below `threshold` are left out. In "truncated" mode the last entry counts only up to
    `ps`. `topp_seed` has a seed for each row. Returns the probabilities and positions drawn, and
    with `return_top` also those of the `k` likeliest.
    """
    check_choice("mode", mode, ("truncated", "non-truncated"))
    if x.ndim != 2:
        raise ValueError(f"expected a row of probabilities for each draw, got {list(x._shape)}.")
    column = (x._shape[0], 1)
    with scoped(grad_enabled=False):
        order = ops.argsort(x, 1, descending=True)
        chances = ops.cast(ops.take_along_axis(x, order, 1), dtypes.float64)
        totals, limit = ops.cumsum(chances, 1), with_shape(ps, column)
        kept = totals - chances < limit
        if threshold is not None:
            kept = kept & (chances >= with_shape(threshold, column))
        mass = ops.max(ops.where(kept, totals, 0), 1, keepdim=True)
        if mode == "truncated":
            mass = ops.minimum(mass, limit)
        if topp_seed is not None:
            unit = unit_of_seed_op(with_shape(topp_seed, column))
        else:
            unit = _unit(column, dtypes.float64, max(seed + 1, 0))
        rank = ops.sum(totals < unit * mass, 1, keepdim=True)
        drawn = ops.take_along_axis(order, rank, 1)
        found = (ops.take_along_axis(x, drawn, 1), drawn)
        return (*found, *ops.topk(x, k)) if return_top else found


# Paddle's op types.


@native(
    legacy="uniform_random",
    tensors={"shape": ["ShapeTensor", "ShapeTensorList"]},
    fixed={"diag_num": 0},
    hints=("diag_step", "diag_val"),
)
def uniform_native(
    shape: IntArray = [],
    dtype: DTypeAttribute = None,
    min: FloatScalar = -1.0,
    max: FloatScalar = 1.0,
    seed: int = 0,
    place: PlaceAttribute = None,
) -> Tensor:
    return uniform(shape, dtype, min, max, seed)


@native(legacy="gaussian_random", tensors={"shape": ["ShapeTensor", "ShapeTensorList"]})
def gaussian_native(
    shape: IntArray = [],
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    return gaussian(shape, mean, std, seed, dtype)


@native(tensors={"shape": ["ShapeTensor", "ShapeTensorList"]}, hints="seed")
def randint_native(
    low: int,
    high: int,
    shape: IntArray = [],
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    return randint(low, high, shape, dtype)
