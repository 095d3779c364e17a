"""Branches and loops in ONNX."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.compiler.control_ops import cond_ops, while_ops
from oarlock.compiler.function import CompiledFunction
from oarlock.core import dtypes
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.onnx.writer import Block, current, node, rule
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.casts import cast


def _flag(pred: Tensor) -> Tensor:
    return with_shape(cast(pred, dtypes.bool), ())


def _branch(body: CompiledFunction, operands: Sequence[Tensor]) -> Block:
    writer = current()
    with writer.block() as steps:
        return Block(steps, {}, writer.returned(writer.replay(body.graph, operands)))


@rule(*cond_ops.values())
def _cond(out: Any, pred: Tensor, *operands: Tensor, **attrs: Any) -> Any:
    then, otherwise = (_branch(attrs[name], operands) for name in ("then", "otherwise"))
    return node("If", out, _flag(pred), since=11, then_branch=then, else_branch=otherwise)


@rule(*while_ops.values())
def _while(out: Any, pred: Tensor, *operands: Tensor, body: CompiledFunction, results: Any) -> Any:
    writer, count = current(), len(results)
    specs = [Spec([], dtypes.int64), Spec([], dtypes.bool), *body.graph.inputs[:count]]
    with writer.block() as steps:
        given = [*map(writer.fresh, specs)]
        going, *carried = writer.replay(body.graph, [*given[2:], *operands[count:]])
        inputs = dict(zip(map(writer.number, given), specs))
        block = Block(steps, inputs, writer.returned([_flag(going), *carried]))
    return node("Loop", out, None, _flag(pred), *operands[:count], since=11, body=block)
