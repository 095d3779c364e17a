"""Reading and writing sound files through the chosen back end."""

import functools
import importlib.util
from typing import Any

from oarlock.core.tensor import Tensor
from paddle.audio.backends import soundfile_backend, wave_backend
from paddle.audio.backends._common import AudioInfo

_BACKENDS: dict[str, Any] = {"soundfile": soundfile_backend, "wave_backend": wave_backend}
_current = "wave_backend"


def list_available_backends() -> list[str]:
    """The names that `set_backend` takes here. "soundfile" needs that package."""
    return list(_BACKENDS) if importlib.util.find_spec("soundfile") else ["wave_backend"]


def get_current_backend() -> str:
    """The name of the back end of `load`, `save` and `info`."""
    return _current


def set_backend(backend_name: str) -> None:
    """Choose "wave_backend", for WAV files of whole numbers, or "soundfile", for most formats."""
    global _current
    if backend_name not in (available := list_available_backends()):
        raise NotImplementedError(
            f"set_backend: {backend_name!r} is not among {available}. For 'soundfile', install "
            "oarlock[audio]."
        )
    _current = backend_name


def info(filepath: Any, *args: Any, **kwargs: Any) -> AudioInfo:
    """The sample rate, length, channels and encoding of a file, given by its path or open."""
    return _BACKENDS[_current].info(filepath, *args, **kwargs)


def load(
    filepath: Any,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
    **kwargs: Any,
) -> tuple[Tensor, int]:
    """Return a file's samples, as [channels, frames], and its sample rate.

    With `normalize` they are float32 from -1 to 1, and otherwise the file's whole numbers.

    >>> import io
    >>> save(file := io.BytesIO(), paddle.to_tensor([[0.0, 0.5, -1.0]]), 8000)
    >>> wave, rate = load(io.BytesIO(file.getvalue()), frame_offset=1)
    >>> wave.tolist(), rate
    ([[0.5, -1.0]], 8000)
    """
    options = frame_offset, num_frames, normalize, channels_first
    return _BACKENDS[_current].load(filepath, *options, **kwargs)


@functools.wraps(wave_backend.save, assigned=())  # for its signature
def save(*args: Any, **kwargs: Any) -> None:
    """Write [channels, frames] to a file. Floats from -1 to 1 span the range of whole numbers.

    Each back end has its own options and defaults: see its `save`.
    """
    _BACKENDS[_current].save(*args, **kwargs)
