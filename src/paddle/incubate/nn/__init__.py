"""Fused layers and functions."""

from paddle.incubate.nn import functional
from paddle.incubate.nn.layer.fused_linear import FusedLinear
