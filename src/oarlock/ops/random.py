"""Random numbers.

The generator's state is one int64 tensor. Each random op takes a key from it, and is a pure
function of that key, so a graph reads and advances the state like any other outside tensor.
"""

from __future__ import annotations

import os
import threading
from typing import Any

import numpy as np

from oarlock.core import dtypes
from oarlock.core.state import state
from oarlock.core.tensor import wrap
from oarlock.ops.creation import dtype_or
from oarlock.ops.define import (
    ArgumentTypeError,
    Array,
    DType,
    DTypeLike,
    PlaceLike,
    Primitive,
    Shape,
    ShapeLike,
    Spec,
    Tensor,
    as_int,
    as_shape,
    public,
    spread,
)
from oarlock.ops.define.writes import write

# SplitMix64 (Steele, Lea and Flood, 2014): element i is a hash of `key + i * GOLDEN`.
GOLDEN = 0x9E3779B97F4A7C15
MIX = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
PRECISION = {"float64": 53, "float32": 24, "float16": 11, "bfloat16": 8}  # bits in a sample


def mix(bits: Array) -> Array:
    for shift, factor in MIX:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


class Generator:
    """A stream of keys."""

    def __init__(self, seed: int) -> None:
        self.state = wrap(np.zeros((), np.int64))
        self._lock = threading.Lock()
        self.manual_seed(seed)

    def manual_seed(self, seed: int) -> Generator:
        self._seed = seed
        self.state._data = mix(np.array([seed % 2**64], np.uint64)).view(np.int64).reshape(())
        return self

    def initial_seed(self) -> int:
        return self._seed

    def next_key(self) -> Tensor:
        if state.tracer is not None:
            key = self.state + 1
            write(self.state, key)
            return key
        with self._lock:
            self.state._data = key = (self.state._data.reshape(1) + 1).reshape(())
        return wrap(key)


generator = Generator(int.from_bytes(os.urandom(8)))


@public(also=["manual_seed"])
def seed(seed: int) -> Generator:
    """Restart the random numbers, so that a run repeats."""
    return generator.manual_seed(as_int(seed, "the seed"))


class Uniform(Primitive):
    """Evenly spread over [0, 1)."""

    def infer(self, key: Spec, *, shape: Shape, dtype: DType) -> Spec:
        if dtype.label not in PRECISION:
            raise ArgumentTypeError(f"dtype must be one of {list(PRECISION)}, got {dtype.label}.")
        return Spec(shape, dtype)

    def kernel(self, key: Array, *, shape: Shape, dtype: DType) -> Array:
        steps = np.arange(np.prod(shape, dtype=int), dtype=np.uint64) * np.uint64(GOLDEN)
        bits = mix(mix(key.reshape(1).view(np.uint64)) + steps)
        precision = PRECISION[dtype.label]
        return ((bits >> np.uint64(64 - precision)) * 2.0**-precision).reshape(shape)


class Sample(Primitive):
    """Draws by a method of NumPy's Generator, whose parameters are tensors that broadcast."""

    widens = True

    def infer(self, key: Spec, *parameters: Spec, method: str, shape: Shape, dtype: DType) -> Spec:
        return Spec(shape, dtype)

    def kernel(
        self, key: Array, *parameters: Array, method: str, shape: Shape, dtype: DType
    ) -> Any:
        draw = getattr(numpy_generator(key), method)
        if method == "standard_normal" and dtype is not dtypes.float64:
            return draw(size=shape, dtype=np.float32)
        return draw(*parameters, size=shape)


def numpy_generator(key: Array) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(int(key) % 2**64))


uniform_op, sample_op = Uniform(), Sample()


@public(route=spread(0))
def rand(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Draw evenly from [0, 1)."""
    return uniform_op(generator.next_key(), shape=as_shape(shape), dtype=dtype_or(dtype))
