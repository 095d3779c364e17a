"""Eager mode, under the paths that Paddle has for it."""

from paddle import _paths
from paddle.base.dygraph import base
from paddle.base.dygraph.base import *
from paddle.base.dygraph.base import __all__ as __all__

_paths.complete(__name__)
