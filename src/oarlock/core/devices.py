"""Devices: each owns its memory, and chooses the kernel that an op gets there.

A `Place` is the name by which programs know a device, and `place.device` is the device itself.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from oarlock.core.backend import Epilogue, Kernel

if TYPE_CHECKING:
    from oarlock.core.dispatch import Attrs, Op
    from oarlock.core.dtypes import DType
    from oarlock.core.spec import Spec
    from oarlock.core.tensor import Array
    from oarlock.ir.expression import Expression
    from oarlock.ops.define.primitive import Primitive

Selector = Callable[..., Kernel | None]
S = TypeVar("S", bound=Selector)


class Tuned(NamedTuple):
    """What one kind of device has attached to an op."""

    select: Selector
    takes_epilogue: bool


class Device:
    """Every choice is a pure function of its arguments, so results never depend on history."""

    kind: ClassVar[str]
    xp: Any  # its array module
    allocator: Any  # where the memory of its arrays comes from
    batches = False  # whether a launch costs so much that `together` is worth its table

    def take(self, index: int) -> None:
        """Compute on the device of that number from now on."""

    # Memory.

    def holds(self, array: Any) -> bool:
        """Whether this is an array in its memory."""
        return type(array) is self.xp.ndarray

    def filled(self, shape: Sequence[int], element: Array) -> Array:
        """An array of copies of a 0-d NumPy array."""
        raise NotImplementedError

    def lasting(self, x: Array) -> Array:
        """A row-major copy to keep. In a pool it would pin the block that it was cut from."""
        return x.copy()

    def copy(self, out: Array, x: Array) -> None:
        """Between two of its arrays of one shape and dtype, which do not overlap."""
        out[...] = x

    def upload(self, array: Array) -> Array:
        """A row-major copy of a NumPy array."""
        raise NotImplementedError

    def download(self, array: Array) -> Array:
        """A row-major copy of one of its arrays, in main memory."""
        raise NotImplementedError

    def synchronize(self) -> None:
        """Wait for the kernels that it has been given."""

    def publish(self) -> None:
        """Follow the filling of arrays that are kept, and that any stream may then read."""

    def report(self) -> None:
        """After a wait, raise what those kernels have found wrong."""

    # Kernels.

    @classmethod
    def tuned(cls, *ops: Op, epilogue: bool = False) -> Callable[[S], S]:
        """Attach a selector to these ops. It gets checked specs and attributes, once a shape.

        It returns a function of arrays, which may have any strides, or None for the reference
        kernel. With `epilogue`, it also takes an `Epilogue` under that keyword.
        """

        def attach(selector: S) -> S:
            for op in ops:
                op.tuned = {**op.tuned, cls.kind: Tuned(selector, epilogue)}
            return selector

        return attach

    def has_kernel(self, op: Op) -> bool:
        """Whether `select` may give a kernel for that op."""
        return self.kind in op.tuned

    def takes_epilogue(self, op: Op) -> bool:
        """Whether `select` may give one kernel for that op, in float32, and a loop after it."""
        return self.has_kernel(op) and op.tuned[self.kind].takes_epilogue

    def select(
        self, op: Op, specs: Sequence[Spec], attrs: Attrs, epilogue: Epilogue | None = None
    ) -> Kernel | None:
        """A tuned kernel for such inputs, if there is one. An epilogue's operands come last."""
        if epilogue is None:
            return op.tuned[self.kind].select(*specs, **attrs) if self.has_kernel(op) else None
        if not self.takes_epilogue(op):
            return None
        return op.tuned[self.kind].select(*specs, epilogue=epilogue, **attrs)

    def packed(self, weight: Array, **attrs: Any) -> Array | None:
        """A float32 weight of [outputs, inputs, ...] as the panels of `passes/packing.py`.

        `attrs` are those of its product or convolution. None leaves the weight as it is.
        """
        return None

    def integer_panels(self, levels: Array) -> Array:
        """Those of `passes/integers.py`, from [outputs, inputs, ...], if it has their kernels."""
        raise NotImplementedError

    def expecting(self, steps: Callable[[], Iterable[Callable[[], Any]]]) -> Any:
        """A block that is going to choose and run kernels, which these steps do on dummies."""
        return contextlib.nullcontext()

    def replayed(self, kernel: Kernel, operands: Sequence[Any], varying: Sequence[bool]) -> Kernel:
        """A kernel for these operands, made quicker for calls that are alike."""
        return kernel

    def primitive(self, op: Primitive, specs: Sequence[Spec], attrs: Attrs) -> Kernel:
        """Check the inputs, and return the op's kernel for them, tuned or not."""
        raise NotImplementedError

    def elementwise(self, name: str, expression: Expression) -> Kernel:
        """A kernel that evaluates the expression over operands that broadcast."""
        raise NotImplementedError

    def update(self, expression: Expression) -> Kernel:
        """As `elementwise`, but the results overwrite the leading operands."""
        raise NotImplementedError

    def together(
        self, expression: Expression, calls: Sequence[Sequence[Any]], in_place: bool
    ) -> list[Array]:
        """`elementwise` or `update` on several independent sets of operands, if it `batches`."""
        raise NotImplementedError

    def changer(self, op: Any, dtype: DType) -> Kernel | None:
        """What makes that `PartialWrite` in place, or None if only a copy can be changed."""
        return op.change

    def deferring(self, kernel: Kernel, op: str) -> Kernel:
        """One of its kernels, allowed to report a bad index of that op at the next wait."""
        return kernel

    def can_fuse(self, expression: Expression) -> bool:
        """Whether the expression can be one generated loop. Such a loop never fails."""
        raise NotImplementedError

    def accepting(self, kernel: Kernel, operands: Sequence[Any]) -> Kernel:
        """One of its kernels, for operands like these, which may be 0-d arrays on the host."""
        return kernel
