"""Discrete Fourier transforms."""

from oarlock.ops.fourier import *  # noqa: F403
from oarlock.ops.fourier import __all__ as __all__  # type: ignore[attr-defined]
