"""Rules for the ops that draw random numbers."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.dtypes import DType, float64, int64, widened
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.writing.writer import computed, pir, rule
from oarlock.ir.sizes import Shape, Size
from oarlock.ops.random.categorical import multinomial_native, multinomial_op, unit_of_seed_op
from oarlock.ops.random.discrete import (
    binomial_native,
    permutation_op,
    poisson_native,
    randperm_native,
    succeeds_op,
)
from oarlock.ops.random.generator import MIX, sample_op, uniform_op
from oarlock.ops.random.sampling import (
    gaussian_native,
    standard_gamma_native,
    uniform_native,
    zero_slope_op,
)
from oarlock.ops.shape.broadcast import broadcast


def _unit(shape: Shape, dtype: DType = float64) -> Tensor:
    out = Spec(shape, dtype)
    return pir(uniform_native, shape=shape, dtype=dtype, min=0.0, max=1.0, results=[out])


def _floats(x: Tensor) -> Tensor:
    return ops.cast(x, widened(x.dtype) if x.dtype.is_inexact else float64)


@rule(uniform_op)
def _uniform(out: Spec, *key: Tensor, shape: Shape, dtype: DType) -> Tensor:
    return _unit(shape, dtype)


def _integers(shape: Shape, low: Tensor, high: Tensor) -> Tensor:
    """For bounds that `randint` cannot hold. They may be 2**64 apart, so this works in halves."""
    span = 2 * ops.cast(high // 2 - low // 2, float64) + (high % 2 - low % 2)
    offset = ops.floor(_unit(shape) * span)
    half, last_bits = ops.floor(offset / 2), _unit(shape) * span * 2.0**-53
    steps = [ops.cast(step, int64) for step in (half, offset - half, last_bits)]
    return ops.minimum(sum(steps, low), high - 1)


@rule(sample_op)
def _sample(out: Spec, *parameters: Tensor, method: str, shape: Shape, dtype: DType) -> Any:
    match method, parameters:
        case "standard_normal", _:
            return pir(gaussian_native, shape=shape, mean=0.0, std=1.0, dtype=dtype, results=[out])
        case "poisson", [mean]:
            return pir(poisson_native, _floats(mean))
        case "standard_gamma", [alpha]:
            return pir(standard_gamma_native, _floats(alpha))
        case "binomial", _:
            given = [broadcast(ops.cast(x, float64), shape) for x in parameters]
            return pir(binomial_native, *given)
        case "geometric", [chance]:
            return ops.floor(ops.log1p(-_unit(shape)) / ops.log1p(-ops.cast(chance, float64))) + 1
        case "integers", [low, high]:
            return _integers(shape, low, high)
    return NotImplemented


@rule(permutation_op)
def _permutation(out: Spec, *key: Tensor, size: Size, dtype: DType) -> Tensor:
    if type(size) is int:
        return pir(randperm_native, n=size, dtype=int64)
    return ops.argsort(_unit((size,)))


@rule(multinomial_op)
def _multinomial(out: Spec, *given: Tensor, count: Size, replacement: bool) -> Tensor:
    weights = _floats(given[-1])
    return pir(
        multinomial_native, weights, num_samples=count, replacement=replacement, results=[out]
    )


@rule(succeeds_op)
def _succeeds(out: Spec, *operands: Any) -> Tensor:
    unit, chance = computed(succeeds_op, operands)
    return unit < chance


@rule(zero_slope_op)
def _zero_slope(out: Spec, value: Tensor, source: Tensor) -> Tensor:
    return value


def _shifted(bits: Tensor, count: int) -> Tensor:
    """As if the bits had no sign."""
    return (bits // 2**count) & ((1 << (64 - count)) - 1)


def _mixed(bits: Tensor) -> Tensor:
    for shift, factor in MIX:
        bits = (bits ^ _shifted(bits, shift)) * (factor - 2**64 * (factor >= 2**63))
    return bits


@rule(unit_of_seed_op)
def _unit_of_seed(out: Spec, seed: Tensor) -> Tensor:
    bits = _mixed(_mixed(ops.cast(seed, int64)) + 1)
    return ops.cast(_shifted(bits, 11), float64) * 2.0**-53
