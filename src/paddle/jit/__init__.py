"""Turning Python functions and layers into graphs."""

from paddle.jit.api import to_static
