"""Discrete Fourier transforms. They are exported under `paddle.fft` only."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of, scipy_of
from oarlock.core.dtypes import complex_of, real_of
from oarlock.ops.define import (
    ArgumentTypeError,
    Array,
    AxesLike,
    DTypeLike,
    Int64,
    Int64s,
    PlaceLike,
    Primitive,
    Shape,
    Size,
    Spec,
    Tensor,
    as_axes,
    as_axis,
    as_int,
    as_ints,
    check_choice,
    native,
    public,
    saves,
    violated,
)
from oarlock.ops.define.arguments import IntLike
from oarlock.ops.linalg.common import resized
from oarlock.ops.math.reductions import Axes
from oarlock.ops.tensor.creation import dtype_or, positions

# The adjoint of a transform is the opposite one with the same scale.
SAME_SCALE = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _with_size(shape: Shape, axis: int, size: Size) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


class Transform(Primitive):
    """Over `axes`, of which the last is the halved one if one side is real."""

    functions: tuple[str, str]  # SciPy's, forward and inverse

    def apart(self, x: Spec, *, axes: Axes, **attrs: Any) -> list[int]:
        return [axis for axis in range(x.ndim) if axis not in axes]

    def kernel(self, x: Array, *, axes: Axes, inverse: bool, norm: str, **size: int) -> Array:
        if not x.size:
            return module_of(x).zeros(self.infer(Spec.of(x), axes=axes, **size).shape, x.real.dtype)
        sizes = [*(x.shape[axis] for axis in axes[:-1]), *size.values()] if size else None
        return getattr(scipy_of(x, "fft"), self.functions[inverse])(x, sizes, axes, norm)


class FftC2c(Transform):
    functions = "fftn", "ifftn"

    def infer(self, x: Spec, **attrs: Any) -> Spec:
        return Spec(x.shape, complex_of(x.dtype))

    def kernel(self, x: Array, **attrs: Any) -> Array:
        result = super().kernel(x, **attrs)
        if x.dtype.kind != "c":
            result += 0  # mirroring leaves -0j in the real terms, which would turn their angle
        return result

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, axes: Axes, inverse: bool, norm: str) -> Any:
        result = c2c_op(grad, axes=axes, inverse=not inverse, norm=SAME_SCALE[norm])
        return result if x.dtype.is_complex else ops.real(result)


class FftR2c(Transform):
    functions = "rfftn", "ihfftn"

    def infer(self, x: Spec, *, axes: Axes, **attrs: Any) -> Spec:
        if x.dtype.is_complex:
            raise ArgumentTypeError(f"expected real input, got {x.dtype.label}. Use fft or ifft.")
        return Spec(_with_size(x.shape, axes[-1], x.shape[axes[-1]] // 2 + 1), complex_of(x.dtype))

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, **attrs: Any) -> Tensor:
        return c2c_op.vjp(resized(grad, x.shape), out, x, **attrs)


class FftC2r(Transform):
    functions = "hfftn", "irfftn"

    def infer(self, x: Spec, *, axes: Axes, size: Size, **attrs: Any) -> Spec:
        return Spec(_with_size(x.shape, axes[-1], size), real_of(x.dtype))

    @saves()
    def vjp(
        self, grad: Tensor, out: Spec, x: Spec, *, axes: Axes, inverse: bool, norm: str, size: Size
    ) -> Tensor:
        half = r2c_op(grad, axes=axes, inverse=not inverse, norm=SAME_SCALE[norm])
        at = positions(x.shape, axes[-1])
        return ops.where((at > 0) & (2 * at < size), 2 * half, half)  # these stand for two terms


c2c_op, r2c_op, c2r_op = FftC2c(), FftR2c(), FftC2r()


def transform(
    op: Transform, inverse: bool, x: Tensor, s: Any, axes: Any, norm: str | None
) -> Tensor:
    check_choice("norm", norm := norm or "backward", SAME_SCALE)
    sizes: Sequence[Size | None] | None = None if s is None else as_ints(s, "each size")
    if axes is None:
        axes = range(x.ndim) if sizes is None else range(-len(sizes), 0)
    axes = tuple(as_axis(axis, x.ndim) for axis in as_ints(axes, "each axis"))
    if not (axes and as_axes(axes, x.ndim)):
        raise ValueError(f"expected an axis to transform, got none in shape {list(x._shape)}.")
    if sizes is not None and len(sizes) != len(axes):
        raise ValueError(f"{len(axes)} axes need as many sizes, got {list(sizes)}.")
    shape, last = list(x._shape), axes[-1]
    if op is c2r_op:
        shape[last] = 2 * (shape[last] - 1)
        sizes = sizes or (*(None for _ in axes[1:]), shape[last])
    for axis, size in zip(axes, sizes or ()):
        if size is not None:
            if violated(size < 1):
                raise ValueError(f"a transform needs at least 1 point, got {size} on axis {axis}.")
            shape[axis] = size
    attrs = {"axes": axes, "inverse": inverse, "norm": norm}
    dtype = dtypes.widened(dtypes.inexact(x.dtype))
    if op is c2r_op:
        attrs["size"], shape[last], dtype = shape[last], shape[last] // 2 + 1, complex_of(dtype)
    return op(resized(ops.cast(x, dtype), shape), **attrs)


def _family(stem: str, op: Transform, inverse: bool, summary: str) -> list[Callable[..., Tensor]]:
    """The transform along one axis, along two, and along any number."""

    def one(
        x: Tensor,
        n: int | None = None,
        axis: int = -1,
        norm: str = "backward",
        name: str | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        sizes = None if n is None else [as_int(n, "n")]
        return transform(op, inverse, x, sizes, [-1 if axis is None else axis], norm)

    def two(
        x: Tensor,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = (-2, -1),
        norm: str = "backward",
        name: str | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        if any(given is not None and len(as_ints(given)) != 2 for given in (s, axes)):
            raise ValueError(f"expected two sizes and two axes, got {s} and {axes}. Use {stem}n.")
        return transform(op, inverse, x, s, axes, norm)

    def many(
        x: Tensor,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: str = "backward",
        name: str | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor:
        return transform(op, inverse, x, s, axes, norm)

    forms: Any = (one, "", "one axis"), (two, "2", "two axes"), (many, "n", "any axes")
    for function, suffix, where in forms:
        function.__name__ = function.__qualname__ = stem + suffix
        function.__doc__ = (
            f"Return {summary}, along {where}.\n\nThe signal is cut, or filled with zeros, to the "
            'given size. `norm` names the direction that divides by it; with "ortho" they share.'
        )
    return [public(aliases={"dim": "axes"} if end else {})(form) for form, end, _ in forms]


fft, fft2, fftn = _family("fft", c2c_op, False, "the discrete Fourier transform")
ifft, ifft2, ifftn = _family("ifft", c2c_op, True, "the inverse Fourier transform")
rfft, rfft2, rfftn = _family("rfft", r2c_op, False, "the first half of a real signal's spectrum")
irfft, irfft2, irfftn = _family("irfft", c2r_op, True, "the real signal of half a spectrum")
hfft, hfft2, hfftn = _family("hfft", c2r_op, False, "the real spectrum of half a Hermitian signal")
ihfft, ihfft2, ihfftn = _family("ihfft", r2c_op, True, "half the signal of a real spectrum")


def _frequencies(cycles: Tensor, n: Size, d: float, dtype: DTypeLike | None) -> Tensor:
    if violated(n < 1) or d == 0:
        raise ValueError(f"n must be positive and d nonzero, got {n} and {d}.")
    return ops.cast(ops.cast(cycles, dtypes.float64) / (n * d), dtype_or(dtype))


@public()
def fftfreq(
    n: IntLike,
    d: float = 1.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return the frequency of each result of `fft`, for `n` samples that are `d` apart.

    >>> paddle.fft.fftfreq(4).tolist()
    [0.0, 0.25, -0.5, -0.25]
    """
    at = ops.arange(n := as_int(n, "n"))
    return _frequencies(ops.where(2 * at < n, at, at - n), n, d, dtype)


