"""Activations."""

from oarlock.ops.math.exponential import sigmoid
from oarlock.ops.math.trigonometric import tanh, tanh_  # type: ignore[attr-defined]
from oarlock.ops.nn.activation import *
from oarlock.ops.nn.softmax import *
