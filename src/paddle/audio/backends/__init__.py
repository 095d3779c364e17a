"""Who reads and writes sound files: Python's `wave`, or the optional package soundfile."""

from paddle import _paths
from paddle.audio.backends import backend, soundfile_backend, wave_backend
from paddle.audio.backends.backend import get_current_backend, list_available_backends, set_backend

__all__ = ["get_current_backend", "list_available_backends", "set_backend"]


_paths.complete(__name__)
