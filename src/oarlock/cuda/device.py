"""A GPU as a device. An op gets a tuned kernel, its reference kernel on CuPy, or the host's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import cupy
import cupyx
import numpy as np

from oarlock.codegen import scalars
from oarlock.core.backend import Kernel
from oarlock.core.devices import Device
from oarlock.core.dispatch import Attrs
from oarlock.core.dtypes import DType, bfloat16, dtype_of
from oarlock.core.errors import DeviceError
from oarlock.core.places import CPU, accelerators, move
from oarlock.core.spec import Spec
from oarlock.core.state import scoped
from oarlock.cuda import batches, card, faults, loops
from oarlock.cuda.memory import Pool
from oarlock.ir.expression import Expression, update_with
from oarlock.ops.define.composite import Composite
from oarlock.ops.define.primitive import Primitive
from oarlock.ops.index.scatter import scatter_reduce_op
from oarlock.ops.linalg.factors import cholesky_op
from oarlock.ops.linalg.solving import inverse_op, solve_op

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter")  # of a layer above; on the host
CHECKED_BY_CUSOLVER = {cholesky_op, inverse_op, solve_op}
MAX_OPERANDS = 32  # with their strides, well within the 4 KB of a kernel's parameters


class Gpu(Device):
    kind = "gpu"
    batches = True
    changers: ClassVar[dict[Any, Callable[[DType], Kernel | None]]] = {}

    def __init__(self) -> None:
        self.allocator = Pool()

    @property
    def xp(self) -> Any:
        card.enter()
        return cupy

    def take(self, index: int) -> None:
        if index != card.index and accelerators and self.allocator.current("allocated"):
            raise DeviceError(
                f"this process has tensors on gpu:{card.index}, so it cannot use gpu:{index} too. "
                "Start one process for each card, with paddle.distributed.launch."
            )
        card.choose(index)

    def holds(self, array: Any) -> bool:
        return type(array) is cupy.ndarray

    def filled(self, shape: Sequence[int], element: Any) -> Any:
        """The number travels as a kernel's argument: as its bits, if it is not NumPy's own."""
        _check_dtype(element.dtype)
        plain = element.view(np.uint16) if dtype_of(element.dtype) is bfloat16 else element
        result = cupy.empty(shape, plain.dtype)
        result.fill(plain[()])
        return result if plain is element else result.view(element.dtype)

    def upload(self, array: Any) -> Any:
        if not array.ndim:
            return self.filled((), array)
        _check_dtype(array.dtype)
        return cupy.asarray(np.ascontiguousarray(array))

    def download(self, array: Any) -> Any:
        card.enter()
        faults.report()
        return array.get()

    def synchronize(self) -> None:
        self.xp.cuda.runtime.deviceSynchronize()
        faults.report()

    def publish(self) -> None:
        card.share_with_all_streams()

    def report(self) -> None:
        faults.report()

    def deferring(self, kernel: Kernel, op: str) -> Kernel:
        return functools.partial(faults.deferred, op, kernel)

    def changer(self, op: Any, dtype: DType) -> Kernel | None:
        return self.changers[op](dtype) if op in self.changers else op.change

    def together(
        self, expression: Expression, calls: Sequence[Sequence[Any]], in_place: bool
    ) -> list[Any]:
        return batches.run(expression, calls, in_place)

    def primitive(self, op: Primitive, specs: Sequence[Spec], attrs: Attrs) -> Kernel:
        only_its_body = isinstance(op, Composite) and not self.has_kernel(op)
        result = None if only_its_body else op.infer(*specs, **attrs)
        if kernel := self.select(op, specs, attrs):
            return kernel
        reference = op.reference(specs, attrs, result)
        is_complex_product = op is scatter_reduce_op and specs[0].dtype.is_complex
        if op.runs_on_host or op.name in COLLECTIVES or is_complex_product:
            return functools.partial(self._through_host, reference)
        return functools.partial(_raising, reference) if op in CHECKED_BY_CUSOLVER else reference

    def _through_host(self, kernel: Kernel, *arrays: Any) -> Any:
        with scoped(place=CPU):
            result = kernel(*[move(array, CPU) for array in arrays])
        return tuple(map(self.upload, result)) if type(result) is tuple else self.upload(result)

    def elementwise(self, name: str, expression: Expression) -> Kernel:
        for dtype in expression.output_dtypes:
            _check_dtype(dtype.numpy)
        if self.can_fuse(expression):
            return loops.loop_of(expression)
        return expression.stepwise(self._as_array)

    def update(self, expression: Expression) -> Kernel:
        if self.can_fuse(expression):
            return loops.update_of(expression)
        return functools.partial(update_with, expression.stepwise(self._as_array))

    def _as_array(self, value: Any, dtype: Any) -> Any:
        if not self.holds(value):
            return self.upload(np.asarray(value, dtype))
        return value if dtype is None else value.astype(dtype, copy=False)

    def can_fuse(self, expression: Expression) -> bool:
        operands = len(expression.inputs) + len(expression.outputs)
        return operands <= MAX_OPERANDS and scalars.can_generate(expression)

    def accepting(self, kernel: Kernel, operands: Sequence[Any]) -> Kernel:
        if np.ndarray not in map(type, operands) or hasattr(kernel, "reads_host_keys"):
            return kernel
        return lambda *given: kernel(
            *[self.upload(x) if type(x) is np.ndarray else x for x in given]
        )


def _check_dtype(dtype: Any) -> None:
    if dtype_of(dtype).is_narrow and dtype.itemsize == 1:
        raise DeviceError(f"CuPy has no {dtype.name}. Keep such tensors on the CPU.")


def _raising(kernel: Kernel, *arrays: Any) -> Any:
    with cupyx.errstate(linalg="raise"):  # by default CuPy ignores a singular matrix
        return kernel(*arrays)


tuned = Gpu.tuned
