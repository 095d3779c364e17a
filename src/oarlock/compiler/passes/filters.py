"""A convolution by constant weights, as the passes that change those see it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oarlock.compiler.passes.constant_folding import is_constant
from oarlock.compiler.passes.rewriting import Rewriter
from oarlock.core import dtypes
from oarlock.core.tensor import Array
from oarlock.ir.graph import Value
from oarlock.ops.nn.convolution import conv_op


class Filter(NamedTuple):
    source: Value
    weight: Array
    bias: Array  # in float64
    attrs: dict[str, Any]

    @staticmethod
    def making(y: Any, new: Rewriter) -> Filter | None:
        """The one whose result `y` is, if nothing else reads that."""
        conv = new.maker(y, conv_op, only_use=True)
        return Filter.of(*conv.inputs, **conv.attrs) if conv else None

    @staticmethod
    def of(x: Value, *parameters: Value, **attrs: Any) -> Filter | None:
        if x.dtype is not dtypes.float32 or not all(map(is_constant, parameters)):
            return None
        arrays: list[Any] = [v.constant for v in parameters]
        weight, *bias = arrays
        if not weight.size or (weight.flat[0].is_integer() and (weight == np.rint(weight)).all()):
            return None  # whole numbers count or mask, and must stay exact
        return Filter(x, weight, np.zeros(len(weight)) + (bias[0] if bias else 0), attrs)

    def emit(self, new: Rewriter) -> Value | None:
        """Add its node, unless a number has overflowed."""
        parameters = self.weight, self.bias.astype(np.float32)
        if not all(np.isfinite([array.min(), array.max()]).all() for array in parameters):
            return None
        return new.emit(conv_op, self.source, *map(new.constant, parameters), **self.attrs)
