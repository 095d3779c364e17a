"""Evenly spaced parts of a tensor."""

from __future__ import annotations

import builtins
import functools
import itertools
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.autograd.nodes import Function, Grads, Output
from oarlock.core.state import state
from oarlock.core.tensor import edge_of
from oarlock.ops.define import (
    Array,
    IntLike,
    Primitive,
    Size,
    Spec,
    Tensor,
    ViewOp,
    as_axis,
    as_int,
    as_ints,
    public,
    surely,
    violated,
)
from oarlock.ops.define.views import relayout
from oarlock.ops.define.writes import PartialWrite

# One entry for each leading axis: a position from 0, which drops the axis, or (start, size, step).
# An entry of None adds an axis of size 1.
Index = tuple[Any, ...]
SMALL = 1 << 15  # elements below which choosing a copy kernel costs more than it saves


def _numpy_index(index: Index) -> tuple[Any, ...]:
    def entry(item: Any) -> Any:
        if type(item) is not tuple:
            return item
        start, size, step = item
        stop = start + size * step
        return (
            builtins.slice(start, stop if stop >= 0 else None, step) if size else builtins.slice(0)
        )

    return (*map(entry, index), ...)


class Slice(ViewOp):
    never_fails = True

    def infer(self, x: Spec, *, index: Index) -> Spec:
        shape, lengths = [], iter(x.shape)
        for item in index:
            if item is None:
                shape.append(1)
                continue
            length = next(lengths)
            start, size, step = item if type(item) is tuple else (item, 1, 1)
            ends = (start, start + (size - 1) * step) if surely(size > 0) else ()
            if surely(size < 0) or any(surely(end < 0) or surely(end >= length) for end in ends):
                raise IndexError(
                    f"{size} elements from position {start} do not fit in an axis of size {length}."
                )
            shape += [size] * (type(item) is tuple)
        return Spec([*shape, *lengths], x.dtype)

    def kernel(self, x: Array, *, index: Index) -> Array:
        return x[_numpy_index(index)]

    def reference(self, specs: Sequence[Spec], attrs: dict[str, Any], result: Any) -> Any:
        index = _numpy_index(attrs["index"])
        return lambda x: x[index]

    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, index: Index) -> Tensor:
        return put_slice_op(ops.creation.zeros_of(x), grad, index=index)

    def put(self, x: Tensor, value: Tensor, *, index: Index) -> Tensor:
        return put_slice_op(x, value, index=index)


class PutSlice(PartialWrite):
    """`x` with a slice replaced by `value`, which broadcasts to it."""

    never_fails = True

    def infer(self, x: Spec, value: Spec, *, index: Index) -> Spec:
        ops.shaping.broadcast_op.infer(value, shape=slice_op.infer(x, index=index).shape)
        return x

    def change(self, x: Array, value: Array, *, index: Index) -> None:
        x[_numpy_index(index)] = value

    def vjp(self, grad: Tensor, out: Spec, x: Spec, value: Spec, *, index: Index) -> Any:
        return (
            lambda: put_slice_op(grad, ops.zeros([], grad.dtype), index=index),
            lambda: ops.reductions.sum_to(slice_op(grad, index=index), value.shape),
        )


class Split(Primitive):
    """Copies of consecutive parts of an axis, whose sizes add up to its own."""

    never_fails = True

    def infer(self, x: Spec, *, axis: int, sizes: tuple[Size, ...]) -> tuple[Spec, ...]:
        return tuple([Spec((*x.shape[:axis], n, *x.shape[axis + 1 :]), x.dtype) for n in sizes])

    def reference(self, specs: Sequence[Spec], attrs: dict[str, Any], result: Any) -> Any:
        before = [builtins.slice(None)] * attrs["axis"]
        bounds = itertools.pairwise([0, *itertools.accumulate(attrs["sizes"])])
        keys = [(*before, builtins.slice(start, end)) for start, end in bounds]
        if specs[0].size < SMALL:
            return lambda x: tuple([x[key].copy() for key in keys])
        return lambda x: tuple([relayout(x[key]) for key in keys])

    def vjp(self, grad: Any, out: Spec, x: Spec, *, axis: int, sizes: tuple[Size, ...]) -> Tensor:
        specs = self.infer(x, axis=axis, sizes=sizes)
        zeros = ops.creation.zeros_of
        return ops.concat(
            [zeros(s) if part is None else part for part, s in zip(grad, specs)], axis
        )