@public()
def rfftfreq(
    n: IntLike,
    d: float = 1.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return the frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    n = as_int(n, "n")
    return _frequencies(ops.arange(n // 2 + 1), n, d, dtype)


def _shifted(x: Tensor, axes: AxesLike, sign: int) -> Tensor:
    if not (found := as_axes(axes, x.ndim)):
        return ops.clone(x)
    return ops.roll(x, [sign * (x._shape[axis] // 2) for axis in found], found)


@public(aliases={"dim": "axes"})
def fftshift(x: Tensor, axes: AxesLike = None, name: str | None = None) -> Tensor:
    """Move frequency zero to the middle of `axes`, or of every axis."""
    return _shifted(x, axes, 1)


@public(aliases={"dim": "axes"})
def ifftshift(x: Tensor, axes: AxesLike = None, name: str | None = None) -> Tensor:
    """Undo `fftshift`."""
    return _shifted(x, axes, -1)


# Paddle's op types.


@native()
def fft_c2c_native(x: Tensor, axes: Int64s, normalization: str, forward: bool) -> Tensor:
    return transform(c2c_op, not forward, x, None, axes, normalization)


@native()
def fft_r2c_native(
    x: Tensor, axes: Int64s, normalization: str, forward: bool, onesided: bool
) -> Tensor:
    return transform(r2c_op if onesided else c2c_op, not forward, x, None, axes, normalization)


@native()
def fft_c2r_native(
    x: Tensor, axes: Int64s, normalization: str, forward: bool, last_dim_size: Int64 = 0
) -> Tensor:
    """A size of 0 stands for the even one that `x` is half of."""
    sizes = [*(x._shape[as_axis(axis, x.ndim)] for axis in axes[:-1]), last_dim_size]
    return transform(c2r_op, not forward, x, sizes if last_dim_size else None, axes, normalization)
