"""Layers to build neural networks from."""

from paddle.nn import functional, initializer
from paddle.nn.layer.common import Identity, Linear
from paddle.nn.layer.container import LayerDict, LayerList, ParameterDict, ParameterList, Sequential
from paddle.nn.layer.layers import Layer
from paddle.nn.parameter import Parameter

Module, ModuleDict, ModuleList = Layer, LayerDict, LayerList
