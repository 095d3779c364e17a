"""Windows, the mel scale, and the matrices that turn a spectrum into features."""

from paddle.audio.functional.functional import *
from paddle.audio.functional.window import get_window

__all__ = [
    "compute_fbank_matrix",
    "create_dct",
    "fft_frequencies",
    "get_window",
    "hz_to_mel",
    "mel_frequencies",
    "mel_to_hz",
    "power_to_db",
]
