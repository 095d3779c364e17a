"""The tensor functions, under the paths that Paddle has for them."""

import sys as _sys
from types import ModuleType as _ModuleType
from typing import Any as _Any

import paddle as _paddle
from paddle import _paths
from paddle.tensor import (
    array,
    attribute,
    creation,
    linalg,
    logic,
    manipulation,
    math,
    ops,
    random,
    search,
    stat,
    to_string,
)
from paddle.tensor._names import finder as _finder
from paddle.tensor.array import array_length, array_read, array_write, create_array
from paddle.tensor.creation import fill_constant
from paddle.tensor.manipulation import tensor_array_to_tensor

__getattr__ = _finder(__name__)


class _Callable(_ModuleType):
    def __call__(self, *args: _Any, **kwargs: _Any) -> _Any:
        """``paddle.tensor(data, dtype, device, requires_grad)`` makes a tensor."""
        return _paddle.as_tensor(*args, **kwargs)


_sys.modules[__name__].__class__ = _Callable


_paths.complete(__name__)
