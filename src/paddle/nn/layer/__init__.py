"""Layers, one module for each family. Use them from `paddle.nn`."""

from paddle import _paths

_paths.complete(__name__)
