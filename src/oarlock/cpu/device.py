"""The processor as a device."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.devices import Device
from oarlock.core.dispatch import Attrs, Op, kernel_context
from oarlock.core.dtypes import dtype_of
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.cpu import ahead, loops, memory, pieces, replay, runtime, widening
from oarlock.cpu.compiler import GenerationError
from oarlock.ir.expression import Expression
from oarlock.ops.define.primitive import Primitive

LARGE_FILL = 1 << 18  # elements, which are worth all threads


class Cpu(Device):
    """Without llvmlite, or where generated code cannot run, it has only reference kernels."""

    kind = "cpu"
    xp = np
    allocator = kernel_context  # in which NumPy takes its blocks from the pool of `memory.py`

    def filled(self, shape: Sequence[int], element: Any) -> Array:
        array = self.allocator.copy().run(np.empty, shape, element.dtype)
        if array.size < LARGE_FILL:
            array[...] = element
        else:
            self.copy(array, np.broadcast_to(element, shape))
        return array

    def lasting(self, x: Array) -> Array:
        if x.nbytes < memory.POOLED_BYTES:
            return x.copy()
        self.copy(out := memory.permanent(x.shape, dtype_of(x.dtype)), x)
        return out

    def copy(self, out: Array, x: Array) -> None:
        if runtime.is_available():
            from oarlock.cpu.kernels.copying import copy_into

            with contextlib.suppress(GenerationError):
                copy_into(out, x)
                return
        out[...] = x

    def has_kernel(self, op: Op) -> bool:
        return self.kind in op.tuned and runtime.is_available()

    def select(
        self, op: Op, specs: Sequence[Spec], attrs: Attrs, epilogue: Epilogue | None = None
    ) -> Kernel | None:
        try:
            kernel = super().select(op, specs, attrs, epilogue)
            if kernel is None and epilogue is None and any(x.dtype.is_half for x in specs):
                kernel = self._widening(op, specs, attrs)
            if kernel is None and epilogue is None and runtime.is_available():
                kernel = pieces.of_primitive(op, specs, attrs)
        except GenerationError as error:
            runtime.warn_of_fallback(error)
            return None
        return kernel and runtime.or_reference(
            kernel, functools.partial(_reference, op, specs, attrs, epilogue)
        )

    def _widening(self, op: Op, specs: Sequence[Spec], attrs: Attrs) -> Kernel | None:
        if not (isinstance(op, Primitive) and op.widens and self.has_kernel(op)):
            return None
        result = op.infer(*specs, **attrs)
        select = functools.partial(op.tuned[self.kind].select, **attrs)
        return widening.in_float32(select, specs, getattr(result, "result", result))

    def packed(self, weight: Array, **attrs: Any) -> Array | None:
        from oarlock.cpu.conv.choice import packed

        try:
            return packed(weight, **attrs)
        except GenerationError as error:
            runtime.warn_of_fallback(error)
            return None

    def integer_panels(self, levels: Array) -> Array:
        from oarlock.cpu.gemm.integer import panels_of

        return panels_of(levels)

    def expecting(self, steps: ahead.Steps) -> Any:
        return ahead.expecting(steps)

    def replayed(self, kernel: Kernel, operands: Sequence[Any], varying: Sequence[bool]) -> Kernel:
        return replay.replayed(kernel, operands, varying) if runtime.is_available() else kernel

    def primitive(self, op: Primitive, specs: Sequence[Spec], attrs: Attrs) -> Kernel:
        return op.select(specs, attrs)

    def elementwise(self, name: str, expression: Expression) -> Kernel:
        if not runtime.is_available():
            return expression.reference
        return loops.select_kernel(name, expression)

    def update(self, expression: Expression) -> Kernel:
        if not runtime.is_available():
            return expression.reference_update
        return loops.select_update(expression)

    def can_fuse(self, expression: Expression) -> bool:
        return runtime.is_available() and loops.can_generate(expression)


def _reference(op: Op, specs: Sequence[Spec], attrs: Attrs, epilogue: Epilogue | None) -> Kernel:
    assert isinstance(op, Primitive)
    kernel = op.reference(specs, attrs, op.infer(*specs, **attrs))
    if epilogue is None:
        return kernel

    def with_epilogue(*operands: Any) -> Any:
        others = list(operands[len(specs) :])
        others.insert(epilogue.position, kernel(*operands[: len(specs)]))
        return epilogue.expression.reference(*others)

    return with_epilogue
