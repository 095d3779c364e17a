"""The strategy of a job, and the grid of its ranks."""

from paddle import _paths

_paths.complete(__name__)
