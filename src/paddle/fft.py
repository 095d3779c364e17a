"""Discrete Fourier transforms."""

from oarlock.ops.math.fft import *  # noqa: F403
from oarlock.ops.math.fft import __all__ as __all__  # type: ignore[attr-defined]
