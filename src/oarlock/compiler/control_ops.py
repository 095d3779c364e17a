"""The nodes that hold subgraphs.

``cond(pred, *operands, then, otherwise)`` runs one of two subgraphs on the operands.
``while_loop(pred, *carried, *fixed, body)`` runs its body on all operands but `pred`, for as long
as that holds; the body returns the next `pred` and the next carried values, which are the results.
Both have the attribute `results`: each result's dtype and shape, with None for a size that varies.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.compiler.function import CompiledFunction
from oarlock.core.dtypes import DType
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ir.sizes import Dim, Size
from oarlock.ops.define.primitive import Primitive, saves
from oarlock.ops.tensor.creation import zeros_of

Results = tuple[tuple[DType, tuple[Size | None, ...]], ...]


class Control(Primitive):
    def __init__(self, name: str, has_effect: bool = False) -> None:
        super().__init__(name)
        self.has_effect = has_effect

    def infer(self, *operands: Spec, results: Results, **attrs: Any) -> tuple[Spec, ...]:
        return tuple(
            Spec([Dim.fresh() if size is None else size for size in shape], dtype)
            for dtype, shape in results
        )


def _own(arrays: Sequence[Array]) -> tuple[Array, ...]:
    """A subgraph may return its inputs and its constants."""
    return tuple(array.copy() for array in arrays)


def _like(operands: Sequence[Tensor], positions: Sequence[int]) -> Results:
    return tuple((operands[at].dtype, operands[at]._shape) for at in positions)


def _gradient(
    function: CompiledFunction, seeded: Sequence[int], wanted: Sequence[int]
) -> CompiledFunction:
    """From the inputs and the gradients of the `seeded` outputs to those of `wanted` inputs."""
    needs = tuple(at in wanted for at in range(len(function.inputs)))
    return function.gradient(tuple(seeded), needs, dense=True).function


class Cond(Control):
    def kernel(
        self,
        pred: Array,
        *operands: Array,
        then: CompiledFunction,
        otherwise: CompiledFunction,
        results: Results,
    ) -> Any:
        return _own((then if pred.item() else otherwise).run(operands))

    @saves("pred", "operands")
    def vjp(self, grads: Any, out: Spec, pred: Tensor, *operands: Tensor, **attrs: Any) -> Any:
        seeded = [at for at, grad in enumerate(grads) if grad is not None]
        wanted = [at for at, x in enumerate(operands) if x._edge is not None]
        parts = cond_ops[False](
            pred,
            *operands,
            *(grads[at] for at in seeded),
            then=_gradient(attrs["then"], seeded, wanted),
            otherwise=_gradient(attrs["otherwise"], seeded, wanted),
            results=_like(operands, wanted),
        )
        return [None, *map(dict(zip(wanted, parts)).get, range(len(operands)))]


def _turns(pred: Array, operands: list[Array], body: CompiledFunction) -> Iterator[list[Array]]:
    """Run the loop, changing `operands` in place. It yields what each turn starts from."""
    while pred.item():
        yield list(operands)
        pred, *carried = body.run(operands)
        operands[: len(carried)] = carried


class WhileLoop(Control):
    def kernel(
        self, pred: Array, *operands: Array, body: CompiledFunction, results: Results
    ) -> Any:
        values = list(operands)
        for _ in _turns(pred, values, body):
            pass
        return _own(values[: len(results)])

    @saves("pred", "operands")
    def vjp(self, grads: Any, out: Spec, pred: Tensor, *operands: Tensor, **attrs: Any) -> Any:
        body: CompiledFunction = attrs["body"]
        specs: Any = out
        carried = [at for at in range(len(grads)) if operands[at].dtype.is_inexact]
        fixed = [at for at in range(len(grads), len(operands)) if operands[at]._edge is not None]
        parts = while_grad_op(
            pred,
            *operands,
            *(zeros_of(specs[at]) if grads[at] is None else grads[at] for at in carried),
            body=body,
            step=_gradient(body, [at + 1 for at in carried], [*carried, *fixed]),
            fixed=tuple(fixed),
            results=_like(operands, [*carried, *fixed]),
        )
        return [None, *map(dict(zip([*carried, *fixed], parts)).get, range(len(operands)))]


class WhileGradient(Control):
    """Runs the loop again, keeping the start of each turn, and then `step` on those in reverse."""

    def kernel(
        self,
        pred: Array,
        *arrays: Array,
        body: CompiledFunction,
        step: CompiledFunction,
        **attrs: Any,
    ) -> Any:
        count = len(body.inputs)
        operands, grads = list(arrays[:count]), list(arrays[count:])
        sums = [np.zeros_like(operands[at]) for at in attrs["fixed"]]
        for start in reversed(list(_turns(pred, operands, body))):
            parts = step.run([*start, *grads])
            grads = parts[: len(grads)]
            for total, part in zip(sums, parts[len(grads) :]):
                total += part
        return (*_own(grads), *sums)

    @saves()
    def vjp(self, grads: Any, out: Spec, *operands: Spec, **attrs: Any) -> Any:
        raise NotImplementedError(
            "a loop in a graph has only a first gradient. Loop a fixed number of times in Python."
        )


# By whether a subgraph has an effect.
cond_ops = {acts: Cond("cond", acts) for acts in (False, True)}
while_ops = {acts: WhileLoop("while_loop", acts) for acts in (False, True)}
while_grad_op = WhileGradient("while_loop_grad")
