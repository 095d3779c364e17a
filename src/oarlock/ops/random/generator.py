"""Random numbers.

The generator's state is one int64 tensor. Each random op takes a key from it, and is a pure
function of that key, so a graph reads and advances the state like any other outside tensor.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.core import backend, dtypes
from oarlock.core.locks import new_lock
from oarlock.core.places import GPU, move, named
from oarlock.core.state import state
from oarlock.core.tensor import array_of, memory_of, wrap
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
    truncated,
)
from oarlock.ops.define.writes import write
from oarlock.ops.tensor.creation import dtype_or

# SplitMix64 (Steele, Lea and Flood, 2014): element i is a hash of `key + i * GOLDEN`.
GOLDEN = 0x9E3779B97F4A7C15
MIX = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
PRECISION = {"float64": 53, "float32": 24, "float16": 11, "bfloat16": 8}  # bits in a sample
DOMAINS = {  # NumPy's own errors use its names for the parameters, and give no values
    "poisson": "means from 0 to 9e18",
    "standard_gamma": "shape parameters of at least 0",
    "binomial": "counts of at least 0 and chances from 0 to 1",
    "geometric": "chances above 0 and up to 1",
}


def mix(bits: Any) -> Any:
    """On an array of uint64, or on such a value in a generated kernel."""
    for shift, factor in MIX:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def first_key(seed: int) -> Array:
    return mix(np.array([seed % 2**64], np.uint64)).view(np.int64).reshape(())


@dataclass(frozen=True)
class GeneratorState:
    """A point in the stream to return to. It can be pickled."""

    seed: int
    key: int

    def current_seed(self) -> int:
        return self.seed


class Generator:
    """The stream of keys. As in Paddle, `Generator()` is the one that all random ops use."""

    state: Tensor
    _lock = new_lock()
    _only: Generator | None = None

    def __new__(cls, device: PlaceLike = None) -> Generator:
        named(device)
        if Generator._only is None:
            Generator._only = super().__new__(cls)
            Generator._only.state = wrap(np.zeros((), np.int64))
            Generator._only.seed()
        return Generator._only

    def manual_seed(self, seed: int) -> Generator:
        self._seed = seed
        self.state._data = first_key(seed)
        return self

    def seed(self) -> int:
        """Restart from an unpredictable seed, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8)) >> 11)._seed

    def initial_seed(self) -> int:
        return self._seed

    def random(self) -> int:
        """Draw an unsigned integer of 64 bits."""
        return int(mix(array_of(self.next_key()).reshape(1).view(np.uint64))[0])

    def get_state(self) -> GeneratorState:
        return GeneratorState(self._seed, int(memory_of(self.state)))

    def set_state(self, state: GeneratorState) -> None:
        if not isinstance(state, GeneratorState):
            raise ArgumentTypeError(f"expected a state from get_state, got {type(state).__name__}.")
        self._seed, self.state._data = state.seed, np.array(state.key, np.int64)

    def next_key(self) -> Tensor:
        if state.mode.traces:
            key = self.state + 1
            write(self.state, key)
            return key
        with self._lock:
            self.state._data = array = (memory_of(self.state).reshape(1) + 1).reshape(())
        return wrap(move(array, state.place))


generator = Generator()
__all__ = ["Generator", "rand"]


@public(also=["manual_seed"])
def seed(seed: int) -> Generator:
    """Restart the random numbers, so that a run repeats.

    >>> _ = paddle.seed(7)
    >>> first = paddle.rand([3]).tolist()
    >>> _ = paddle.seed(7)
    >>> paddle.rand([3]).tolist() == first
    True
    """
    number = int(seed) if isinstance(seed, str) else truncated(seed)  # as from the environment
    return generator.manual_seed(int(as_int(number, "the seed")))


@public()
def get_rng_state(device: PlaceLike = None) -> list[GeneratorState]:
    """Return the state of each generator of the device, for `set_rng_state`."""
    return [Generator(device).get_state()]


@public()
def set_rng_state(state_list: Sequence[GeneratorState], device: PlaceLike = None) -> None:
    """Go back to the point that `get_rng_state` saved."""
    if len(state_list) != 1:
        raise ValueError(f"there is one generator, got {len(state_list)} states.")
    Generator(device).set_state(state_list[0])


@public()
def get_cuda_rng_state() -> list[GeneratorState]:
    """Return the state of each GPU's generator, which is the one that the CPU uses too."""
    return get_rng_state() * backend.gpus().count()


@public()
def set_cuda_rng_state(state_list: Sequence[GeneratorState]) -> None:
    """Restore what `get_cuda_rng_state` returned."""
    if len(state_list) != (count := backend.gpus().count()):
        raise ValueError(
            f"there are {count} GPUs, got {len(state_list)} states. Use set_rng_state."
        )
    if count:
        set_rng_state([state_list[GPU.index]])


class Uniform(Primitive):
    """Evenly spread over [0, 1)."""

    def infer(self, key: Spec, *, shape: Shape, dtype: DType) -> Spec:
        if dtype.label not in PRECISION:
            raise ArgumentTypeError(f"dtype must be one of {list(PRECISION)}, got {dtype.label}.")
        return Spec(shape, dtype)

    def kernel(self, key: Array, *, shape: tuple[int, ...], dtype: DType) -> Array:
        steps = np.arange(np.prod(shape, dtype=int), dtype=np.uint64) * np.uint64(GOLDEN)
        bits = mix(mix(key.reshape(1).view(np.uint64)) + steps)
        precision = PRECISION[dtype.label]
        return ((bits >> np.uint64(64 - precision)) * 2.0**-precision).reshape(shape)


class Sample(Primitive):
    """Draws by a method of NumPy's Generator, whose parameters are tensors that broadcast."""

    runs_on_host = True
    widens = True

    def infer(self, key: Spec, *parameters: Spec, method: str, shape: Shape, dtype: DType) -> Spec:
        return Spec(shape, dtype)

    def kernel(
        self, key: Array, *parameters: Array, method: str, shape: Shape, dtype: DType
    ) -> Any:
        draw = getattr(numpy_generator(key), method)
        if method == "standard_normal" and dtype is not dtypes.float64:
            return draw(size=shape, dtype=np.float32)
        try:
            return draw(*parameters, size=shape)
        except ValueError:
            if method not in DOMAINS:
                raise
            got = " and ".join(f"{x.min()} to {x.max()}" for x in parameters)
            raise ValueError(f"expected {DOMAINS[method]}, got {got}.") from None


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
    """Draw evenly from [0, 1).

    >>> paddle.rand([2, 3]).shape
    paddle.Size([2, 3])
    """
    return uniform_op(generator.next_key(), shape=as_shape(shape), dtype=dtype_or(dtype))
