"""The mel scale, decibels, and the matrices of mel filters and of the cosine transform."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtypes import DTypeLike
from oarlock.ops.define import Array, Tensor, public
from oarlock.ops.tensor.casts import floating

# Slaney's scale is linear up to a knee, and then takes 27 mels for each factor of 6.4.
_HZ_PER_MEL, _KNEE_HZ, _KNEE_MEL, _LOG_PER_MEL = 200 / 3, 1000.0, 15.0, math.log(6.4) / 27


def _to_mel(hz: Any, htk: bool, xp: Any = np) -> Any:
    if htk:
        return 2595.0 * xp.log10(1.0 + hz / 700.0)
    above = _KNEE_MEL + xp.log(xp.clip(hz, _KNEE_HZ, None) / _KNEE_HZ) / _LOG_PER_MEL
    return xp.where(hz > _KNEE_HZ, above, hz / _HZ_PER_MEL)


def _to_hz(mel: Any, htk: bool, xp: Any = np) -> Any:
    if htk:
        return 700.0 * (10.0 ** (mel / 2595.0) - 1.0)
    above = _KNEE_HZ * xp.exp(_LOG_PER_MEL * (mel - _KNEE_MEL))
    return xp.where(mel > _KNEE_MEL, above, mel * _HZ_PER_MEL)


def _mel_points(count: int, f_min: float, f_max: float, htk: bool) -> Array:
    return _to_hz(np.linspace(_to_mel(float(f_min), htk), _to_mel(float(f_max), htk), count), htk)


def _fft_points(sr: float, n_fft: int) -> Array:
    return np.linspace(0, float(sr) / 2, int(1 + n_fft // 2))


@public()
def hz_to_mel(freq: Any, htk: bool = False) -> Any:
    """Convert a number or a tensor from hertz to mels, on Slaney's scale or on HTK's.

    >>> round(hz_to_mel(500), 6)
    7.5
    """
    if isinstance(freq, Tensor):
        return _to_mel(floating(freq), htk, ops)
    return float(_to_mel(freq, htk))


@public()
def mel_to_hz(mel: Any, htk: bool = False) -> Any:
    """Undo `hz_to_mel`."""
    if isinstance(mel, Tensor):
        return _to_hz(floating(mel), htk, ops)
    return float(_to_hz(mel, htk))


@public()
def mel_frequencies(
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float = 11025.0,
    htk: bool = False,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Return `n_mels` frequencies in hertz, evenly spaced in mels from `f_min` to `f_max`."""
    return ops.to_tensor(_mel_points(int(n_mels), f_min, f_max, htk), dtype)


@public()
def fft_frequencies(sr: int, n_fft: int, dtype: DTypeLike = "float32") -> Tensor:
    """Return a frequency for each bin of a one-sided spectrum, from 0 to half the sample rate."""
    return ops.to_tensor(_fft_points(sr, n_fft), dtype)


@public()
def compute_fbank_matrix(
    sr: int,
    n_fft: int,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    htk: bool = False,
    norm: str | float | None = "slaney",
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Return triangular filters, evenly spaced in mels, as [n_mels, n_fft // 2 + 1].

    With the `norm` "slaney" each has an area of 1, with a number p its p-norm is 1, and with any
    other its peak is 1. `f_max` is half the sample rate `sr` by default.
    """
    f_max = sr / 2 if f_max is None else f_max
    if f_min >= f_max:
        raise ValueError(f"f_min must be below f_max, got {f_min} and {f_max}.")
    corners, hz = _mel_points(int(n_mels) + 2, f_min, f_max, htk)[:, None], _fft_points(sr, n_fft)
    low, peak, high = corners[:-2], corners[1:-1], corners[2:]
    filters = np.minimum((hz - low) / (peak - low), (high - hz) / (high - peak)).clip(0)
    if norm == "slaney":
        filters *= 2 / (high - low)
    elif isinstance(norm, int | float):
        filters /= np.linalg.norm(filters, norm, axis=1, keepdims=True).clip(1e-12)
    return ops.to_tensor(filters, dtype)


@public()
def power_to_db(
    spect: Tensor, ref_value: float = 1.0, amin: float = 1e-10, top_db: float | None = 80.0
) -> Tensor:
    """Return ``10 * log10(spect / ref_value)``, taking both as at least `amin`.

    Nothing lies more than `top_db` below the peak of the whole tensor.

    >>> power_to_db(paddle.to_tensor([0.0, 1.0, 100.0]), top_db=30).tolist()
    [-10.0, 0.0, 20.0]
    """
    if amin <= 0 or ref_value <= 0:
        raise ValueError(f"amin and ref_value must be strictly positive, got {amin}, {ref_value}.")
    if top_db is not None and top_db < 0:
        raise ValueError(f"top_db must be non-negative, got {top_db}.")
    levels = 10.0 * ops.log10(ops.maximum(floating(spect), amin))
    levels = levels - 10.0 * math.log10(max(ref_value, amin))
    return levels if top_db is None else ops.maximum(levels, ops.max(levels) - top_db)


@public()
def create_dct(
    n_mfcc: int, n_mels: int, norm: str | None = "ortho", dtype: DTypeLike = "float32"
) -> Tensor:
    """Return the first columns of the matrix of the DCT-II, as [n_mels, n_mfcc]."""
    if norm not in ("ortho", None):
        raise AssertionError(f"norm must be 'ortho' or None, got {norm!r}.")
    waves = np.arange(n_mfcc)
    matrix = np.cos(np.outer(np.arange(n_mels) + 0.5, waves) * np.pi / n_mels)
    return ops.to_tensor(matrix * (np.sqrt((1 + (waves > 0)) / n_mels) if norm else 2), dtype)
