"""Drawing from continuous distributions, and what all samplers share."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.state import scoped
from oarlock.ir.sizes import broadcast_shapes
from oarlock.ops.define import (
    FLOAT,
    REAL_FLOAT,
    ArgumentTypeError,
    DType,
    DTypeAttribute,
    DTypeLike,
    FloatScalar,
    Int32s,
    IntArray,
    Operand,
    PlaceAttribute,
    PlaceLike,
    Rule,
    Shape,
    ShapeLike,
    Tensor,
    as_int,
    as_shape,
    elementwise,
    native,
    public,
    scalar,
    spread,
    surely,
    violated,
)
from oarlock.ops.define.arguments import as_operand
from oarlock.ops.define.checks import require_op
from oarlock.ops.define.writes import apply_in_place
from oarlock.ops.math.clipping import as_number
from oarlock.ops.random.generator import (
    PRECISION,
    first_key,
    generator,
    sample_op,
    uniform_op,
)
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.creation import dtype_or, from_array


def _as_seed(seed: int) -> int:
    return int(as_int(seed, "the seed"))


def key_of(seed: int = 0) -> Tensor:
    """The generator's next key; a seed other than 0 gives the same key on every call."""
    return from_array(first_key(_as_seed(seed))) if seed else generator.next_key()


def fill_with(x: Tensor, values: Tensor) -> Tensor:
    return apply_in_place(lambda x: ops.cast(values, x.dtype), x)


def check_floating(dtype: DType) -> None:
    if dtype.label not in PRECISION:
        raise ArgumentTypeError(f"dtype must be one of {list(PRECISION)}, got {dtype.label}.")


def draw_unit(shape: Shape, dtype: DType, seed: int = 0) -> Tensor:
    """Even draws from [0, 1), in at least 32 bits."""
    check_floating(dtype)
    if seed:  # so that a saved model keeps it
        return uniform_native(shape, dtypes.widened(dtype), 0.0, 1.0, _as_seed(seed))
    return uniform_op(key_of(), shape=shape, dtype=dtypes.widened(dtype))


@elementwise(REAL_FLOAT)
def stretch_op(unit: Tensor, low: Tensor, high: Tensor, *, dtype: DType) -> Tensor:
    value = ops.cast(low * (1 - unit) + high * unit, dtype)
    return ops.where(value == ops.cast(high, dtype), ops.cast(low, dtype), value)  # by rounding


def _uniform(shape: Shape, dtype: DType, low: Any, high: Any, seed: int) -> Tensor:
    return stretch_op(draw_unit(shape, dtype, seed), as_number(low), as_number(high), dtype=dtype)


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
    """Draw evenly from [min, max). A `seed` other than 0 gives the same numbers on every call.

    >>> x = paddle.uniform([100], min=-2, max=2)
    >>> x.abs().max().item() <= 2
    True
    """
    return _uniform(as_shape(shape), dtype_or(dtype), min, max, seed)


