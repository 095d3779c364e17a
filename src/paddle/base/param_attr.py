"""The older path of `paddle.ParamAttr`."""

from paddle.nn.parameter import ParamAttr

__all__ = ["ParamAttr"]
