"""Composite ops: functions of other ops that a graph holds, and a back end may replace, whole."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.autograd.tape import pullback
from oarlock.core import dtypes
from oarlock.core.arrays import may_share
from oarlock.core.dispatch import Attrs
from oarlock.core.locks import cached_property
from oarlock.core.modes import eagerly
from oarlock.core.places import CPU, accelerators, common_place
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, Storage, Tensor, wrap
from oarlock.ir.graph import Expansion
from oarlock.ir.tracer import expand
from oarlock.ops.define.elementwise import cast_op
from oarlock.ops.define.primitive import Primitive, saves


class Composite(Primitive):
    """One body is its shape rule, reference kernel, decomposition and, by default, gradient."""

    takes_any_sizes = False  # whether tracing its body for each new shape would check nothing

    def __init__(
        self, body: Callable[..., Any], widens: bool, statistics: int, inline: bool
    ) -> None:
        super().__init__(body.__name__.removesuffix("_op"))
        self.body, self.widens, self.statistics = body, widens, statistics
        self.inline = inline
        self.vjp = self._derived

    def gradient(self, vjp: Callable[..., Any]) -> Callable[..., Any]:
        """Decorates a `vjp`, as primitives have, to use in place of the derived one."""
        self.vjp = vjp
        return vjp

    def decomposed(self, *inputs: Tensor, **attrs: Any) -> Any:
        """Run the body. Narrow floats compute in float32, and results are rounded once."""
        if not (self.widens and any(x.dtype.is_narrow for x in inputs)):
            return self.body(*inputs, **attrs)
        dtype = next(x.dtype for x in inputs if x.dtype.is_inexact)
        wide = [cast_op(x, dtype=dtypes.float32) if x.dtype.is_narrow else x for x in inputs]
        result = self.body(*wide, **attrs)
        results = list(result) if type(result) is tuple else [result]
        for position in range(len(results) - self.statistics):
            if dtype.is_narrow and results[position].dtype is dtypes.float32:
                results[position] = cast_op(results[position], dtype=dtype)
        return tuple(results) if type(result) is tuple else results[0]

    @cached_property
    def _is_one_node(self) -> bool:
        return self.vjp != self._derived or CPU.device.has_kernel(self)

    def __call__(self, *inputs: Tensor, **attrs: Any) -> Any:
        is_node = not self.inline and (self._is_one_node or state.mode.traces)
        if is_node or (accelerators and state.place.device.has_kernel(self)):
            return Primitive.__call__(self, *inputs, **attrs)
        return self.decomposed(*inputs, **attrs)

    def infer(self, *specs: Spec, **attrs: Any) -> Expansion:
        return expand(functools.partial(self.decomposed, **attrs), specs)

    def check_specs(self, specs: Sequence[Spec], attrs: Attrs) -> None:
        if not (self.takes_any_sizes and all(x.size for x in specs)):
            self.infer(*specs, **attrs)

    def select(self, specs: Sequence[Spec], attrs: Attrs) -> Any:
        if not CPU.device.has_kernel(self):
            return self.reference(specs, attrs, None)
        self.check_specs(specs, attrs)
        return CPU.device.select(self, specs, attrs) or self.reference(specs, attrs, None)

    def reference(self, specs: Sequence[Spec], attrs: Attrs, result: Any) -> Any:
        def compute(*arrays: Array) -> Any:
            with eagerly(grad_enabled=False, place=common_place(arrays)):
                result = self.decomposed(*map(_borrow, arrays), **attrs)
            found: list[Array] = []
            for x in result if type(result) is tuple else [result]:
                aliased = any(may_share(x._data, other) for other in (*arrays, *found))
                strided = x._view is not None and not x._data.flags.c_contiguous
                found.append(x._data.copy() if aliased or strided else x._data)
            return tuple(found) if type(result) is tuple else found[0]

        return compute

    @saves("inputs")
    def _derived(self, grad: Any, out: Spec, *inputs: Tensor, **attrs: Any) -> Any:
        needs = [x._edge is not None and x.dtype.is_inexact for x in inputs]
        grads = grad if type(grad) is tuple else [grad]
        return pullback(functools.partial(self.decomposed, **attrs), inputs, needs, grads)


def _borrow(array: Array) -> Tensor:
    x = wrap(array)
    x._storage = Storage(shared=True)  # so that viewing it keeps its layout
    return x


def composite(
    *, widens: bool = True, statistics: int = 0, inline: bool = False
) -> Callable[[Any], Composite]:
    """Declare a composite: tensors by position, hashable attributes by keyword.

    Pass `widens=False` if it only moves elements. Its last `statistics` results stay in float32.
    With `inline` it is a plain function, even in a graph, except on a GPU that has its kernel.
    """
    return lambda body: Composite(body, widens, statistics, inline)
