"""Initializers that draw no random numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.define import DType, Shape, Tensor
from paddle.nn.initializer.base import Initializer


class ConstantInitializer(Initializer):
    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        if value is None:
            raise ValueError("Constant: the value cannot be None.")
        self._value, self._force_cpu = value, force_cpu

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        return ops.full(shape, self._value, dtype)


class Constant(ConstantInitializer):
    """One value everywhere.

    >>> weight = paddle.nn.Linear(1, 2, paddle.nn.initializer.Constant(0.5)).weight
    >>> weight.tolist()
    [[0.5, 0.5]]
    """

    def __init__(self, value: float = 0.0) -> None:
        super().__init__(value)


class NumpyArrayInitializer(Initializer):
    def __init__(self, value: Any) -> None:
        if not isinstance(value, np.ndarray | list | tuple | Tensor):
            raise TypeError(f"Assign: expected an array, a list or a Tensor, got {value!r}.")
        self._value = np.array(value) if isinstance(value, Tensor) else np.asarray(value)

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        return ops.to_tensor(self._value)


class Assign(NumpyArrayInitializer):
    """The elements of an array, list or tensor. The parameter takes their shape too.

    >>> weight = paddle.nn.Linear(1, 2, paddle.nn.initializer.Assign([[1.0, 2.0]])).weight
    >>> weight.tolist()
    [[1.0, 2.0]]
    """

    def __init__(self, value: Any, name: str | None = None) -> None:
        super().__init__(value)


class Dirac(Initializer):
    """A convolution that passes its input channels through, in each of `groups`."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        if not isinstance(groups, int) or groups < 1:
            raise ValueError(f"Dirac: groups must be a positive integer, got {groups}.")
        self._groups = groups

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        if len(shape) not in (3, 4, 5) or shape[0] % self._groups:
            raise ValueError(
                f"Dirac: expected 3 to 5 axes, the first a multiple of {self._groups} groups, "
                f"got shape {list(shape)}."
            )
        values = np.zeros(shape, np.float32)
        identity = np.eye(int(shape[0]) // self._groups, int(shape[1]))
        values[:, :, *[size // 2 for size in shape[2:]]] = np.tile(identity, (self._groups, 1))
        return ops.to_tensor(values)


class Bilinear(Initializer):
    """A transposed convolution that enlarges images by bilinear interpolation."""

    def __init__(self) -> None:
        super().__init__()

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        if len(shape) != 4 or shape[2] != shape[3]:
            raise ValueError(f"Bilinear: expected square 2-d filters, got shape {list(shape)}.")
        factor = math.ceil(shape[3] / 2)
        centre = (2 * factor - 1 - factor % 2) / (2 * factor)
        ramp = 1 - np.abs(np.arange(int(shape[3])) / factor - centre)
        return ops.to_tensor(np.broadcast_to(np.outer(ramp, ramp), fixed_shape(shape)).copy())
