"""Window functions for spectral analysis. They are constants, from SciPy."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.dtypes import DTypeLike
from oarlock.core.places import PlaceLike
from oarlock.ops.define import Array, Tensor, as_int, check_choice, public


def window_values(name: str, length: Any, periodic: bool, *parameters: Any) -> Array:
    """A periodic window is the symmetric one of one more point, without its last."""
    from scipy.signal import windows

    if not isinstance(length := as_int(length, "the window's length"), int):
        raise ValueError("a window's length must be known when the graph is made. Pass an int.")
    if length < 0:
        raise ValueError(f"a window's length must be at least 0, got {length}.")
    return getattr(windows, name)(length, *parameters, sym=not periodic)


def _window(values: Array, dtype: DTypeLike | None, layout: str | None) -> Tensor:
    check_choice("layout", layout, (None, "strided"))
    return ops.to_tensor(values, "float32" if dtype is None else dtype)


@public()
def hann_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DTypeLike | None = "float32",
    layout: str | None = None,
    device: PlaceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """Return ``0.5 - 0.5 * cos(2 * pi * n / N)``. N is the length, less 1 unless `periodic`.

    >>> paddle.hann_window(4).tolist(), paddle.hann_window(3, periodic=False).tolist()
    ([0.0, 0.5, 1.0, 0.5], [0.0, 1.0, 0.0])
    """
    return _window(window_values("hann", window_length, periodic), dtype, layout)


@public()
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DTypeLike | None = "float32",
    layout: str | None = None,
    device: PlaceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """Return ``alpha - beta * cos(2 * pi * n / N)``, with N as in `hann_window`."""
    hann = window_values("hann", window_length, periodic)
    return _window(alpha - beta + 2 * beta * hann, dtype, layout)


@public()
def blackman_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DTypeLike | None = "float32",
    layout: str | None = None,
    device: PlaceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """Return Blackman's sum of three cosines. See `hann_window` for `periodic`."""
    return _window(window_values("blackman", window_length, periodic), dtype, layout)


@public()
def bartlett_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DTypeLike | None = "float32",
    layout: str | None = None,
    device: PlaceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """Return a triangle that starts at 0. See `hann_window` for `periodic`."""
    return _window(window_values("bartlett", window_length, periodic), dtype, layout)


@public()
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DTypeLike | None = "float32",
    layout: str | None = None,
    device: PlaceLike | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> Tensor:
    """Return Kaiser's window, which narrows as `beta` grows. See `hann_window` for `periodic`."""
    return _window(window_values("kaiser", window_length, periodic, float(beta)), dtype, layout)
