"""WAV, FLAC, Ogg, MP3 and the other formats of libsndfile, through the package soundfile."""

import os
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.tensor import Tensor
from paddle.audio.backends._common import AudioInfo, check_span, frames_of, path_or_file

# libsndfile's subtypes, with their encodings and bits. Lossy ones have no fixed number of bits.
_SUBTYPES = {
    "PCM_32": ("PCM_S", 32),
    "PCM_24": ("PCM_S", 24),
    "PCM_16": ("PCM_S", 16),
    "PCM_U8": ("PCM_U", 8),
    "PCM_S8": ("PCM_S", 8),
    "FLOAT": ("PCM_F", 32),
    "DOUBLE": ("PCM_F", 64),
    "ULAW": ("ULAW", 8),
    "ALAW": ("ALAW", 8),
}
_WAV_DTYPES = {"PCM_16": "int16", "PCM_24": "int32", "PCM_32": "int32", "DOUBLE": "float64"}
_WAV_SUBTYPES = {"int16": "PCM_16", "int32": "PCM_32", "float32": "FLOAT", "float64": "DOUBLE"}
_FORMATS = {"VORBIS": "OGG", "SPH": "NIST", "NIS": "NIST", "AIF": "AIFF"}


def info(filepath: Any, format: str | None = None) -> AudioInfo:
    """See `paddle.audio.info`. `format` is a hint, since the file's contents tell it."""
    import soundfile

    found = soundfile.info(path_or_file(filepath))
    encoding, bits = _SUBTYPES.get(found.subtype, (found.subtype, 0))
    encoding = "FLAC" if found.format == "FLAC" else encoding
    return AudioInfo(found.samplerate, found.frames, found.channels, bits, encoding)


def load(
    filepath: Any,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
    format: str | None = None,
) -> tuple[Tensor, int]:
    """See `paddle.audio.load`. Without `normalize`, a WAV file gives its own type of number."""
    import soundfile

    check_span(frame_offset, num_frames)
    with soundfile.SoundFile(path_or_file(filepath)) as file:
        own = not normalize and file.format in ("WAV", "WAVEX")
        if frame_offset:
            file.seek(min(int(frame_offset), file.frames))
        dtype = _WAV_DTYPES.get(file.subtype, "float32") if own else "float32"
        samples = file.read(int(num_frames), dtype, always_2d=True)
        if own and file.subtype == "PCM_U8":
            samples = (samples * 128 + 128).astype(np.uint8)
        rate = file.samplerate
    return ops.to_tensor(np.ascontiguousarray(samples.T) if channels_first else samples), rate


def _subtype(format: str, dtype: str, encoding: str | None, bits: int | None) -> str | None:
    import soundfile

    if encoding is None and bits is None:
        return _WAV_SUBTYPES.get(dtype, "FLOAT") if format == "WAV" else None
    for subtype, (own_encoding, own_bits) in _SUBTYPES.items():
        fits = encoding in (None, own_encoding, subtype) and bits in (None, own_bits)
        if fits and soundfile.check_format(format, subtype):
            return subtype
    raise ValueError(f"audio.save: {format} has no {encoding=} with bits_per_sample={bits}.")


def save(
    filepath: Any,
    src: Tensor,
    sample_rate: int,
    channels_first: bool = True,
    compression: float | None = None,
    format: str | None = None,
    encoding: str | None = None,
    bits_per_sample: int | None = None,
) -> None:
    """Write in the `format` of the path's suffix, by default. `compression` is from 0 to 1.

    `encoding` is "PCM_S", "PCM_U", "PCM_F", "ULAW" or "ALAW". A WAV file has `src`'s by default.
    """
    import soundfile

    samples, target = frames_of(src, channels_first), path_or_file(filepath)
    format = (format or os.path.splitext(str(getattr(target, "name", target)))[1][1:]).upper()
    if not soundfile.check_format(format := _FORMATS.get(format, format)):
        raise ValueError(f"audio.save: {format!r} is no known format. Pass one, as format='wav'.")
    subtype = _subtype(format, np.asarray(src).dtype.name, encoding, bits_per_sample)
    if samples.dtype.kind in "iu":  # libsndfile would not scale these for a file of floats
        limits = np.iinfo(samples.dtype)
        half = (limits.max - limits.min + 1) / 2
        samples = (samples.astype(float) - limits.min) / half - 1
    options = {"format": format, "compression_level": compression}
    soundfile.write(target, samples, sample_rate, subtype, **options)
