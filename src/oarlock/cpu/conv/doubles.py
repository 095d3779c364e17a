"""Convolution in float64: the windows are laid out a few at a time, for one matrix product."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.conv.images import Geometry, as_planar, image_shape, logical, padded, pixels_view
from oarlock.cpu.gemm.epilogues import NO_EPILOGUE
from oarlock.cpu.gemm.matmul import NO_BIAS, gemm
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.selection import is_large

PATCHES = 1 << 19  # elements that are laid out at once


def suits(x: ArraySpec, weight: ArraySpec, groups: int) -> bool:
    is_plain = x.dtype is dtypes.float64 and x.ndim in (3, 4) and groups == 1
    return is_plain and is_large(x) and weight.size > 0


def conv(result: Any, geometry: Geometry) -> Kernel:
    shape = image_shape(result)

    def run(x: Array, weight: Array, bias: Array = NO_BIAS) -> Array:
        image = padded(pixels_view(x), shape[1:3], geometry)
        steps = [
            image.strides[1 + a] * n[a]
            for n in (geometry.stride, geometry.dilation)
            for a in (0, 1)
        ]
        sizes = *shape[:3], *geometry.window, x.shape[1]
        windows = np.lib.stride_tricks.as_strided(image, sizes, (image.strides[0], *steps, 8))
        matrix = row_major(as_planar(weight).transpose(2, 3, 1, 0)).reshape(-1, shape[3])
        out, rows = allocator(shape, dtypes.float64)(), max(PATCHES // math.prod(sizes[2:]), 1)
        samples = max(rows // shape[1], 1)
        for first in range(0, shape[0], samples):
            for top in range(0, shape[1], rows):
                part = slice(first, first + samples), slice(top, top + rows)
                c, a = out[part].reshape(-1, shape[3]), row_major(windows[part])
                gemm(dtypes.float64)(
                    c, a.reshape(len(c), -1), matrix, row_major(bias), 1, *NO_EPILOGUE
                )
        return logical(out, x.ndim)

    return run
