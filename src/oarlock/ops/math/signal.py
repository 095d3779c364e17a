"""Overlapping frames of a signal, and their spectra. They are exported under `paddle.signal`."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.ir.sizes import dim_min, shapes_differ
from oarlock.ops.define import (
    Array,
    Primitive,
    Size,
    Spec,
    Tensor,
    as_int,
    check_choice,
    native,
    public,
    saves,
    violated,
)
from oarlock.ops.define.arguments import IntLike
from oarlock.ops.define.checks import require_op
from oarlock.ops.linalg.common import padded, transposed
from oarlock.ops.math import fft
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.slice import along
from oarlock.ops.tensor.casts import floating


class Frame(Primitive):
    """From [..., time] to [..., frames, length]."""

    def infer(self, x: Spec, *, length: Size, hop: int) -> Spec:
        if violated(length > x.shape[-1]):
            raise ValueError(f"a frame of {length} does not fit in a signal of {x.shape[-1]}.")
        return Spec((*x.shape[:-1], (x.shape[-1] - length) // hop + 1, length), x.dtype)

    def kernel(self, x: Array, *, length: int, hop: int) -> Array:
        return np.lib.stride_tricks.sliding_window_view(x, length, -1)[..., ::hop, :].copy()

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, length: Size, hop: int) -> Tensor:
        return padded(overlap_add_op(grad, hop=hop), x.shape)


class OverlapAdd(Primitive):
    widens = True

    def infer(self, x: Spec, *, hop: int) -> Spec:
        *batch, count, length = x.shape
        if violated(count < 1):
            raise ValueError("expected at least one frame, got none.")
        return Spec((*batch, (count - 1) * hop + length), x.dtype)

    def kernel(self, x: Array, *, hop: int) -> Array:
        *batch, count, length = x.shape
        pieces = -(-length // hop)
        rows = module_of(x).zeros((*batch, count + pieces, hop), x.dtype)
        for at in range(pieces):
            piece = x[..., at * hop : (at + 1) * hop]
            rows[..., at : at + count, : piece.shape[-1]] += piece
        return rows.reshape(*batch, (count + pieces) * hop)[
            ..., : (count - 1) * hop + length
        ].copy()

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, hop: int) -> Tensor:
        return frame_op(grad, length=x.shape[-1], hop=hop)


frame_op, overlap_add_op = Frame(), OverlapAdd()


def _positive(value: IntLike, what: str) -> Size:
    if violated((value := as_int(value, what)) < 1):
        raise ValueError(f"{what} must be positive, got {value}.")
    return value


def _check_rank(x: Tensor, least: int) -> None:
    if x.ndim < least:
        raise ValueError(f"expected {least} or more dimensions, got shape {list(x._shape)}.")


@public()
def frame(
    x: Tensor, frame_length: int, hop_length: int, axis: int = -1, name: str | None = None
) -> Tensor:
    """Cut a signal into frames: [..., length, frames], or for axis 0 [frames, length, ...]."""
    check_choice("axis", axis, (0, -1))
    _check_rank(x, 1)
    length, hop = _positive(frame_length, "frame_length"), _positive(hop_length, "hop_length")
    frames = frame_op(x if axis else ops.moveaxis(x, 0, -1), length=length, hop=hop)
    return ops.clone(transposed(frames) if axis else ops.moveaxis(frames, (-2, -1), (0, 1)))


@public()
def overlap_add(x: Tensor, hop_length: int, axis: int = -1, name: str | None = None) -> Tensor:
    """Add up frames, laid out as `frame` returns them, each `hop_length` after the last."""
    check_choice("axis", axis, (0, -1))
    _check_rank(x, 2)
    frames = transposed(x) if axis else ops.moveaxis(x, (0, 1), (-2, -1))
    signal = overlap_add_op(frames, hop=_positive(hop_length, "hop_length"))
    return signal if axis else ops.clone(ops.moveaxis(signal, -1, 0))


def _hop_and_window(
    n_fft: Size, hop: Size | None, length: Size | None, window: Tensor | None, dtype: dtypes.DType
) -> tuple[Size, Tensor]:
    """The window is centred in `n_fft` points."""
    n_fft = _positive(n_fft, "n_fft")
    length = _positive(n_fft if length is None else length, "win_length")
    window = ops.ones([length], dtypes.real_of(dtype)) if window is None else window
    if violated(length > n_fft) or shapes_differ(window._shape, (length,)):
        raise ValueError(
            f"the window must have win_length ({length}) points, and at most n_fft ({n_fft}), "
            f"got shape {list(window._shape)}."
        )
    hop = _positive(n_fft // 4 if hop is None else hop, "hop_length")
    return hop, padded(window, (n_fft,), before=[(n_fft - length) // 2])


@public(method=True)
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the spectrum of each windowed frame, as [..., frequencies, frames].

    With `center`, frame t is centred on sample ``t * hop_length``. Real input is `onesided`.
    """
    _check_rank(x := floating(x), 1)
    hop, window = _hop_and_window(n_fft, hop_length, win_length, window, x.dtype)
    *batch, size = x._shape
    if center:
        check_choice("pad_mode", pad_mode, ("reflect", "constant"))
        edge = n_fft // 2
        if pad_mode == "constant":
            x = padded(x, (*batch, size + 2 * edge), before=[edge])
        elif violated(edge >= size):
            raise ValueError(f"cannot reflect {edge} of {size} samples. Use pad_mode='constant'.")
        else:
            before, after = (along(x, x.ndim - 1, (start, edge, -1)) for start in (edge, size - 2))
            x = ops.concat([before, x, after], -1)
    frames = frame_op(x, length=n_fft, hop=hop) * window
    if onesided and frames.dtype.is_complex:
        raise ValueError("a complex signal or window has a two-sided spectrum. Leave onesided out.")
    halved = not frames.dtype.is_complex if onesided is None else onesided
    norm = "ortho" if normalized else "backward"
    return ops.clone(transposed((fft.rfft if halved else fft.fft)(frames, norm=norm)))


