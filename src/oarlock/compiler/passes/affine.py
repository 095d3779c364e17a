"""Recognising ops that only scale and shift each channel of an image by constants."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oarlock.compiler.passes.constant_folding import is_constant
from oarlock.core import dtypes
from oarlock.core.tensor import Array
from oarlock.ir.expression import Expression
from oarlock.ir.graph import Node, Value
from oarlock.ir.sizes import same_shape
from oarlock.ops.define.elementwise import Elementwise


class Affine(NamedTuple):
    """``source * scale + shift``, with a float64 for each channel."""

    source: Value
    scale: Array
    shift: Array


def is_affine(expression: Expression, position: int) -> bool:
    """Whether the result is ``a * x + b`` in the input at that position."""
    degrees: list[int] = []
    for term in expression.terms:
        own = [degrees[arg] for arg in term.args]
        if term.name == "input":
            degrees.append(int(term.detail == position))
        elif term.name in ("add", "subtract", "neg"):
            degrees.append(max(own))
        elif term.name == "multiply" or (term.name == "divide" and not own[1]):
            degrees.append(sum(own))
        else:
            degrees.append(2 * any(own))
    return [degrees[output] for output in expression.outputs] == [1]


def varying_operand(node: Node | None) -> Value | None:
    """The one operand of an elementwise node that is not constant."""
    if node is None or not isinstance(node.op, Elementwise):
        return None
    varying = [x for x in node.inputs if not is_constant(x)]
    return varying[0] if len(varying) == 1 and type(varying[0]) is Value else None


def affine_of(node: Node | None) -> Affine | None:
    if node is None or (x := varying_operand(node)) is None:
        return None
    y, position = node.outputs[0], [v is x for v in node.inputs].index(True)
    if not (x.dtype is y.dtype is dtypes.float32 and same_shape(x.shape, y.shape)):
        return None
    if x.ndim < 3 or type(x.shape[1]) is not int:
        return None
    shapes = [v.shape for v in node.inputs if type(v) is Value and v is not x]
    per_channel = (1, x.shape[1], *[1] * (x.ndim - 2))
    if np.broadcast_shapes(per_channel, *shapes) != per_channel:
        return None
    assert isinstance(node.op, Elementwise)
    if not is_affine(node.op.variant(node.inputs, node.attrs).expression, position):
        return None

    def at(level: float) -> Array:
        operands = [v.constant if type(v) is Value else v for v in node.inputs]
        operands[position] = np.full(per_channel, level, np.float64)
        return node.op.run(operands, node.attrs).astype(np.float64).reshape(-1)

    shift = at(0.0)
    return Affine(x, at(1.0) - shift, shift)
