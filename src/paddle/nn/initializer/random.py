"""Initializers that draw random numbers."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.places import CPU
from oarlock.core.state import state
from oarlock.core.tensor import array_of, wrap
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.define import DType, Shape, Tensor, check_choice
from oarlock.ops.linalg.factors import qr
from oarlock.ops.random.sampling import gaussian
from oarlock.ops.shape.reshape import with_shape
from paddle.nn.initializer.base import LARGE, Initializer, calculate_gain, fans

BLOCK = 1 << 18


def _by_blocks(draw: Callable[[Shape], Tensor], shape: Shape, dtype: DType, seed: int) -> Tensor:
    if seed or state.mode.traces or state.place is not CPU or math.prod(shape) < LARGE:
        return draw(shape)  # a seed would give each block the same numbers
    from oarlock.cpu import memory

    memory.trim()
    whole = memory.permanent(fixed_shape(shape), dtype)
    for block in np.array_split(whole.reshape(-1), whole.size // BLOCK):
        block[...] = array_of(ops.cast(draw(block.shape), dtype))
    return wrap(whole)


class UniformInitializer(Initializer):
    def __init__(self, low: float = -1.0, high: float = 1.0, seed: int = 0) -> None:
        if not low <= high:
            raise ValueError(f"Uniform: low must not exceed high, got {low} and {high}.")
        self._low, self._high, self._seed = low, high, seed

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        if self._low == self._high:
            return ops.full(shape, self._low, dtype)
        options = dtypes.widened(dtype), self._low, self._high, self._seed
        return _by_blocks(lambda own: ops.uniform(own, *options), shape, dtype, self._seed)


class Uniform(UniformInitializer):
    """Evenly spread from `low` to `high`.

    >>> weight = paddle.nn.Linear(1, 2, paddle.nn.initializer.Uniform(0.0, 0.1)).weight
    >>> 0 <= weight.min().item() <= weight.max().item() <= 0.1
    True
    """

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        super().__init__(low, high)


class NormalInitializer(Initializer):
    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        self._mean, self._std_dev, self._seed = loc, scale, seed

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        options = self._mean, self._std_dev, self._seed, dtypes.widened(dtype)
        return _by_blocks(lambda own: gaussian(own, *options), shape, dtype, self._seed)


class Normal(NormalInitializer):
    """Normally distributed.

    >>> weight = paddle.nn.Linear(200, 200, paddle.nn.initializer.Normal(0.0, 0.1)).weight
    >>> round(weight.std().item(), 2)
    0.1
    """

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        super().__init__(mean, std)


class TruncatedNormalInitializer(Initializer):
    def __init__(
        self, loc: float = 0.0, scale: float = 1.0, seed: int = 0, a: float = -2.0, b: float = 2.0
    ) -> None:
        if not (a <= b and scale >= 0):
            raise ValueError(
                f"TruncatedNormal: expected a <= b and std >= 0, got {a}, {b} and {scale}."
            )
        self._mean, self._std_dev, self._seed, self._a, self._b = loc, scale, seed, a, b

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        spread = self._std_dev * math.sqrt(2)
        low, high = (math.erf((end - self._mean) / (spread or 1)) for end in (self._a, self._b))
        unit = UniformInitializer(low, high, self._seed)._values(shape, dtypes.float64)
        inside = ops.clip(unit, -1 + 2**-53, 1 - 2**-53)
        return ops.clip(ops.erfinv(inside) * spread + self._mean, self._a, self._b)


class TruncatedNormal(TruncatedNormalInitializer):
    """Normally distributed, but only between the values `a` and `b`.

    >>> weight = paddle.nn.Linear(1, 2, paddle.nn.initializer.TruncatedNormal(a=-1.0, b=1.0)).weight
    >>> weight.abs().max().item() <= 1
    True
    """

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        super().__init__(mean, std, 0, a, b)


def _centred(uniform: bool, std: float, seed: int) -> Initializer:
    limit = math.sqrt(3) * abs(std)
    return UniformInitializer(-limit, limit, seed) if uniform else NormalInitializer(0, std, seed)


class XavierInitializer(Initializer):
    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        fan_out: float | None = None,
        seed: int = 0,
        gain: float = 1.0,
    ) -> None:
        self._uniform, self._seed, self._gain = uniform, seed, gain
        self._fan_in, self._fan_out = fan_in, fan_out

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        pairs = zip((self._fan_in, self._fan_out), fans(shape))
        total = sum(own if given is None else given for given, own in pairs)
        std = self._gain * math.sqrt(2 / (total or 1))
        return _centred(self._uniform, std, self._seed)._values(shape, dtype)


class XavierNormal(XavierInitializer):
    """Normal, with variance ``2 * gain**2 / (fan_in + fan_out)``.

    Args:
        fan_in: The inputs of a unit. By default its shape tells.
        fan_out: The same for the outputs.

    >>> weight = paddle.nn.Linear(200, 200, paddle.nn.initializer.XavierNormal()).weight
    >>> round(weight.std().item(), 2)
    0.07
    """

    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(False, fan_in, fan_out, 0, gain)


class XavierUniform(XavierInitializer):
    """Uniform, with variance ``2 * gain**2 / (fan_in + fan_out)``."""

    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        super().__init__(True, fan_in, fan_out, 0, gain)


class MSRAInitializer(Initializer):
    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        seed: int = 0,
        negative_slope: float = 0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        check_choice("mode", mode, ("fan_in", "fan_out"))
        if mode == "fan_out" and fan_in is not None:
            raise ValueError('fan_in has no meaning with mode="fan_out". Leave it out.')
        self._uniform, self._fan_in, self._seed, self._mode = uniform, fan_in, seed, mode
        self._negative_slope, self._nonlinearity = negative_slope, nonlinearity

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        fan = fans(shape)[self._mode == "fan_out"] if self._fan_in is None else self._fan_in
        std = calculate_gain(self._nonlinearity, self._negative_slope) / math.sqrt(fan or 1)
        return _centred(self._uniform, std, self._seed)._values(shape, dtype)


class KaimingNormal(MSRAInitializer):
    """Normal, with variance ``calculate_gain(nonlinearity)**2 / fan``.

    Args:
        fan_in: The inputs of a unit. By default its shape tells.

    >>> weight = paddle.nn.Linear(200, 200, paddle.nn.initializer.KaimingNormal()).weight
    >>> round(weight.std().item(), 2)
    0.1
    """

    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        super().__init__(False, fan_in, 0, negative_slope, nonlinearity, mode)


class KaimingUniform(MSRAInitializer):
    """Uniform, with variance ``calculate_gain(nonlinearity)**2 / fan``."""

    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        super().__init__(True, fan_in, 0, negative_slope, nonlinearity, mode)


class Orthogonal(Initializer):
    """A random matrix with orthonormal rows or columns, times `gain`. Later axes count as one."""

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        if len(shape) < 2:
            raise ValueError(f"Orthogonal: expected at least 2 axes, got shape {list(shape)}.")
        rows, columns = shape[0], math.prod(shape[1:])
        q, r = qr(ops.randn([max(rows, columns), min(rows, columns)], dtypes.widened(dtype)))
        q = q * ops.sign(ops.diagonal(r)) * self._gain  # the signs make all rotations as likely
        return with_shape(ops.t(q) if rows < columns else q, shape)
