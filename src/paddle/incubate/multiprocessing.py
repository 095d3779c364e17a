"""Python's `multiprocessing`. A tensor that is sent to another process arrives as a copy."""

import multiprocessing
from multiprocessing import *  # noqa: F403

__all__ = multiprocessing.__all__
