"""Constructing a tensor, and replacing its elements or its gradient."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dispatch import not_a_tensor
from oarlock.core.modes import untraced
from oarlock.core.places import as_place
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import edge_of, is_symbolic, wrap
from oarlock.ir.sizes import same_shape, shapes_differ
from oarlock.ops.define import (
    ArgumentTypeError,
    DType,
    DTypeLike,
    FloatScalar,
    Operand,
    PlaceLike,
    ShapeLike,
    Tensor,
    as_dtype,
    method,
    native,
    public,
    unary,
)
from oarlock.ops.define.views import copy_op, detached
from oarlock.ops.define.writes import check_writable, rebind, store_result, write
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.creation import as_value, holds_tensors
from oarlock.ops.tensor.devices import moved
from oarlock.ops.tensor.memory import DenseTensor


class MismatchError(ValueError, AssertionError):
    """New elements that do not have the tensor's shape and dtype."""


def construct(args: tuple[Any, ...], dtype: DType | None, place: PlaceLike = None) -> Tensor:
    """A tensor from no argument, from sizes or from data. Python numbers default to float32."""
    if place is not None:
        with scoped(place=as_place(place)):
            return moved(construct(args, dtype), state.place)
    if all(isinstance(size, int | np.integer) for size in args):
        return ops.zeros(args or [0], dtype or dtypes.float32)
    data, *rest = args
    if rest or not isinstance(data, Tensor | np.ndarray | list | tuple):
        given = ", ".join(type(arg).__name__ for arg in args)
        raise ArgumentTypeError(
            f"Tensor: expected sizes, a list, an array or a tensor, got {given}."
        )
    if isinstance(data, Tensor):
        return ops.cast(detached(data), dtype or data.dtype)
    return ops.to_tensor(data, dtype or (None if isinstance(data, np.ndarray) else dtypes.float32))


@method
def __init__(
    self: Tensor,
    *args: Any,
    data: Any = None,
    value: Any = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike = None,
    device: PlaceLike = None,
    persistable: bool = False,
    zero_copy: bool = False,
    name: str | None = None,
    stop_gradient: bool = True,
    dims: ShapeLike | None = None,
    type: Any = None,
) -> None:
    """``Tensor()`` is empty, ``Tensor(2, 3)`` has that shape, and a list gives float32.

    An array is copied unless `zero_copy` is set, and a tensor is shared without its gradient.
    Paddle's inner form, ``Tensor(dtype, dims, name, type, persistable)``, holds zeros.
    """
    args = (*[given for given in (data, value) if given is not None], *args)
    if args and isinstance(args[0], DType):
        inner: Any = (*args, *(dims, name, type, persistable)[len(args) - 1 :])
        (dtype, dims, name, type, persistable), args = inner, ()
    if dims is not None:
        args = (ops.zeros(dims, dtype),)
    elif args and isinstance(args[0], DenseTensor):
        args = (args[0]._tensor, *args[1:])
    if len(args) > 1 and isinstance(args[0], np.ndarray):
        options: Any = (
            *args[1:],
            *(place, persistable, zero_copy, name, stop_gradient)[len(args) - 1 :],
        )
        place, persistable, zero_copy, name, stop_gradient = options
        args = args[:1]
    elif len(args) > 1 and isinstance(args[0], Tensor):
        args, (place, name) = args[:1], (*args[1:], name)[:2]
    if zero_copy and args and isinstance(args[0], np.ndarray):
        args = (ops.from_numpy(args[0]),)
    built = construct(args, None if dtype is None else as_dtype(dtype), place or device)
    vars(self).update(vars(built))
    self._name, self.persistable, self.stop_gradient = name, bool(persistable), stop_gradient


@public()
def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """Copy a tensor, an array, a list or a number, into `output` if that is given.

    Gradients flow through the copy. Python floats stay float64, and a number gets shape [1].
    """
    if isinstance(x, Tensor):
        result = copy_op(x)
    else:
        listed = [x] if np.isscalar(x) else x
        result = ops.to_tensor(listed if holds_tensors(x) else np.asarray(listed))
    return result if output is None else store_result(output, result, ())


@method
def set_value(self: Tensor, value: Any) -> None:
    """Replace the elements by those of an array or tensor of the same shape and dtype.

    No gradient is recorded, and a static Program does not defer it. A backward pass that needs the
    old elements gets them, or the new ones if a view shares them.
    """
    traced = any(isinstance(x, Tensor) and is_symbolic(x) for x in (self, value))
    block = untraced if state.mode.hides_dims and not traced else scoped
    with block(grad_enabled=False, place=self._place):
        fresh = not isinstance(value, Tensor)
        if fresh:
            value = ops.to_tensor(value, None if isinstance(value, np.ndarray) else self.dtype)
        if value.dtype is not self.dtype or shapes_differ(value._shape, self._shape):
            raise MismatchError(
                f"set_value: the tensor {self.name} is {Spec.of(self._data)}, got "
                f"{Spec.of(value._data)}. Convert the value with astype or reshape."
            )
        write(self, value, fresh=fresh)
        if (storage := self._storage) is not None and storage.shared:
            (first, last), before = storage.excused, storage.version - 1
            storage.excused = first if last == before else before, storage.version


