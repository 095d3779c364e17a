"""Layers with PyTorch's arguments, layouts and first values."""

from paddle import _paths
from paddle.compat.nn import functional
from paddle.compat.nn._attention import MultiheadAttention
from paddle.compat.nn._layers import AvgPool1D, AvgPool2D, AvgPool3D, Linear, Softmax, Unfold

AvgPool1d, AvgPool2d, AvgPool3d = AvgPool1D, AvgPool2D, AvgPool3D
__all__ = """AvgPool1D AvgPool1d AvgPool2D AvgPool2d AvgPool3D AvgPool3d Linear MultiheadAttention
    Softmax Unfold""".split()


_paths.complete(__name__)