slice_op, put_slice_op, split_op = Slice(), PutSlice(), Split()


def along(x: Tensor, axis: int, item: Any) -> Tensor:
    """Slice one axis by an entry of `Index`."""
    return slice_op(x, index=(*[(0, size, 1) for size in x._shape[:axis]], item))


def corner(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """The leading part of each axis."""
    if all(surely(m == n) for m, n in zip(x._shape, shape)):
        return x
    return slice_op(x, index=tuple([(0, size, 1) for size in shape]))


def pieces(x: Tensor, axis: int, items: Sequence[Any]) -> list[Tensor]:
    """Views that tile an axis. They share one tape node, so backward is linear in their number."""
    if x._pending and state.tracer is None and state.recorder is not None:
        return list(state.recorder.apply(_pieces, (x,), {"axis": axis, "items": tuple(items)}))
    parts = [along(x, axis, item) for item in items]
    if state.tracer is not None:
        x = state.tracer.lift(x)
    if parts and state.grad_enabled and x.dtype.is_inexact and (edge := edge_of(x)):
        join = ops.concat if type(items[0]) is tuple else ops.stack
        specs = [Spec.of(part._data) for part in parts]
        node = Function("split", [edge], functools.partial(_joined, join, specs, axis))
        for position, part in enumerate(parts):
            part._edge = Output(node, position)
    return parts


def _pieces(x: Tensor, *, axis: int, items: Sequence[Any]) -> tuple[Tensor, ...]:
    return tuple(pieces(x, axis, items))


def _joined(join: Any, specs: Sequence[Spec], axis: int, grads: Grads) -> list[Tensor]:
    zeros = ops.creation.zeros_of
    return [join([grads[at] if at in grads else zeros(s) for at, s in enumerate(specs)], axis)]


def axis_of(x: Tensor, axis: IntLike) -> int:
    """`as_axis` for ops that need a real axis."""
    if not x.ndim:
        raise ValueError("a 0-d tensor has no axis to work along. Add one with unsqueeze.")
    return as_axis(axis, x.ndim)


def sections(x: Tensor, axis: int, sizes: Sequence[Size]) -> list[Tensor]:
    items, start = [], 0
    for size in sizes:
        items.append((start, size, 1))
        start += size
    return pieces(x, axis, items)


@public(method=True)
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """Return a view for each position of `axis`, without that axis."""
    axis = axis_of(input, axis)
    return pieces(input, axis, range(input._shape[axis]))


@public(method=True)
def split(
    x: Tensor,
    num_or_sections: IntLike | Sequence[IntLike],
    axis: IntLike = 0,
    name: str | None = None,
) -> list[Tensor]:
    """Cut `x` into a number of equal copies, or into copies of given sizes, of which one may be -1.

    >>> [part.tolist() for part in paddle.split(paddle.arange(5), [2, -1])]
    [[0, 1], [2, 3, 4]]
    """
    axis = axis_of(x, axis)
    length = x._shape[axis]
    if isinstance(num_or_sections, list | tuple):
        given = as_ints(num_or_sections, "each size")
        rest = length - sum(given) - 1
        sizes = [rest if surely(size == -1) else size for size in given]
        valid = sum(surely(size == -1) for size in given) <= 1
    else:
        count = as_int(num_or_sections, "the number of parts")
        valid = count > 0 and not surely(length % count != 0)
        sizes = [length // count] * count if valid else []
    if not valid or violated(sum(sizes) != length) or any(violated(size < 0) for size in sizes):
        raise ValueError(
            f"cannot cut axis {axis} of shape {list(x._shape)} into {num_or_sections}. "
            "Give a number that divides its size, or sizes that add up to it."
        )
    return list(split_op(x, axis=axis, sizes=tuple(sizes)))
