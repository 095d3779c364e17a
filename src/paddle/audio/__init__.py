"""Sound: files, windows, spectral features and data sets."""

from paddle.audio import backends, datasets, features, functional
from paddle.audio.backends.backend import info, load, save

__all__ = ["backends", "datasets", "features", "functional", "info", "load", "save"]
