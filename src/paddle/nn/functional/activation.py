"""Activations."""

from oarlock.ops.exponential import sigmoid, tanh, tanh_  # type: ignore[attr-defined]
from oarlock.ops.nn.activation import *
from oarlock.ops.nn.softmax import *
