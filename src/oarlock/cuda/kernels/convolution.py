"""Convolutions: a product of patches on cuBLAS, or directly where a group has few channels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import cupy

from oarlock.codegen.language import Value, fma, loop, var, when
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import dtype_of, widened
from oarlock.core.spec import Spec
from oarlock.cuda.arguments import Strided, nested_loops, per_block, per_thread
from oarlock.cuda.device import tuned
from oarlock.cuda.launch import BLOCK, coordinates
from oarlock.cuda.teams import WHOLE_BLOCK
from oarlock.ops.define import Shape
from oarlock.ops.math.arithmetic import add_op
from oarlock.ops.math.reductions import sum_op
from oarlock.ops.nn.convolution import conv_op, conv_transpose_op, conv_weight_grad_op
from oarlock.ops.nn.windows import Sliding

COLUMNS = 1 << 26  # elements of patches that are held at a time, unless one image has more
FEW_CHANNELS = 4  # in a group, up to which its product would be too small for cuBLAS
OVER_IMAGES = {"axes": (0,), "keepdim": True}


class Geometry(NamedTuple):
    """Each field has a number for each spatial axis."""

    size: Shape
    window: Shape
    positions: Shape
    stride: Shape
    before: Shape
    dilation: Shape

    @classmethod
    def of(cls, size: Shape, window: Shape, positions: Shape | None, **attrs: Any) -> Geometry:
        sliding = Sliding(**attrs)
        positions = positions or sliding.positions(size, window)
        before = tuple(amount for amount, _ in sliding.padding)
        return cls(size, window, positions, sliding.stride, before, sliding.dilation)

    @property
    def is_pointwise(self) -> bool:
        is_dense = self.size == self.positions and not any(self.before)
        return is_dense and set(self.window) == set(self.stride) == {1}

    def source(self, at: Sequence[Value], tap: Sequence[Value]) -> Iterator[list[Value]]:
        """In a kernel: the point that this tap of that position reads, unless it is padding."""
        point = [n * s - b + t * d for n, t, s, b, d in zip(at, tap, *self[3:])]
        with when(_all([(n >= 0) & (n < size) for n, size in zip(point, self.size)])):
            yield point

    def readers(self, point: Sequence[Value]) -> Iterator[tuple[Any, list[Value]]]:
        """In a kernel: each tap and position that reads that point."""
        for tap in self.taps():
            scaled = [n + b - t * d for n, t, b, d in zip(point, tap, self.before, self.dilation)]
            axes = list(zip(scaled, self.stride, self.positions))
            with when(_all([(n >= 0) & (n % s == 0) & (n < count * s) for n, s, count in axes])):
                yield tap, [n // s for n, s, _ in axes]

    def taps(self) -> Iterator[tuple[Value, ...]]:
        return nested_loops([(0, k) for k in self.window])


def _all(conditions: Sequence[Value]) -> Value:
    return conditions[0] if len(conditions) == 1 else conditions[0] & _all(conditions[1:])


@per_thread
def gather_patches(
    thread: Value, x: Strided, geometry: Geometry, columns: Value, *, by_image: bool
) -> None:
    """[batch, channels, *window, *positions], or else with the batch before the positions."""
    rank, window, positions = len(geometry.size), geometry.window, geometry.positions
    if by_image:
        image, channel, *tap = coordinates(thread, [x.shape[1], *window, *positions])
    else:
        channel, *tap = coordinates(thread, [*window, x.shape[0], *positions])
        image = tap.pop(rank)
    value = var(0.0, x.wide)
    for point in geometry.source(tap[rank:], tap[:rank]):
        value.set(x.read(image, channel, *point))
    columns[thread] = value


@per_thread
def add_patches(thread: Value, columns: Strided, geometry: Geometry, result: Value) -> None:
    image, channel, *point = coordinates(thread, [columns.shape[1], *geometry.size])
    total = var(0.0, columns.wide)
    for tap, at in geometry.readers(point):
        total += columns.read(image, channel, *tap, *at)
    result[thread] = total


@per_thread
def direct(
    thread: Value, x: Strided, weight: Strided, bias: Any, geometry: Geometry, result: Value
) -> None:
    outputs, inputs = weight.shape[:2]
    image, output, *at = coordinates(thread, [outputs, *geometry.positions])
    first = output // (outputs * inputs // x.shape[1]) * inputs
    total = var(bias[0].read(output) if bias else 0.0, x.wide)
    for channel in loop(inputs):
        for tap in geometry.taps():
            for point in geometry.source(at, tap):
                factors = x.read(image, first + channel, *point), weight.read(output, channel, *tap)
                total.set(fma(*factors, total))
    result[thread] = total


@per_thread
def direct_transpose(
    thread: Value, y: Strided, weight: Strided, groups: Value, geometry: Geometry, result: Value
) -> None:
    outputs, inputs = weight.shape[0] // groups, weight.shape[1]
    image, group, channel, *point = coordinates(thread, [groups, inputs, *geometry.size])
    total = var(0.0, y.wide)
    for output in loop(group * outputs, (group + 1) * outputs):
        for tap, at in geometry.readers(point):
            total.set(fma(y.read(image, output, *at), weight.read(output, channel, *tap), total))
    result[thread] = total


@per_block
def direct_weight_grad(
    block: Value,
    thread: Value,
    x: Strided,
    y: Strided,
    groups: Value,
    geometry: Geometry,
    to: Value,
) -> None:
    """A block for each weight."""
    outputs, inputs = y.shape[1] // groups, x.shape[1] // groups
    output, channel, *tap = coordinates(block, [inputs, *geometry.window])
    channel, total = output // outputs * inputs + channel, var(0.0, x.wide)
    for position in loop(thread, y.shape[0] * math.prod(geometry.positions), BLOCK):
        image, *at = coordinates(position, geometry.positions)
        for point in geometry.source(at, tap):
            total.set(fma(x.read(image, channel, *point), y.read(image, output, *at), total))
    total = WHOLE_BLOCK.combined(thread, total)
    with when(thread == 0):
        to[block] = total


def _is_direct(channels: Any, groups: int) -> bool:
    return groups > 1 and channels <= FEW_CHANNELS * groups


def _batches(shape: Any, geometry: Geometry) -> list[slice]:
    count, channels = shape[:2]
    each = channels * math.prod((*geometry.window, *geometry.positions))
    step = count if geometry.is_pointwise else max(COLUMNS // each, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def _columns(x: Any, geometry: Geometry, groups: int, by_image: bool = True) -> Any:
    """[batch, groups, a group's channels and taps, positions], or all images as one."""
    if geometry.is_pointwise and by_image:
        return x.reshape(len(x), groups, x.shape[1] // groups, -1)
    depth, positions = x.shape[1] * math.prod(geometry.window), math.prod(geometry.positions)
    shape = (len(x), groups, depth // groups, positions)
    columns = cupy.empty(shape if by_image else (1, *shape[1:3], len(x) * positions), x.dtype)
    gather_patches(columns.size, Strided.of(x), geometry, columns, by_image=by_image)
    return columns


def _filled(shape: Shape, like: Any, kernel: Callable[..., None], *arguments: Any) -> Any:
    result = cupy.empty(shape, like.dtype)
    kernel(result.size, *arguments, result)
    return result


@tuned(conv_op)
def conv(x: Spec, weight: Spec, *bias: Spec, groups: int, **attrs: Any) -> Kernel | None:
    if not (x.size and weight.size):
        return None
    geometry, outputs = Geometry.of(x.shape[2:], weight.shape[2:], None, **attrs), weight.shape[0]
    shape = (x.shape[0], outputs, *geometry.positions)

    def directly(x: Any, weight: Any, *bias: Any) -> Any:
        given = Strided.of(x), Strided.of(weight), [*map(Strided.of, bias)]
        return _filled(shape, x, direct, *given, geometry)

    def by_patches(x: Any, weight: Any, *bias: Any) -> Any:
        matrices = weight.reshape(groups, outputs // groups, -1)
        batches = _batches(x.shape, geometry)
        parts = [cupy.matmul(matrices, _columns(x[batch], geometry, groups)) for batch in batches]
        result = (cupy.concatenate(parts) if len(parts) > 1 else parts[0]).reshape(shape)
        return (
            add_op.run([result, bias[0].reshape(-1, *[1] * (x.ndim - 2))], {}) if bias else result
        )

    return directly if _is_direct(x.shape[1], groups) else by_patches


@tuned(conv_transpose_op)
def conv_transpose(y: Spec, weight: Spec, *, size: Any, groups: int, **attrs: Any) -> Kernel | None:
    if not (y.size and weight.size):
        return None
    geometry = Geometry.of(size, weight.shape[2:], y.shape[2:], **attrs)
    shape = (y.shape[0], weight.shape[1] * groups, *size)

    def directly(y: Any, weight: Any) -> Any:
        given = Strided.of(y), Strided.of(weight), groups
        return _filled(shape, y, direct_transpose, *given, geometry)

    def by_patches(y: Any, weight: Any) -> Any:
        matrices = weight.reshape(groups, len(weight) // groups, -1).mT
        grouped = y.reshape(len(y), groups, y.shape[1] // groups, -1)
        if geometry.is_pointwise:
            return cupy.matmul(matrices, grouped).reshape(shape)
        result = cupy.empty(shape, y.dtype)
        for batch in _batches(shape, geometry):
            columns, part = cupy.matmul(matrices, grouped[batch]), result[batch]
            columns = columns.reshape(*part.shape[:2], *geometry.window, *geometry.positions)
            add_patches(part.size, Strided.of(columns), geometry, part)
        return result

    return directly if _is_direct(shape[1], groups) else by_patches


@tuned(conv_weight_grad_op)
def conv_weight_grad(x: Spec, y: Spec, *, window: Any, groups: int, **attrs: Any) -> Kernel | None:
    if not (x.size and y.size):
        return None
    geometry = Geometry.of(x.shape[2:], window, y.shape[2:], **attrs)
    shape, outputs = (y.shape[1], x.shape[1] // groups, *window), y.shape[1] // groups
    by_image = outputs <= math.prod(y.shape[2:])  # or their products would outgrow the patches

    def directly(x: Any, y: Any) -> Any:
        result = cupy.empty(shape, x.dtype)
        given = Strided.of(x), Strided.of(y), groups, geometry, result
        direct_weight_grad(result.size, BLOCK, *given)
        return result

    def of_batch(x: Any, y: Any) -> Any:
        grads = y if by_image else y.swapaxes(0, 1)
        grads = grads.reshape(len(y) if by_image else 1, groups, outputs, -1)
        products = cupy.matmul(grads, _columns(x, geometry, groups, by_image).mT)
        return products if len(products) == 1 else sum_op.run([products], OVER_IMAGES)

    def by_patches(x: Any, y: Any) -> Any:
        parts = (of_batch(x[batch], y[batch]) for batch in _batches(x.shape, geometry))
        total = next(parts)
        for part in parts:
            total = total.astype(widened(dtype_of(x.dtype)).numpy, copy=False) + part
        return total.astype(x.dtype, copy=False).reshape(shape)

    return directly if _is_direct(x.shape[1], groups) else by_patches
