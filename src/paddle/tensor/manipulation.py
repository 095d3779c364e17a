"""Functions that rearrange elements, under the path that Paddle has for them."""

from oarlock.ops.tensor.array import tensor_array_to_tensor as tensor_array_to_tensor
from paddle.tensor._names import finder as _finder

__getattr__ = _finder(__name__)
