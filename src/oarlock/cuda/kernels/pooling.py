"""Every kind of pooling in one launch: a thread for each window, in one to three dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np

from oarlock.codegen.functions import from_c_library
from oarlock.codegen.language import F32, I64, Value, divide_up, maximum, minimum, select, var, when
from oarlock.core.backend import Kernel
from oarlock.core.spec import Spec
from oarlock.cuda.arguments import Strided, nested_loops, per_thread
from oarlock.cuda.device import tuned
from oarlock.cuda.kernels.reductions import mean
from oarlock.cuda.launch import BLOCK, coordinates
from oarlock.cuda.teams import LONGEST
from oarlock.ops.define import Shape
from oarlock.ops.nn.adaptive_pooling import (
    adaptive_avg_pool_op,
    adaptive_max_pool_op,
    fractional_max_pool_op,
)
from oarlock.ops.nn.pooling import (
    avg_pool_grad_op,
    avg_pool_op,
    lp_pool_op,
    max_pool_grad_op,
    max_pool_indices_op,
    max_pool_op,
    max_pool_with_mask_op,
)
from oarlock.ops.nn.windows import Padding, Sliding

Bounds = tuple[Value, Value]

# Each kind of axis has a `size`, and gives the `bounds` of its `windows`.


class Slid(NamedTuple):
    size: Any
    windows: Any
    window: Any
    stride: Any
    before: Any
    counted: tuple[Any, Any]  # the padding that counts toward an average

    def bounds(self, at: Value) -> Bounds:
        return (start := at * self.stride - self.before), start + self.window

    def extent(self, at: Value) -> Value:
        start, stop = self.bounds(at)
        return minimum(stop, self.size + self.counted[1]) - maximum(start, -self.counted[0])

    def covering(self, place: Value) -> Bounds:
        """The windows that hold that place."""
        padded = place + self.before
        first = divide_up(maximum(padded - self.window + 1, 0), self.stride)
        return first, minimum(padded // self.stride + 1, self.windows)


class Even(NamedTuple):
    size: Any
    windows: Any

    def bounds(self, at: Value) -> Bounds:
        return at * self.size // self.windows, divide_up((at + 1) * self.size, self.windows)

    def extent(self, at: Value) -> Value:
        start, stop = self.bounds(at)
        return stop - start


class Fractional(NamedTuple):
    size: Any
    windows: Any
    length: Any
    u: Any  # a number, or the address of one

    def bounds(self, at: Value) -> Bounds:
        n, count, length, u = self
        u = u[0] if u.type.kind == "p" else u.to(F32)
        step = (n - length).to(F32) / maximum(count - (length > 0).to(I64), 1).to(F32)
        base = n // count
        limits = (base + 2).to(F32) / step - 1, (n + 1 - base).to(F32) / step - (count - 1).to(F32)
        u = select(length > 0, u, u * minimum(*limits))
        start, following = (
            ((i.to(F32) + u) * step).to(I64) - (u * step).to(I64) for i in (at, at + 1)
        )
        return start, select(length > 0, start + length, following)


def _window(thread: Value, x: Strided, axes: Sequence[Any]) -> tuple[Any, Any, Any]:
    """Its plane, its position there, and what of it lies inside."""
    batch, channel, *at = coordinates(thread, [x.shape[1], *[axis.windows for axis in axes]])
    bounds = [axis.bounds(n) for axis, n in zip(axes, at)]
    inside = [(maximum(a, 0), minimum(b, axis.size)) for axis, (a, b) in zip(axes, bounds)]
    return (batch, channel), at, inside


def _flat(point: Sequence[Value], sizes: Sequence[Value]) -> Any:
    place: Any = 0
    for n, size in zip(point, sizes):
        place = place * size + n
    return place


@per_thread
def max_pool(thread: Value, x: Strided, axes: Any, values: Any, places: Any) -> None:
    plane, _, inside = _window(thread, x, axes)
    best, found = var(-math.inf, x.wide), var(-1)
    for point in nested_loops(inside):
        value = x.read(*plane, *point)
        is_nan = value != value  # a sliding window takes its last, and the others their first
        is_nan = is_nan if type(axes[0]) is Slid else is_nan & (best == best)
        with when((value > best) | is_nan | (found < 0)):
            best.set(value)
            found.set(_flat(point, x.shape[2:]))
    for results, value in (values, best), (places, found):
        if results is not None:
            results[thread] = value


def _divisor(axes: Sequence[Any], at: Sequence[Value], given: Value | None) -> Any:
    return math.prod(axis.extent(n) for axis, n in zip(axes, at)) if given is None else given


@per_thread
def sum_pool(thread: Value, x: Strided, axes: Any, results: Value, divisor: Any, p: Any) -> None:
    """The mean, or with `p` that norm."""
    (plane, at, inside), total = _window(thread, x, axes), var(0.0, x.wide)
    for point in nested_loops(inside):
        value = x.read(*plane, *point)
        total += value if p is None else from_c_library("pow", value, p.to(x.wide))
    if p is None:
        results[thread] = total / _divisor(axes, at, divisor).to(x.wide)
    else:
        results[thread] = from_c_library("pow", total.read(), (1.0 / p).to(x.wide))


@per_thread
def unpool(
    thread: Value, grad: Strided, axes: Any, results: Value, winners: Any, divisor: Any
) -> None:
    """A thread for each element of the input, which adds what its windows send it."""
    sizes, total = [axis.size for axis in axes], var(0.0, grad.wide)
    batch, channel, *point = coordinates(thread, [grad.shape[1], *sizes])
    for at in nested_loops([axis.covering(n) for axis, n in zip(axes, point)]):
        if winners is None:
            total += grad.read(batch, channel, *at) / _divisor(axes, at, divisor).to(grad.wide)
            continue
        with when(winners.address(batch, channel, *at)[0] == _flat(point, sizes)):
            total += grad.read(batch, channel, *at)
    results[thread] = total


def _slid(
    size: Shape, window: Shape, stride: Shape, padding: Padding, counted: Padding | None = None
) -> list[Slid]:
    counts = Sliding(stride, padding, (1,) * len(window)).positions(size, window)
    befores = [before for before, _ in padding]
    return [*map(Slid, size, counts, window, stride, befores, counted or padding)]


def _results(x: Any, axes: Sequence[Any], dtype: Any) -> Any:
    return None if dtype is None else cupy.empty((*x.shape[:2], *[a.windows for a in axes]), dtype)


def _largest(x: Any, axes: Sequence[Any], with_values: bool, place_type: Any) -> Any:
    results = _results(x, axes, x.dtype if with_values else None), _results(x, axes, place_type)
    found = tuple([y for y in results if y is not None])
    max_pool(found[0].size, Strided.of(x), axes, *results)
    return found if len(found) > 1 else found[0]


def _summed(x: Any, axes: Sequence[Any], divisor: Any = None, p: Any = None) -> Any:
    result = _results(x, axes, x.dtype)
    sum_pool(result.size, Strided.of(x), axes, result, divisor, p)
    return result


def _spread(grad: Any, axes: Sequence[Slid], winners: Any = None, divisor: Any = None) -> Any:
    result = cupy.empty((*grad.shape[:2], *[axis.size for axis in axes]), grad.dtype)
    unpool(result.size, Strided.of(grad), axes, result, winners, divisor)
    return result


def _sliding_maximum(with_values: bool, place_type: Any) -> Any:
    def select_kernel(x: Spec, **attrs: Any) -> Kernel:
        axes = _slid(x.shape[2:], **attrs)
        return lambda x: _largest(x, axes, with_values, place_type)

    return select_kernel


tuned(max_pool_op)(_sliding_maximum(True, None))
tuned(max_pool_indices_op)(_sliding_maximum(False, np.int64))
tuned(max_pool_with_mask_op)(_sliding_maximum(True, np.int32))


@tuned(max_pool_grad_op)
def maximum_grad(grad: Spec, x: Spec, **attrs: Any) -> Kernel:
    axes = _slid(x.shape[2:], **attrs)
    return lambda grad, x: _spread(grad, axes, Strided.of(_largest(x, axes, False, np.int64)))


@tuned(adaptive_max_pool_op)
def adaptive_maximum(x: Spec, *, counts: Shape, return_mask: bool) -> Kernel | None:
    axes, place_type = [*map(Even, x.shape[2:], counts)], np.int32 if return_mask else None
    return (lambda x: _largest(x, axes, True, place_type)) if x.dtype.kind == "f" else None


@tuned(fractional_max_pool_op)
def fractional_maximum(
    x: Spec, *drawn: Spec, counts: Shape, lengths: Shape, u: float | None, return_mask: bool
) -> Kernel | None:
    def run(x: Any, u: Any = u) -> Any:
        axes = [Fractional(*axis, u) for axis in zip(x.shape[2:], counts, lengths)]
        return _largest(x, axes, True, np.int32 if return_mask else None)

    return run if x.dtype.kind == "f" else None


@tuned(avg_pool_op)
def average(x: Spec, *, divisor: float | None, **attrs: Any) -> Kernel:
    axes = _slid(x.shape[2:], **attrs)
    return lambda x: _summed(x, axes, divisor)


@tuned(avg_pool_grad_op)
def average_grad(grad: Spec, *, size: Shape, divisor: float | None, **attrs: Any) -> Kernel:
    axes = _slid(size, **attrs)
    return lambda grad: _spread(grad, axes, None, divisor)


@tuned(lp_pool_op)
def norm(x: Spec, *, p: float, **attrs: Any) -> Kernel:
    axes = _slid(x.shape[2:], **attrs)
    return lambda x: _summed(x, axes, p=float(p))


@tuned(adaptive_avg_pool_op)
def adaptive_average(x: Spec, *, counts: Shape, last: bool) -> Kernel | None:
    spatial = tuple(range(2 - last, x.ndim - last))
    if math.prod(counts) == 1:
        area = math.prod(x.shape[axis] for axis in spatial)
        return mean(x, axes=spatial, keepdim=True, whole=area <= BLOCK * LONGEST)
    axes = [Even(x.shape[axis], count) for axis, count in zip(spatial, counts)]
    if last:
        return lambda x: cupy.moveaxis(_summed(cupy.moveaxis(x, -1, 1), axes), 1, -1)
    return lambda x: _summed(x, axes)
