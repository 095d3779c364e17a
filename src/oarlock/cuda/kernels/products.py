"""Matrix products on cuBLAS, which adds 16-bit floats up in float32 itself."""

from __future__ import annotations

import functools
import math
from typing import Any

import cupy

from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.spec import Spec
from oarlock.cuda.device import MAX_OPERANDS, tuned
from oarlock.ir.expression import Expression, ExpressionBuilder, Term
from oarlock.ops.define.fused import Loop
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.math.arithmetic import add_op
from oarlock.ops.nn.linear import linear_op


def _product(x: Any, y: Any, *, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    x, y = x.mT if transpose_x else x, y.mT if transpose_y else y
    if x.ndim > 2 == y.ndim:  # one large product in place of many
        rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
        return cupy.matmul(rows, y).reshape(*x.shape[:-1], y.shape[1])
    return cupy.matmul(x, y)


@tuned(matmul_op)
def matmul(x: Spec, y: Spec, **attrs: Any) -> Kernel:
    return functools.partial(_product, **attrs)


def _after_bias(expression: Expression, position: int) -> Expression:
    """With one more input, which is first added to that at `position`."""
    builder, dtypes = ExpressionBuilder(), [*expression.inputs, expression.inputs[position]]
    *inputs, bias = (builder.add(Term("input", (), dtype, at)) for at, dtype in enumerate(dtypes))
    inputs[position] = builder.add(Term("add", (inputs[position], bias), dtypes[-1]))
    return builder.finish(dtypes, [*expression.numbers, False], builder.inline(expression, inputs))


@tuned(linear_op, epilogue=True)
def linear(x: Spec, weight: Spec, bias: Spec, epilogue: Epilogue | None = None) -> Kernel | None:
    if epilogue is None:
        return lambda x, weight, bias: add_op.run([_product(x, weight), bias], {})
    expression, at, _ = epilogue
    if len(expression.inputs) + len(expression.outputs) >= MAX_OPERANDS:
        return None
    loop = Loop("linear", _after_bias(expression, at))
    return lambda x, weight, bias, *rest: loop.run(
        [*rest[:at], _product(x, weight), *rest[at:], bias], {}
    )
