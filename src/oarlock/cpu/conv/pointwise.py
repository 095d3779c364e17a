"""A convolution by one tap, which is a matrix product of the pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.tensor import Array
from oarlock.cpu.conv import direct
from oarlock.cpu.conv.images import Geometry
from oarlock.cpu.gemm import packed
from oarlock.ir.sizes import same_shape

columns_for, prepare = packed.columns_for, packed.prepare
weight_gradient = direct.weight_gradient


def suits(groups: int, window: Sequence[int], stride: Sequence[int], padding: Any) -> bool:
    is_unpadded = all(same_shape(pair, (0, 0)) for pair in padding)
    return groups == 1 and is_unpadded and all(n == 1 for n in (*window, *stride))


def convolve(
    out: Array, x: Array, weights: Array, bias: Array, geometry: Geometry, epilogue_args: Any
) -> None:
    c, a = out.reshape(-1, out.shape[3]), x.reshape(-1, x.shape[3])
    packed.multiply(c, a, weights, bias, epilogue_args)
