"""WAV files of whole numbers, through Python's `wave`."""

import contextlib
import io
import wave
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.tensor import Array, Tensor
from paddle.audio.backends._common import AudioInfo, check_span, frames_of, path_or_file

_OTHER_FORMATS = "For other formats, install oarlock[audio] and call set_backend('soundfile')."


@contextlib.contextmanager
def _opened(filepath: Any) -> Iterator[wave.Wave_read]:
    try:
        with wave.open(path_or_file(filepath), "rb") as file:
            if file.getsampwidth() > 4:
                raise wave.Error(f"samples of {file.getsampwidth()} bytes")
            yield file
    except (wave.Error, EOFError, RuntimeError) as error:  # the last is a seek beyond a chunk
        raise NotImplementedError(
            f"{filepath} is not a WAV file of PCM samples ({str(error) or 'it ends early'}). "
            f"{_OTHER_FORMATS}"
        ) from None


def _whole_numbers(data: bytes, width: int, channels: int) -> Array:
    """As [frames, channels]. A recording that broke off may end within a frame."""
    count = len(data) // (width * channels) * channels
    samples = np.frombuffer(data, np.uint8, count * width).reshape(count, width)
    if width == 1:  # these alone have no sign
        return samples.reshape(-1, channels).astype(np.int16) - 128
    if width == 3:
        return (np.pad(samples, [(0, 0), (1, 0)]).view("<i4") >> 8).reshape(-1, channels)
    return samples.view(f"<i{width}").reshape(-1, channels)


def info(filepath: Any) -> AudioInfo:
    """See `paddle.audio.info`."""
    with _opened(filepath) as file:
        channels, width, rate, frames, *_ = file.getparams()
    return AudioInfo(rate, frames, channels, 8 * width, "PCM_U" if width == 1 else "PCM_S")


def load(
    filepath: Any,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
) -> tuple[Tensor, int]:
    """See `paddle.audio.load`. The result is float32 even without `normalize`."""
    check_span(frame_offset, num_frames)
    with _opened(filepath) as file:
        channels, width, rate, frames, *_ = file.getparams()
        file.setpos(min(int(frame_offset), frames))
        data = file.readframes(frames if num_frames == -1 else int(num_frames))
    samples = _whole_numbers(data, width, channels).astype(np.float32)
    if normalize:
        samples /= 2 ** (8 * width - 1)
    return ops.to_tensor(np.ascontiguousarray(samples.T) if channels_first else samples), rate


def save(
    filepath: Any,
    src: Tensor,
    sample_rate: int,
    channels_first: bool = True,
    encoding: str | None = None,
    bits_per_sample: int | None = 16,
) -> None:
    """Write 16-bit samples. Those beyond the range are clipped."""
    if bits_per_sample not in (None, 16) or encoding not in (None, "PCM_16", "PCM_S"):
        raise ValueError(
            f"audio.save: this back end writes signed samples of 16 bits, got {encoding=} and "
            f"{bits_per_sample=}. {_OTHER_FORMATS}"
        )
    samples = frames_of(src, channels_first)
    if not 0 < samples.shape[1] < 2**15 or sample_rate < 1:
        raise ValueError(
            f"audio.save: cannot write {samples.shape[1]} channels at {sample_rate} Hz. For "
            "[frames, channels], pass channels_first=False."
        )
    scaled = samples.astype(float) * (1 if samples.dtype.kind in "iu" else 2**15)
    with wave.open(buffer := io.BytesIO(), "wb") as file:  # so that an error spoils no file
        file.setparams((samples.shape[1], 2, sample_rate, len(samples), "NONE", ""))
        file.writeframes(scaled.clip(-(2**15), 2**15 - 1).astype(np.int16).tobytes())
    is_open = hasattr(filepath, "write")
    with contextlib.nullcontext(filepath) if is_open else open(filepath, "wb") as target:
        target.write(buffer.getbuffer())
