"""Changing a parameter now, whether it is eager or belongs to a Program."""

from __future__ import annotations

import numpy as np

from oarlock.core.arrays import beside
from oarlock.core.modes import untraced
from oarlock.core.state import scoped
from oarlock.core.tensor import Array, Tensor, wrap
from oarlock.ops.define.writes import write


def overwrite(param: Tensor, value: Array) -> None:
    with untraced(), scoped(grad_enabled=False):
        write(param, wrap(beside(np.array(value, param.dtype.numpy, order="C"), param._data)))
