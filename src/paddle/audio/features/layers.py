"""Each layer builds on the one before. The names of their buffers are keys of checkpoints."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.dtypes import DTypeLike
from oarlock.core.tensor import Tensor
from paddle.audio.functional import compute_fbank_matrix, create_dct, get_window, power_to_db
from paddle.nn import Layer
from paddle.signal import stft


class Spectrogram(Layer):
    """The magnitudes of `signal.stft` to a `power`, under a window of `get_window`.

    >>> Spectrogram(n_fft=64, hop_length=16)(paddle.ones([2, 160])).shape
    paddle.Size([2, 33, 11])
    """

    def __init__(
        self,
        n_fft: int = 512,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: str | tuple[Any, ...] = "hann",
        power: float = 1.0,
        center: bool = True,
        pad_mode: str = "reflect",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        if power <= 0:
            raise AssertionError(f"Spectrogram: power must be above 0, got {power}.")
        self.power = power
        win_length = n_fft if win_length is None else win_length
        self._sizes, self._padding = (n_fft, hop_length, win_length), (center, pad_mode)
        self.register_buffer("fft_window", get_window(window, win_length, dtype=dtype))

    def _stft(self, x: Tensor) -> Tensor:
        return stft(x, *self._sizes, self.fft_window, *self._padding)

    def forward(self, x: Tensor) -> Tensor:
        return ops.pow(ops.abs(self._stft(x)), self.power)


class MelSpectrogram(Layer):
    """A `Spectrogram` through the filters of `compute_fbank_matrix`."""

    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: str | tuple[Any, ...] = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        framing = n_fft, hop_length, win_length, window, power, center, pad_mode
        self._spectrogram = Spectrogram(*framing, dtype)
        self.n_mels, self.f_min, self.f_max, self.htk, self.norm = n_mels, f_min, f_max, htk, norm
        f_max = sr // 2 if f_max is None else f_max
        filters = compute_fbank_matrix(sr, n_fft, n_mels, f_min, f_max, htk, norm, dtype)
        self.register_buffer("fbank_matrix", filters)

    def forward(self, x: Tensor) -> Tensor:
        return ops.matmul(self.fbank_matrix, self._spectrogram(x))


class LogMelSpectrogram(Layer):
    """A `MelSpectrogram` in decibels: see `power_to_db`."""

    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: str | tuple[Any, ...] = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        framing = n_fft, hop_length, win_length, window, power, center, pad_mode
        self._melspectrogram = MelSpectrogram(sr, *framing, n_mels, f_min, f_max, htk, norm, dtype)
        self.ref_value, self.amin, self.top_db = ref_value, amin, top_db

    def forward(self, x: Tensor) -> Tensor:
        return power_to_db(self._melspectrogram(x), self.ref_value, self.amin, self.top_db)


class MFCC(Layer):
    """Mel-frequency cepstral coefficients: the cosine transform of a `LogMelSpectrogram`."""

    def __init__(
        self,
        sr: int = 22050,
        n_mfcc: int = 40,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: str | tuple[Any, ...] = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        if n_mfcc > n_mels:
            raise AssertionError(f"MFCC: n_mfcc cannot be larger than n_mels: {n_mfcc} vs {n_mels}")
        framing = n_fft, hop_length, win_length, window, power, center, pad_mode
        self._log_melspectrogram = LogMelSpectrogram(
            sr, *framing, n_mels, f_min, f_max, htk, norm, ref_value, amin, top_db, dtype
        )
        self.register_buffer("dct_matrix", create_dct(n_mfcc, n_mels, dtype=dtype))

    def forward(self, x: Tensor) -> Tensor:
        return ops.matmul(self.dct_matrix, self._log_melspectrogram(x), transpose_x=True)