@public(method=True)
def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: int | None = None,
    return_complex: bool = False,
    name: str | None = None,
) -> Tensor:
    """Undo `stft` with the same options, giving at most `length` samples."""
    _check_rank(x := floating(x), 2)
    hop, window = _hop_and_window(n_fft, hop_length, win_length, window, x.dtype)
    if violated(x._shape[-2] != (bins := n_fft // 2 + 1 if onesided else n_fft)):
        raise ValueError(f"expected {bins} frequencies, got shape {list(x._shape)}.")
    if onesided if return_complex else window.dtype.is_complex:
        raise ValueError("a complex signal or window needs return_complex=True and onesided=False.")
    inverse = fft.ifft if return_complex else fft.irfft
    frames = inverse(transposed(x), n_fft, norm="ortho" if normalized else "backward")
    signal = overlap_add_op(frames * ops.conj(window), hop=hop)
    power = ops.real(window * ops.conj(window))
    weight = overlap_add_op(broadcast(power, frames._shape[-2:]), hop=hop)
    start = n_fft // 2 if center else 0
    size = weight._shape[0] - start
    size = size - start if length is None else dim_min(size, _positive(length, "length"))
    signal, weight = (along(t, t.ndim - 1, (start, size, 1)) for t in (signal, weight))
    message = "some samples are under no window, so they are lost. Use a shorter hop_length."
    return signal / require_op(weight, weight >= 1e-11, message=message)


# Paddle's op types.


@native()
def frame_native(x: Tensor, frame_length: int, hop_length: int, axis: int = -1) -> Tensor:
    return frame(x, frame_length, hop_length, axis)


@native()
def overlap_add_native(x: Tensor, hop_length: int, axis: int = -1) -> Tensor:
    return overlap_add(x, hop_length, axis)


@native()
def stft_native(
    x: Tensor, window: Tensor, n_fft: int, hop_length: int, normalized: bool, onesided: bool
) -> Tensor:
    return stft(
        x, n_fft, hop_length, window=window, center=False, normalized=normalized, onesided=onesided
    )