@public(method=True, aliases={"from": "min", "to": "max"})
def uniform_(
    x: Tensor, min: float = 0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    """Fill with even draws from [min, max)."""
    return fill_with(x, _uniform(x._shape, x.dtype, min, max, seed))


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
    return uniform_op(key_of(), shape=input._shape, dtype=dtype_or(dtype, input.dtype))


def _standard_normal(shape: Shape, dtype: DType, seed: int = 0) -> Tensor:
    if dtype.is_complex:
        parts = _standard_normal((*shape, 2), dtypes.real_of(dtype), seed)
        return ops.as_complex(parts) * math.sqrt(0.5)
    check_floating(dtype)
    if seed:  # so that a saved model keeps it
        return gaussian_native(shape, 0.0, 1.0, _as_seed(seed), dtype)
    return sample_op(key_of(), method="standard_normal", shape=shape, dtype=dtype)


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
    """Draw from the normal distribution of mean 0 and variance 1.

    >>> paddle.randn([2, 3]).shape
    paddle.Size([2, 3])
    """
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
    mean, std = (as_operand(x[()] if isinstance(x, np.ndarray) else x) for x in (mean, std))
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
    return fill_with(x, gaussian(x._shape, mean, std, dtype=x.dtype))


@public()
def log_normal(
    mean: Operand = 1.0, std: Operand = 2.0, shape: ShapeLike | None = None, name: str | None = None
) -> Tensor:
    """Draw numbers whose logarithm is normal with that mean and standard deviation."""
    return ops.exp(normal(mean, std, shape))


@public(method=True)
def log_normal_(x: Tensor, mean: float = 1.0, std: float = 2.0, name: str | None = None) -> Tensor:
    """Fill with draws from `log_normal`."""
    return fill_with(x, ops.exp(gaussian(x._shape, mean, std, dtype=dtypes.widened(x.dtype))))


def _check_positive(what: str, value: Any) -> None:
    if not isinstance(value, Tensor) and not value > 0:
        raise ValueError(f"{what} must be above 0, got {value}.")


def _exponential(shape: Shape, dtype: DType, lam: float) -> Tensor:
    _check_positive("lam", lam)
    return ops.log1p(-draw_unit(shape, dtype)) / -lam


@public(method=True, aliases={"lambd": "lam"})
def exponential_(x: Tensor, lam: float = 1.0, name: str | None = None) -> Tensor:
    """Fill with draws from the exponential distribution of rate `lam`."""
    return fill_with(x, _exponential(x._shape, x.dtype, lam))


@public(method=True)
def cauchy_(x: Tensor, loc: Operand = 0, scale: Operand = 1, name: str | None = None) -> Tensor:
    """Fill with draws from a Cauchy distribution."""
    _check_positive("scale", scale)
    return fill_with(
        x, shift_op(ops.tan(math.pi * (draw_unit(x._shape, x.dtype) - 0.5)), loc, scale)
    )


def draw(method: str, shape: Shape, dtype: DType, *parameters: Any) -> Tensor:
    tensors = [x if isinstance(x, Tensor) else ops.full([], x, "float64") for x in parameters]
    return sample_op(key_of(), *tensors, method=method, shape=shape, dtype=dtype)


zero_slope_op = scalar("zero_slope", Rule(), lambda value, source: value)


@public()
def standard_gamma(x: Tensor, name: str | None = None) -> Tensor:
    """Draw from the gamma distributions of scale 1 whose shape parameters are `x`."""
    return draw("standard_gamma", x._shape, dtypes.inexact(x.dtype), x)


# Paddle's op types.

SHAPE_INPUTS = {"shape": ("ShapeTensor", "ShapeTensorList")}


@native(legacy="uniform_random", tensors=SHAPE_INPUTS)
def uniform_native(
    shape: IntArray = (),
    dtype: DTypeAttribute = None,
    min: FloatScalar = -1.0,
    max: FloatScalar = 1.0,
    seed: int = 0,
    place: PlaceAttribute = None,
    *,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
) -> Tensor:
    """The first `diag_num` elements that have `diag_step` others between them are `diag_val`."""
    shape = as_shape(shape)
    check_floating(dtype := dtype_or(dtype))
    unit = uniform_op(key_of(seed), shape=shape, dtype=dtypes.widened(dtype))
    values = stretch_op(unit, as_number(min), as_number(max), dtype=dtype)
    if diag_num <= 0:
        return values
    last, count = (diag_num - 1) * (diag_step + 1), math.prod(shape)
    if diag_step < 0 or violated(last >= count):
        raise ValueError(f"{diag_num} steps of {diag_step} do not fit in shape {list(shape)}.")
    places = with_shape(ops.arange(count), shape)
    return ops.where((places <= last) & (places % (diag_step + 1) == 0), diag_val, values)


@native()
def uniform_random_batch_size_like_native(
    input: Tensor,
    shape: Int32s,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
    dtype: DTypeAttribute = None,
) -> Tensor:
    sizes: list[Any] = list(shape)
    sizes[output_dim_idx] = input._shape[input_dim_idx]
    return uniform_native(
        sizes, dtype, min, max, seed, diag_num=diag_num, diag_step=diag_step, diag_val=diag_val
    )


@native(legacy="uniform_random_inplace", inplace=True)
def uniform_inplace_native(
    x: Tensor,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
) -> Tensor:
    """As in Paddle, this one sets no diagonal."""
    return zero_slope_op(uniform_native(x._shape, x.dtype, min, max, seed), x)


@native(legacy="gaussian_random", tensors=SHAPE_INPUTS)
def gaussian_native(
    shape: IntArray = (),
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    shape, dtype = as_shape(shape), dtype_or(dtype)
    if dtype.is_complex:  # both parts have that mean
        return gaussian(shape, complex(mean, mean), std, seed, dtype)
    check_floating(dtype)
    wide = dtypes.widened(dtype)
    noise = sample_op(key_of(seed), method="standard_normal", shape=shape, dtype=wide)
    return ops.cast(shift_op(noise, mean, std), dtype)


@native(slots={"x": "x"}, results="out", inplace=True)
def gaussian_inplace_native(
    x: Tensor, mean: float = 0.0, std: float = 1.0, seed: int = 0
) -> Tensor:
    return zero_slope_op(gaussian_native(x._shape, mean, std, seed, x.dtype), x)


@native()
def truncated_gaussian_random_native(
    shape: Int32s,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    a: float | None = None,
    b: float | None = None,
    dtype: DTypeAttribute = None,
    place: PlaceAttribute = None,
) -> Tensor:
    """Normal draws within [a, b]. Paddle 2 has no such bounds, and cuts at two deviations."""
    a, b = mean - 2 * std if a is None else a, mean + 2 * std if b is None else b
    if not (std > 0 and a <= b):
        raise ValueError(f"std must be above 0 and a at most b, got {std}, {a} and {b}.")
    check_floating(dtype := dtype_or(dtype))
    width = std * math.sqrt(2)
    low, high = (math.erf((bound - mean) / width) for bound in (a, b))
    unit = draw_unit(as_shape(shape), dtypes.float64, seed)
    return ops.cast(ops.clip(mean + width * ops.erfinv(low + (high - low) * unit), a, b), dtype)


@native("exponential_", slots={"lam": "lambda"}, inplace=True)
def exponential_native(x: Tensor, lam: float = 1.0) -> Tensor:
    return ops.cast(_exponential(x._shape, x.dtype, lam), x.dtype)


@native(slots={"x": "x"}, results="out")
def standard_gamma_native(x: Tensor) -> Tensor:
    return standard_gamma(x)


@native()
def dirichlet_native(alpha: Tensor) -> Tensor:
    """In logarithms, because the gamma draws of a small `alpha` all round to 0."""
    with scoped(grad_enabled=False):
        wide = ops.cast(alpha, dtypes.float64)
        wide = require_op(wide, wide > 0, message="each concentration must be above 0.")
        shrinkage = ops.log1p(-draw_unit(wide._shape, wide.dtype)) / wide
        logs = ops.log(standard_gamma(wide + 1)) + shrinkage
        return ops.cast(ops.exp(logs - ops.logsumexp(logs, -1, keepdim=True)), alpha.dtype)