@method
def copy_(
    self: Tensor,
    src: Tensor | None = None,
    blocking: bool = True,
    non_blocking: bool = False,
    *,
    other: Tensor | None = None,
) -> Tensor:
    """Take the elements and the shape of `src` (or `other`). No gradient is recorded.

    This tensor keeps its dtype, unless it is empty, as ``Tensor()`` is.
    """
    if not isinstance(src := other if src is None else src, Tensor):
        raise not_a_tensor(src)
    with scoped(grad_enabled=False):
        is_blank = same_shape(self._shape, (0,)) and not same_shape(src._shape, (0,))
        value = src if is_blank else as_value(src, self)
        if same_shape(value._shape, self._shape):
            write(self, value)
        else:
            rebind(self, copy_op(moved(value, self._place)))
    return self


@method
def fill_(x: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`."""
    check_writable(x)
    if isinstance(value, complex):
        value = as_value(value, x)
    write(x, ops.full_like(x, value), fresh=True)
    return x


@method
def zero_(x: Tensor) -> Tensor:
    """Set every element to zero."""
    return fill_(x, 0)


def _set_data(self: Tensor, value: Tensor) -> None:
    if not isinstance(value, Tensor):
        raise not_a_tensor(value)
    with scoped(grad_enabled=False):
        rebind(self, detached(value))


Tensor.data = property(
    detached, _set_data, doc="The same memory without a gradient. Setting it keeps the gradient."
)


def _let_go(node: Any) -> Tensor | None:
    """Drop a node's gradient, and return a tensor on its memory if anything still sees that."""
    grad, node.grad = node.grad, None
    data, storage = grad._data, grad._storage
    if storage is not None and storage.exported:
        return grad
    held, aliased = weakref.ref(grad), storage and storage.shared and weakref.ref(storage)
    del grad, storage
    if (grad := held()) is None and aliased and (storage := aliased()):
        grad = wrap(data)
        grad._storage = storage
    return grad


@method
def clear_gradient(self: Tensor, set_to_zero: bool = True) -> None:
    """Set `grad` to zeros if there is one, or drop it."""
    node = self._edge or self._parked
    if node is None:
        return
    if state.mode.steps and not is_symbolic(owner := state.mode.steps.outside(self)):
        return state.mode.steps.clear_gradient(owner, set_to_zero)
    if not set_to_zero:
        node.grad = node.zeros = None
    if node.grad is None:
        return
    # Zeros are made only if they are read, so the next backward need not add to them. A gradient
    # that the program still holds is zeroed in place, unless it is part of a higher order's graph.
    node.zeros = node.grad._data.shape, node.grad._data.dtype
    if edge_of(node.grad) is not None:
        node.grad = None
    elif (held := _let_go(node)) is not None:
        with scoped(grad_enabled=False):
            node.grad = zero_(held)


@method
def clear_grad(self: Tensor) -> None:
    """Set `grad` to zeros if there is one."""
    clear_gradient(self)


@method
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Set whether gradients flow to this tensor, and return it."""
    if not isinstance(requires_grad, bool):
        raise TypeError(f"requires_grad must be a bool, got {requires_grad!r}.")
    self.stop_gradient = not requires_grad
    return self


Tensor.requires_grad = property(
    lambda self: edge_of(self) is not None,
    requires_grad_,  # type: ignore[arg-type]
    doc="The opposite of `stop_gradient`.",
)


@method
def detach_(self: Tensor) -> Tensor:
    """Cut this tensor off from the ops that produced it, and return it."""
    edge_of(self)
    self._edge = self._parked = None
    if self._view is not None:
        self._view.own_edge(None)
    return self


@method
def apply(self: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """Return `func` of this tensor, which must not need a gradient."""
    if edge_of(self) is not None:
        raise RuntimeError("apply: this tensor needs a gradient. Call the function on it directly.")
    return func(self)


@method
def apply_(self: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """Replace this tensor, which must not need a gradient, by `func` of it."""
    result = apply(self, func)
    return store_result(self, result, [result])


@method
def reconstruct_from_(self: Tensor, other: Tensor) -> None:
    """Make this handle stand for `other`: its memory, its place in the gradient and its name."""
    rebind(self, with_shape(other, other._shape))
    self._name = other._name


@method
def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Tensor:
    """Return an empty tensor, for `assign` to fill."""
    x = ops.zeros([0], dtype)
    x._name, x.persistable = name, persistable
    return x


# Paddle's op types.


assign_native = unary("assign", assign, inplace=True)
share_data_native = unary("share_data", lambda x: detached(x), inplace=True)


@native(legacy="fill_any", inplace=True, saved=False)
def fill_native(x: Tensor, value: FloatScalar = 0.0) -> Tensor:
    """Still a function of `x`, whose gradient is zero."""
    return ops.where(ops.ones([], dtypes.bool), ops.full([], value, x.dtype), x)


@native(pir=False, results=("Out", "XOut"), hints="share_dims_and_dtype")
def share_buffer_native(x: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """Paddle's planner of memory adds it, to let a later op write where `x` was."""
    return x, x
