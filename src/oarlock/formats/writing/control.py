"""Rules for branches and loops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from oarlock.compiler.control_ops import cond_ops, while_ops
from oarlock.compiler.function import CompiledFunction
from oarlock.core.dtypes import float32
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.writing import document
from oarlock.formats.writing.document import Json
from oarlock.formats.writing.program import ProgramWriter
from oarlock.formats.writing.writer import current, rule
from oarlock.ops.math.clipping import scale_native
from oarlock.ops.tensor.assignment import assign_native


def _writer() -> ProgramWriter:
    return cast(ProgramWriter, current())


def _region(body: CompiledFunction, operands: Sequence[Tensor], carried: int = 0) -> Json:
    """The first `carried` operands become arguments of the block; the rest are used in place."""
    writer, specs = _writer(), body.graph.inputs[:carried]
    numbers = [-next(writer.numbers) for _ in specs]
    writer.flowing.update(numbers)
    with writer.block() as ops:
        given = [*map(writer.handle, specs, numbers), *operands[carried:]]
        writer.append("2.yield", writer.own(writer.replay(body.graph, given)), [], [])
    return document.region(
        ops, [{"#": n, "TT": document.type_of(s)} for n, s in zip(numbers, specs)]
    )


def _control(name: str, out: Any, inputs: Sequence[Tensor], regions: list[Json]) -> list[Tensor]:
    results = _writer().append(name, inputs, [], [out] if isinstance(out, Spec) else out)
    _writer().ops[-1]["regions"] = regions
    return results


@rule(*cond_ops.values())
def _cond(out: Any, pred: Tensor, *operands: Tensor, **attrs: Any) -> list[Tensor]:
    regions = [_region(attrs[branch], operands) for branch in ("then", "otherwise")]
    return _control("1.if", out, [pred], regions)


def _own_copy(x: Tensor) -> Tensor:
    """With oneDNN, the result of `assign` keeps the layout that the last run's loop left in it."""
    if x.dtype is float32:
        unchanged = {"x": x, "scale": 1.0, "bias": -0.0, "bias_after_scale": True}
        return _writer().write_call(scale_native, unchanged, [x._data])
    return _writer().write_call(assign_native, {"x": x}, [x._data])


@rule(*while_ops.values())
def _while(
    out: Any, pred: Tensor, *operands: Tensor, body: CompiledFunction, results: Any
) -> list[Tensor]:
    count = len(results)
    # Paddle may free or overwrite what a loop starts from, so nothing else may read that.
    firsts = [*map(_own_copy, (pred, *operands[:count]))]
    return _control("1.while", out, firsts, [_region(body, operands, count)])
