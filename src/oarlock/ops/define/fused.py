"""Ops that the graph compiler makes from several others. They have no gradients of their own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.dispatch import Attrs, Op
from oarlock.core.places import common_place
from oarlock.core.spec import Spec
from oarlock.ir.expression import Expression
from oarlock.ir.sizes import broadcast_shapes
from oarlock.ops.define.elementwise import Elementwise, Kernels
from oarlock.ops.define.primitive import Primitive


class Loop(Elementwise):
    """One expression, over operands of exactly its types. It is its own only variant."""

    def __init__(self, name: str, expression: Expression) -> None:
        self.name, self.expression = name, expression
        self.results = expression.output_dtypes
        self.kernels = Kernels(name, expression)

    def variant(self, operands: Sequence[Any], attrs: Attrs) -> Any:
        return self

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Any:
        return self.kernel_for(arrays, attrs)(*arrays)

    def kernel_for(self, arrays: Sequence[Any], attrs: Attrs) -> Kernel:
        broadcast_shapes(*(x.shape for x in arrays if hasattr(x, "shape")))
        return self.kernels.for_operands(arrays)


class WithEpilogue(Op):
    """A primitive of `count` operands, and a loop over its result and the remaining operands."""

    def __init__(self, first: Primitive, count: int, loop: Loop, position: int) -> None:
        self.name = f"{first.name}+{loop.name}"
        self.first, self.count, self.loop, self.position = first, count, loop, position

    def _around(self, result: Any, operands: Sequence[Any]) -> list[Any]:
        """The loop's operands."""
        rest = operands[self.count :]
        return [*rest[: self.position], result, *rest[self.position :]]

    def infer(self, *operands: Any, **attrs: Any) -> Any:
        result = self.first.infer(*operands[: self.count], **attrs)
        return self.loop.infer(*self._around(getattr(result, "result", result), operands))

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Any:
        return self.kernel_for(arrays, attrs)(*arrays)

    def kernel_for(self, arrays: Sequence[Any], attrs: Attrs) -> Kernel:
        count = self.count
        specs: list[Any] = [Spec.of(x) if hasattr(x, "shape") else None for x in arrays]
        self.first.check_specs(specs[:count], attrs)
        epilogue = Epilogue(self.loop.expression, self.position, specs[count:])
        if kernel := common_place(arrays).device.select(self.first, specs[:count], attrs, epilogue):
            return kernel
        first = self.first.kernel_for(arrays[:count], attrs)
        return lambda *given: self.loop.run(self._around(first(*given[:count]), given), {})
