"""Functions that make tensors, under the path that Paddle has for them."""

from paddle.tensor._names import finder as _finder

__getattr__ = _finder(__name__)
