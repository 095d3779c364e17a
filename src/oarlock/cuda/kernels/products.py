"""Matrix products and convolutions on cuBLAS, which adds 16-bit floats up in float32 itself."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import cupy

from oarlock.core.backend import Kernel
from oarlock.core.dtypes import bfloat16, dtype_of, widened
from oarlock.core.spec import Spec
from oarlock.cuda.device import tuned
from oarlock.ops.define.views import restride
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.math.arithmetic import add_op
from oarlock.ops.nn.convolution import conv_op, conv_transpose_op, conv_weight_grad_op
from oarlock.ops.nn.linear import linear_op
from oarlock.ops.nn.windows import Sliding

COLUMNS = 1 << 26  # elements of patches that are held at a time, unless one image has more


def _matmul(x: Any, y: Any) -> Any:
    if dtype_of(x.dtype) is bfloat16 and max(x.ndim, y.ndim) > 2:  # CuPy fails on such batches
        return cupy.matmul(x.astype("float32"), y.astype("float32")).astype(x.dtype)
    return cupy.matmul(x, y)


def _product(x: Any, y: Any, *, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    x, y = x.mT if transpose_x else x, y.mT if transpose_y else y
    if x.ndim > 2 == y.ndim:  # one large product in place of many
        rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
        return _matmul(rows, y).reshape(*x.shape[:-1], y.shape[1])
    return _matmul(x, y)


@tuned(matmul_op)
def matmul(x: Spec, y: Spec, **attrs: Any) -> Kernel:
    return functools.partial(_product, **attrs)


@tuned(linear_op)
def linear(x: Spec, weight: Spec, bias: Spec) -> Kernel:
    return lambda x, weight, bias: add_op.run([_product(x, weight), bias], {})


def _batches(count: int, each: int) -> Iterator[slice]:
    step = max(COLUMNS // each, 1)
    return (slice(start, start + step) for start in range(0, count, step))


def _patches(padded: Any, sliding: Sliding, window: Any, positions: Any) -> Any:
    """A view of [batch, channels, *window, *positions]."""
    spatial = padded.strides[2:]
    steps = [
        s * n for factors in (sliding.dilation, sliding.stride) for s, n in zip(spatial, factors)
    ]
    return restride(padded, (*padded.shape[:2], *window, *positions), (*padded.strides[:2], *steps))


def _columns(x: Any, sliding: Sliding, window: Any, positions: Any, groups: int) -> Any:
    """[batch, groups, a group's channels and taps, positions]."""
    padded = sliding.padded(x) if any(map(any, sliding.padding)) else x
    patches = _patches(padded, sliding, window, positions)
    return patches.reshape(len(x), groups, -1, math.prod(positions))


@tuned(conv_op)
def conv(x: Spec, weight: Spec, *bias: Spec, groups: int, **attrs: Any) -> Kernel | None:
    sliding, (outputs, _, *window) = Sliding(**attrs), weight.shape
    positions = sliding.positions(x.shape[2:], tuple(window))
    if not (x.size and weight.size):
        return None

    def run(x: Any, weight: Any, *bias: Any) -> Any:
        matrices = weight.reshape(groups, outputs // groups, -1)
        parts = [
            _matmul(matrices, _columns(x[batch], sliding, window, positions, groups))
            for batch in _batches(len(x), x.shape[1] * math.prod((*window, *positions)))
        ]
        result = cupy.concatenate(parts) if len(parts) > 1 else parts[0]
        result = result.reshape(len(x), outputs, *positions)
        return add_op.run([result, bias[0].reshape(-1, *[1] * len(window))], {}) if bias else result

    return run


@tuned(conv_weight_grad_op)
def conv_weight_grad(x: Spec, y: Spec, *, window: Any, groups: int, **attrs: Any) -> Kernel | None:
    sliding, positions, wide = Sliding(**attrs), y.shape[2:], widened(x.dtype).numpy
    if not (x.size and y.size):
        return None

    def run(x: Any, y: Any) -> Any:
        grads = y.reshape(len(y), groups, y.shape[1] // groups, -1)
        result: Any = 0
        for batch in _batches(len(x), x.shape[1] * math.prod((*window, *positions))):
            columns = _columns(x[batch], sliding, window, positions, groups)
            result = result + _matmul(grads[batch], columns.mT).astype(wide, copy=False).sum(0)
        return result.astype(x.dtype, copy=False).reshape(y.shape[1], -1, *window)

    return run


@tuned(conv_transpose_op)
def conv_transpose(y: Spec, weight: Spec, *, size: Any, groups: int, **attrs: Any) -> Kernel | None:
    sliding, positions, (_, inputs, *window) = Sliding(**attrs), y.shape[2:], weight.shape
    if not (y.size and weight.size):
        return None
    extent = [n + sum(pair) for n, pair in zip(size, sliding.padding)]

    def run(y: Any, weight: Any) -> Any:
        matrices = weight.reshape(groups, len(weight) // groups, -1).mT
        grouped = y.reshape(len(y), groups, y.shape[1] // groups, -1)
        padded = cupy.zeros((len(y), inputs * groups, *extent), widened(dtype_of(y.dtype)).numpy)
        for batch in _batches(len(y), inputs * groups * math.prod((*window, *positions))):
            columns = _matmul(matrices, grouped[batch])
            columns = columns.reshape(len(columns), -1, *window, *positions)
            for tap, part in sliding.taps(padded[batch], tuple(window), positions):
                part += columns[:, :, *tap]
        return sliding.inside(padded).astype(y.dtype, order="C")

    return run
