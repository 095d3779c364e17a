"""What all initializers share, and the defaults that a program can set."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.modes import untraced
from oarlock.core.places import CPU
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor, is_symbolic, wrap
from oarlock.ir.sizes import Size
from oarlock.ops.define import DType, Shape, check_choice
from oarlock.ops.define.writes import store_result
from oarlock.ops.tensor.memory import allocate

LASTING = 1 << 15  # elements of a weight that leaves the memory pool
LARGE = 1 << 25  # and of one that is drawn by blocks, so that no wider copy of it exists


class Initializer:
    """Fills a tensor in place, without a gradient. Subclasses override `forward`."""

    def __call__(self, param: Tensor, block: Any = None) -> Any:
        if not isinstance(param, Tensor):
            raise TypeError(f"{type(self).__name__}: expected a Tensor, got {param!r}.")
        with (scoped if is_symbolic(allocate(param)) else untraced)(grad_enabled=False):
            return self.forward(param, block)

    def forward(self, var: Tensor, block: Any = None) -> Any:
        values = ops.cast(self._values(var._shape, var.dtype), var.dtype)
        if type(array := values._data) is np.ndarray and LASTING <= array.size < LARGE:
            values = wrap(CPU.device.lasting(array))
        store_result(var, values, ())

    def _values(self, shape: Shape, dtype: DType) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define forward(var, block).")

    def _check_block(self, block: Any) -> Any:
        from paddle.static.program import default_main_program

        return default_main_program().global_block() if block is None else block

    def _compute_fans(self, var: Tensor) -> tuple[Size, Size]:
        return fans(var._shape)


def fans(shape: Shape) -> tuple[Size, Size]:
    """Inputs and outputs of a unit: matrices are [in, out], and filters [out, in, ...]."""
    if len(shape) < 3:
        return (shape[0], shape[-1]) if shape else (1, 1)
    return shape[1] * math.prod(shape[2:]), shape[0] * math.prod(shape[2:])


@dataclass
class Defaults:
    weight: Initializer | None = None
    bias: Initializer | None = None
    lazy: bool = False


defaults = Defaults()


def set_global_initializer(
    weight_init: Initializer | None, bias_init: Initializer | None = None
) -> None:
    """Replace the layers' own defaults from now on. A `ParamAttr` still wins; None undoes it."""
    for given in (weight_init, bias_init):
        if not isinstance(given, Initializer | None):
            raise TypeError(f"set_global_initializer: expected an initializer, got {given!r}.")
    defaults.weight, defaults.bias = weight_init, bias_init


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor that keeps a signal's variance through a nonlinearity.

    `param` is the slope of "leaky_relu".
    """
    slope = 0.01 if param is None else param
    convolutions = [
        spelling.format(rank)
        for spelling in ("conv{}d", "conv{}d_transpose", "conv_transpose{}d")
        for rank in (1, 2, 3)
    ]
    gains = dict.fromkeys(["sigmoid", "linear", *convolutions], 1) | {
        "tanh": 5 / 3,
        "relu": math.sqrt(2),
        "leaky_relu": math.sqrt(2 / (1 + slope**2)),
        "selu": 3 / 4,
    }
    check_choice("nonlinearity", nonlinearity, gains)
    return gains[nonlinearity]
