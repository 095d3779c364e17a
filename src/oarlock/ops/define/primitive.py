"""Primitives: ops with a shape rule, a reference kernel and a gradient of their own."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from oarlock.autograd.nodes import Node, Output, next_order
from oarlock.autograd.saved import Saved, SavingNode
from oarlock.autograd.tape import attach
from oarlock.core.arrays import is_dense, may_share, on_gpu
from oarlock.core.backend import Kernel, as_reference
from oarlock.core.cache import BoundedCache
from oarlock.core.dispatch import CACHE_SIZE, Attrs, Op, explain, kernel_context, not_a_tensor
from oarlock.core.dtypes import dtype_of, widened
from oarlock.core.places import CPU, common_place
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, edge_of, wrap

F = TypeVar("F", bound=Callable[..., Any])
ON_HOST = (np.ndarray, np.generic)


def saves(*names: str) -> Callable[[F], F]:
    """Declare the parameters of a `vjp` whose values the tape must keep. Without it, all."""

    def declare(vjp: F) -> F:
        assert set(names) <= set(vjp.__code__.co_varnames), f"{vjp.__qualname__} lacks {names}"
        vars(vjp)["saves"] = names
        return vjp

    return declare


class Primitive(Op):
    """An op with its shape rule (`infer`), reference kernel and gradient (`vjp`) in one class."""

    runs_on_host = False  # whether a GPU copies its operands to the host, and its results back
    widens = False  # whether the kernel gets 16-bit floats as float32, to be rounded once after

    def __init__(self, name: str | None = None) -> None:
        self.name = name or re.sub(r"\B(?=[A-Z])", "_", type(self).__name__).lower()
        self._kernels: dict[tuple[Any, ...], Kernel] = BoundedCache(CACHE_SIZE)
        self.shortcuts = BoundedCache(CACHE_SIZE)

    def kernel(self, *args: Any, **kwargs: Any) -> Any:
        """Compute on arrays of any strides. The result is cast to the dtype that `infer` gave."""
        raise NotImplementedError

    # `vjp(grad, out, *inputs, **attrs)` returns a gradient for each input, written with ops: a
    # tensor, None, or a function that makes one and is called only if that input needs it.
    # `@saves` says which parameters get values. The others get only a `Spec`.
    # With several results, `grad` and `out` are tuples, and an unused result's gradient is None.
    vjp: Any = None
    keeps_results: Sequence[bool] = ()  # if `vjp` reads the values of only some of several results

    def apart(self, *args: Any, **kwargs: Any) -> Sequence[int]:
        """For these specs, the axes along which `kernel` treats each position by itself.

        Every operand and result has them. A back end may cut there, to share the work out.
        """
        return ()

    def eager(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        try:
            arrays = [x._data for x in inputs]
            result = self.kernel_for(arrays, attrs)(*arrays)
        except Exception as error:
            for x in inputs:
                if not isinstance(x, Tensor):
                    raise explain(not_a_tensor(x), self.name, ()) from None
            raise explain(error, self.name, inputs) from None
        result = tuple(map(wrap, result)) if type(result) is tuple else wrap(result)
        if state.grad_enabled and any([x._edge or x._view for x in inputs]):
            self.record(inputs, result, attrs)
        return result

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Any:
        return self.kernel_for(arrays, attrs)(*arrays)

    def kernel_for(self, arrays: Sequence[Array], attrs: Attrs) -> Any:
        """The kernel for arrays like these. Checking and choosing happen once for each kind."""
        key = _key(arrays, attrs)
        try:
            return self._kernels[key]
        except KeyError:
            pass
        device = common_place(arrays).device
        kernel = device.primitive(self, [*map(Spec.of, arrays)], attrs)
        kernel = self._kernels[key] = device.accepting(kernel, arrays)
        return kernel

    def shortcut(self, inputs: Sequence[Any], attrs: Attrs) -> tuple[Kernel, Any] | None:
        kernel = self._kernels.get(_key([x._data for x in inputs], attrs))
        if kernel is None:
            return None
        kernel = inspect.unwrap(kernel)  # a shortcut that fails takes the long way, with its guards
        return kernel, lambda inputs, result: self.record(inputs, result, attrs)

    def check_specs(self, specs: Sequence[Spec], attrs: Attrs) -> None:
        """Raise for inputs that a tuned kernel, which trusts its shapes, must not get."""
        self.infer(*specs, **attrs)

    def select(self, specs: Sequence[Spec], attrs: Attrs) -> Any:
        """Check the inputs, and choose the kernel for arrays in main memory."""
        result = self.infer(*specs, **attrs)
        return CPU.device.select(self, specs, attrs) or self.reference(specs, attrs, result)

    def reference(self, specs: Sequence[Spec], attrs: Attrs, result: Any) -> Kernel:
        """The reference kernel, made to return fresh arrays of the inferred dtypes."""
        kernel = functools.partial(self.kernel, **attrs)
        dtypes = [widened(spec.dtype).numpy for spec in specs]
        widen = self.widens and any(spec.dtype.is_narrow for spec in specs)

        def compute(*arrays: Array) -> Any:
            values = kernel(*(map(_as_dtype, arrays, dtypes) if widen else arrays))
            if type(result) is tuple:
                return tuple(_fresh(value, spec, arrays) for value, spec in zip(values, result))
            return _fresh(values, result, arrays)

        return as_reference(lambda *arrays: kernel_context.copy().run(compute, *arrays))

    def record(self, inputs: Sequence[Any], result: Any, attrs: Attrs) -> None:
        edges = [*map(edge_of, inputs)]
        if self.vjp is not None and edges.count(None) < len(edges):
            attach(PrimitiveNode(self, edges, inputs, result, attrs), result)

    @functools.lru_cache(4096)  # noqa: B019  (ops are never freed)
    def keeps(self, results: int, inputs: int) -> list[bool]:
        """Whether `vjp` reads the values of each result, and then of each input."""
        parameters = list(inspect.signature(self.vjp).parameters.values())[1:]
        positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
        saved = getattr(self.vjp, "saves", None)
        out, *reads = [saved is None or p.name in saved for p in positional]
        return [*(self.keeps_results or [out] * results), *(reads + reads[-1:] * inputs)[:inputs]]

    def gradients(self, grad: Any, out: Any, inputs: list[Any], needs: Any, attrs: Attrs) -> Any:
        grads = self.vjp(grad, out, *inputs, **attrs)
        if not isinstance(grads, tuple | list):
            grads = (grads,)
        return [
            (part if part is None or isinstance(part, Tensor) else part()) if need else None
            for need, part in zip(needs, grads)
        ]


class AlongAxis(Primitive):
    """It works on each line along its `axis`, which its results keep."""

    def apart(self, x: Spec, *others: Spec, axis: int, **attrs: Any) -> Sequence[int]:
        return [other for other in range(x.ndim) if other != axis]


def _key(arrays: Sequence[Array], attrs: Attrs) -> tuple[Any, ...]:
    key = [*attrs, *attrs.values()]
    for array in arrays:
        key += (array.shape, array.dtype, type(array))
    return tuple(key) if arrays else (*key, state.place.device)


def _as_dtype(array: Array, dtype: Any) -> Array:
    return array.astype(dtype, copy=False)


def _fresh(value: Any, spec: Spec, inputs: Sequence[Array]) -> Array:
    if not isinstance(value, ON_HOST) and on_gpu(value):
        if value.dtype != spec.dtype.numpy:
            return value.astype(spec.dtype.numpy)
        borrowed = any(value is x or may_share(value, x) for x in inputs)
        return value.copy() if borrowed or not is_dense(value) else value
    array = np.asarray(value)
    if array.dtype != spec.dtype.numpy:
        return array.astype(spec.dtype.numpy)
    if array.base is None:
        return array.copy() if any(array is x for x in inputs) else array
    borrowed = not array.flags.writeable or any(np.may_share_memory(array, x) for x in inputs)
    return array.copy() if borrowed or not is_dense(array) else array


class PrimitiveNode(SavingNode):
    def __init__(
        self,
        op: Primitive,
        edges: Sequence[Node | None],
        inputs: Sequence[Tensor],
        result: Any,
        attrs: Attrs,
    ) -> None:
        self.op, self.name, self.edges, self.attrs = op, op.name, edges, attrs
        self.order = next_order()
        self.count = len(result) if type(result) is tuple else None
        values = (result, *inputs) if self.count is None else (*result, *inputs)
        saved = self.saved = []
        for x, keep in zip(values, op.keeps(self.count or 1, len(inputs))):
            data = x._data
            saved.append(Saved(x) if keep else Spec(data.shape, dtype_of(data.dtype)))

    def backward(self, grad: Any, needs: Sequence[bool]) -> Sequence[Any]:
        count = self.count
        own = [self] if count is None else [Output(self, position) for position in range(count)]
        values = [
            item.restore(self.name, edge) if type(item) is Saved else item
            for item, edge in zip(self.take_saved(), (*own, *self.edges))
        ]
        if count is None:
            return self.op.gradients(grad, values[0], values[1:], needs, self.attrs)
        grads = tuple(map(grad.get, range(count)))
        return self.op.gradients(grads, tuple(values[:count]), values[count:], needs, self.attrs)
