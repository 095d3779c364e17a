"""Choosing a method for each convolution.

A method is a module with `prepare`, `convolve` and `weight_gradient`. It gets weights as
[groups, outputs, inputs, height, width].
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.compiler.passes.packing import packed_conv_op, unpacked
from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.derived import derived
from oarlock.core.spec import ArraySpec
from oarlock.core.tensor import Array
from oarlock.cpu.conv import (
    depthwise,
    direct,
    doubles,
    fused_winograd,
    narrow_groups,
    pointwise,
    shallow,
    spectral,
    volumes,
    winograd,
)
from oarlock.cpu.conv.images import (
    Geometry,
    as_planar,
    floats,
    image_shape,
    is_modest,
    pixels,
    pixels_view,
    suits,
)
from oarlock.cpu.gemm.epilogues import NO_EPILOGUE, run_epilogue, with_epilogue
from oarlock.cpu.gemm.matmul import NO_BIAS
from oarlock.cpu.kernels.copying import copy_into, row_major
from oarlock.cpu.memory import allocator
from oarlock.cpu.selection import tuned
from oarlock.cpu.widening import as_float32, in_float32
from oarlock.ir.sizes import fixed_shape
from oarlock.ops.nn.convolution import conv_op, conv_transpose_op, conv_weight_grad_op

EXACT = (direct, pointwise, shallow)  # whose weights are panels
MAX_TRANSFORMED = 1 << 20  # of a served weight whose Winograd form, four times as large, is kept
FEW_CHANNELS = 4  # a photo is read in its own layout, which is quicker than changing that


def _method(
    shape: Sequence[int], inputs: int, groups: int, geometry: Geometry, exact: bool = False
) -> Any:
    if groups == inputs > 1 and shape[3] <= depthwise.MAX_MULTIPLIER * inputs:
        return depthwise
    if not exact and winograd.pays(shape, inputs, groups, geometry):
        return fused_winograd if fused_winograd.suits(inputs, shape[3]) else winograd
    if not exact and spectral.pays(shape, inputs, groups, geometry):
        return spectral
    return _exact_method(math.prod(geometry.window) * inputs // groups, shape[3] // groups)


def _exact_method(depth: int, outputs: int) -> Any:
    return shallow if shallow.suits(depth, outputs) else direct


def _method_of_weight(shape: Sequence[int], groups: int, stride: Any, padding: Any) -> Any:
    """The exact one, which does not depend on the image."""
    if groups > 1 == shape[1] and shape[0] <= depthwise.MAX_MULTIPLIER * groups:
        return depthwise
    if pointwise.suits(groups, shape[2:], stride, padding):
        return pointwise
    return _exact_method(math.prod(shape[1:]), shape[0] // groups)


def packed(weight: Array, groups: int = 1, **attrs: Any) -> Array | None:
    """See `Device.packed`."""
    if weight.ndim == 2:
        return pointwise.prepare(weight[None, :, :, None, None], least=0.0)
    method = _method_of_weight(weight.shape, groups, attrs["stride"], attrs["padding"])
    return None if method is depthwise else method.prepare(_grouped(weight, groups))


def _methods(*problem: Any) -> Callable[[Array], Any]:
    """The method for given weights. Whole numbers count or mask, so they must not be rounded."""
    usual, exact = _method(*problem), _method(*problem, exact=True)  # type: ignore[misc]
    return lambda weights: exact if usual is not exact and _is_whole(weights) else usual


def _is_whole(weights: Array) -> bool:
    if not float(weights.flat[0]).is_integer():
        return False
    return derived(weights, _is_whole, lambda: np.array_equal(weights, np.rint(weights)))


def _grouped(weight: Array, groups: int) -> Array:
    weight = as_planar(weight)
    return weight.reshape(groups, len(weight) // groups, *weight.shape[1:])


@tuned(conv_op, packed_conv_op, epilogue=True)
def conv(
    x: ArraySpec,
    weight: ArraySpec,
    *bias: ArraySpec,
    groups: int,
    shape: Any = None,
    epilogue: Epilogue | None = None,
    **sliding: Any,
) -> Kernel | None:
    """With the weight's `shape`, it is given as panels."""
    if x.dtype.is_half:  # the weight is widened as it is packed, so no other copy is kept
        select = functools.partial(conv, groups=groups, **sliding)
        specs = x, weight, *bias
        return in_float32(select, specs, conv_op.infer(*specs, groups=groups, **sliding), kept=[1])
    if epilogue is None and volumes.suits(x, weight, *bias):
        return volumes.conv(x, weight, groups, sliding)
    if doubles.suits(x, weight, groups) and max(map(max, sliding["padding"])) < x.size:
        result = fixed_shape(conv_op.infer(x, weight, groups=groups, **sliding).shape)
        return doubles.conv(result, Geometry.of(weight.shape[2:], **sliding))
    if not (suits(x, *bias) and weight.size and is_modest(**sliding)):
        return None
    columns, weight = shape and weight.shape[4], ArraySpec(shape or weight.shape, weight.dtype)
    geometry = Geometry.of(weight.shape[2:], **sliding)
    result = fixed_shape(conv_op.infer(x, weight, groups=groups, **sliding).shape)
    shape = image_shape(result)
    method_for = _methods(shape, x.shape[1], groups, geometry)
    if pointwise.suits(groups, weight.shape[2:], sliding["stride"], sliding["padding"]):
        method_for = lambda weights: pointwise  # noqa: E731

    new, is_photo = allocator(shape, x.dtype), x.shape[1] <= FEW_CHANNELS
    ready = [m for m in EXACT if columns == m.columns_for(shape[3] // groups)]  # for these panels

    is_large = columns and weight.size > MAX_TRANSFORMED

    def prepare(method: Any, weights: Array) -> Array:
        whole = unpacked(weights, weight.shape) if columns else as_float32(weights)
        return method.prepare(_grouped(whole, groups))

    def compute(epilogue_args: Any, array: Array, weights: Array, shift: Array = NO_BIAS) -> Array:
        if (method := method_for(weights)) is winograd and is_large:
            weights = winograd.from_panels(weights, shape[3])
        elif method not in ready:
            weights = derived(weights, (method, groups), lambda: prepare(method, weights))
        image = pixels_view(array)
        if not (method is shallow and (is_photo or narrow_groups.suits(image, groups, geometry))):
            image = pixels(array)
        method.convolve(out := new(), image, weights, row_major(shift), geometry, epilogue_args)
        return out

    return with_epilogue(compute, epilogue, result, image=True)


def _phases(size: int, window: int, stride: int, padding: int, dilation: int) -> list[Any]:
    """A transposed convolution is a plain one for each remainder of the position by the stride.

    For each: its positions, the taps that reach them (last first), and that convolution's
    window, stride, padding and dilation.
    """
    phases, common = [], math.gcd(stride, dilation)
    for phase in range(min(stride, size)):
        taps = [tap for tap in range(window) if (phase + padding - tap * dilation) % stride == 0]
        last = taps[-1] if taps else 0
        before = (last * dilation - phase - padding) // stride
        plain = len(taps), 1, before, dilation // common
        phases.append((range(phase, size, stride), slice(last, None, -(stride // common)), plain))
    return phases


def _tiled(y: ArraySpec, shape: Sequence[int], groups: int, geometry: Geometry) -> Any:
    """If windows tile the result, each of their rows is a pointwise convolution."""
    (down, across), (batch, height, width, inputs) = geometry.window, image_shape(y.shape)
    plain = (groups, *geometry[1:]) == (1, geometry.window, (0, 0), (1, 1))
    fills = tuple(shape[1:3]) == (height * down, width * across)
    if not (plain and fills and down * across > 1 and shallow.suits(inputs, across * shape[3])):
        return None
    one_tap = Geometry((1, 1), (1, 1), (0, 0), (1, 1))

    def prepare(weights: Array) -> Array:
        rows = as_planar(weights).transpose(2, 3, 1, 0)
        return shallow.prepare(rows.reshape(down, -1, inputs, 1, 1))

    def compute(epilogue_args: Any, array: Array, weights: Array) -> Array:
        out, prepared = floats(*shape), derived(weights, _tiled, lambda: prepare(weights))
        results = out.reshape(batch, height, down, width, -1).swapaxes(2, 3)
        image = np.broadcast_to(pixels(array)[:, :, :, None], (*results.shape[:4], inputs))
        shallow.run(results, image, prepared, NO_BIAS, shape[3], one_tap, epilogue_args)
        return out

    return compute


@tuned(conv_transpose_op, epilogue=True)
def conv_transpose(
    y: ArraySpec,
    weight: ArraySpec,
    *,
    size: Any,
    groups: int,
    epilogue: Epilogue | None = None,
    **sliding: Any,
) -> Kernel | None:
    if epilogue is None and volumes.suits(y, weight):
        return volumes.conv_transpose(y, weight, size, groups, sliding)
    if not (suits(y, weight) and is_modest(**sliding)):
        return None
    geometry = Geometry.of(weight.shape[2:], **sliding)
    shape = image_shape(result := (y.shape[0], weight.shape[1] * groups, *size))
    if tiled := _tiled(y, shape, groups, geometry):
        return with_epilogue(tiled, epilogue, result, image=True)
    parts = []
    for (rows, down, first), (columns, across, second) in itertools.product(
        *[_phases(shape[1 + axis], *(pair[axis] for pair in geometry)) for axis in (0, 1)]
    ):
        own, plain = (shape[0], len(rows), len(columns), shape[3]), Geometry(*zip(first, second))
        place = (slice(None), *[slice(r.start, None, r.step) for r in (rows, columns)])
        parts.append(
            (place, own, (..., down, across), plain, _methods(own, y.shape[1], groups, plain))
        )

    def compute(epilogue_args: Any, array: Array, weights: Array) -> Array:
        out, image = floats(*shape), pixels(array)
        for place, own, taps, plain, method_for in parts:
            if not all(plain.window):
                copy_into(out[place], np.broadcast_to(np.float32(0), own))
                continue
            method = method_for(weights)
            key = method, groups, repr(taps)
            prepared = derived(
                weights, key, lambda: method.prepare(_grouped(weights, groups).swapaxes(1, 2)[taps])
            )
            if own == shape:
                method.convolve(out, image, prepared, NO_BIAS, plain, epilogue_args)
                return out
            part = out[place] if method is shallow else floats(*own)
            method.convolve(part, image, prepared, NO_BIAS, plain, NO_EPILOGUE)
            if method is not shallow:
                copy_into(out[place], part)
        if epilogue:
            run_epilogue()(out, out.size // shape[3], *epilogue_args)
        return out

    return with_epilogue(compute, epilogue, result, image=True)


@tuned(conv_weight_grad_op)
def conv_weight_grad(
    x: ArraySpec, y: ArraySpec, *, window: Any, groups: int, **sliding: Any
) -> Kernel | None:
    if volumes.suits(x, y):
        return volumes.weight_gradient(x, y, window, groups, sliding)
    if not (suits(x, y) and is_modest(**sliding)):
        return None
    geometry = Geometry.of(window, **sliding)
    method = _method(image_shape(y.shape), x.shape[1], groups, geometry)

    def run(array: Array, grad: Array) -> Array:
        image, shares = pixels_view(array), pixels_view(grad)
        if narrow_groups.suits(image, groups, geometry):
            found = narrow_groups.weight_gradient(image, shares, groups, geometry)
        else:
            found = method.weight_gradient(row_major(image), row_major(shares), groups, geometry)
        return row_major(found).reshape(*found.shape[:2], *window)

    return run
