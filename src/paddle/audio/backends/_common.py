"""What the back ends share."""

import dataclasses
import os
from typing import Any

import numpy as np

from oarlock.core.tensor import Array, Tensor


@dataclasses.dataclass
class AudioInfo:
    """What a sound file's header says. `num_samples` counts those of one channel."""

    sample_rate: int
    num_samples: int
    num_channels: int
    bits_per_sample: int
    encoding: str

    @property
    def num_frames(self) -> int:
        return self.num_samples


def path_or_file(filepath: Any) -> Any:
    return os.fsdecode(filepath) if isinstance(filepath, os.PathLike | bytes) else filepath


def check_span(frame_offset: int, num_frames: int) -> None:
    if frame_offset < 0 or num_frames < -1:
        raise ValueError(
            f"audio.load: frame_offset must be at least 0, and num_frames too or -1 for all, got "
            f"{frame_offset} and {num_frames}."
        )


def frames_of(src: Tensor, channels_first: bool) -> Array:
    """The samples to save, as [frames, channels]."""
    if (samples := np.asarray(src)).ndim != 2:
        raise AssertionError(
            f"audio.save: Expected 2D tensor, got shape {list(samples.shape)}. Give one channel "
            "its axis with unsqueeze."
        )
    if samples.dtype.kind not in "iu" and not np.isfinite(samples := samples.astype(float)).all():
        raise ValueError("audio.save: some samples are NaN or infinite.")
    return samples.T if channels_first else samples
