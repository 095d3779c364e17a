"""The older path of `paddle.ParamAttr`."""

from paddle import _paths
from paddle.nn.parameter import ParamAttr

__all__ = ["ParamAttr"]


_paths.complete(__name__)
