"""Experimental tensor functions."""

from paddle import _paths
from paddle.incubate.tensor import manipulation

_paths.complete(__name__)
