"""Cutting a tensor into a list of parts."""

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
from oarlock.ir.sizes import dim_max, dim_min
from oarlock.ops.define import (
    IntArray,
    IntLike,
    IntScalar,
    Primitive,
    Size,
    Spec,
    Tensor,
    as_int,
    as_ints,
    method,
    native,
    public,
    saves,
    surely,
    violated,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.define.views import copy_op, relayout
from oarlock.ops.index.subscripts import range_entry, signed_ints
from oarlock.ops.shape.slice import along
from oarlock.ops.tensor.creation import zeros_of

SMALL = 1 << 15  # elements below which choosing a copy kernel costs more than it saves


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

    @saves()
    def vjp(self, grad: Any, out: Spec, x: Spec, *, axis: int, sizes: tuple[Size, ...]) -> Tensor:
        specs = self.infer(x, axis=axis, sizes=sizes)
        return ops.concat(
            [zeros_of(s) if part is None else part for part, s in zip(grad, specs)], axis
        )


split_op = Split()


def pieces(x: Tensor, axis: int, items: Sequence[Any]) -> list[Tensor]:
    """Views that tile an axis. They share one tape node, so backward is linear in their number."""
    if x._pending and state.mode.defers:
        return list(state.mode.apply(_pieces, (x,), {"axis": axis, "items": tuple(items)}))
    parts = [along(x, axis, item) for item in items]
    x = state.mode.lift(x)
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
    return [join([grads[at] if at in grads else zeros_of(s) for at, s in enumerate(specs)], axis)]


def sections(x: Tensor, axis: int, sizes: Sequence[Size]) -> list[Tensor]:
    items, start = [], 0
    for size in sizes:
        items.append((start, size, 1))
        start += size
    return pieces(x, axis, items)


@public(method=True)
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """Return a view for each position of `axis`, without that axis.

    >>> [row.tolist() for row in paddle.unbind(paddle.to_tensor([[1, 2], [3, 4]]))]
    [[1, 2], [3, 4]]
    """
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


@public(method=True)
def chunk(x: Tensor, chunks: int, axis: IntLike = 0, name: str | None = None) -> list[Tensor]:
    """Cut `x` into `chunks` equal copies. For sizes that do not divide, use `tensor_split`."""
    return split(x, as_int(chunks, "chunks"), axis)


@method
def split_with_sizes(self: Tensor, split_sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    """Cut this tensor into views of the given sizes."""
    axis, sizes = axis_of(self, dim), as_ints(split_sizes, "each size")
    if any(violated(size < 0) for size in sizes) or violated(sum(sizes) != self._shape[axis]):
        raise ValueError(
            f"split_with_sizes: sizes {list(sizes)} do not add up to axis {axis} of shape "
            f"{list(self._shape)}."
        )
    return sections(self, axis, sizes)


@public(method=True)
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """Return a copy of each position of `axis`. `num` states their number if that is unknown."""
    axis = axis_of(x, axis)
    if num is not None:
        if violated(x._shape[axis] != num):
            raise ValueError(f"num is {num}, but axis {axis} has size {x._shape[axis]}.")
        x = along(x, axis, (0, num, 1))
    return [copy_op(part) for part in unbind(x, axis)]


_CUTS = dict.fromkeys(("indices_or_sections", "sections", "indices"), "num_or_indices")


@public(method=True, aliases=_CUTS)
def tensor_split(
    x: Tensor, num_or_indices: int | Sequence[int], axis: IntLike = 0, name: str | None = None
) -> list[Tensor]:
    """Cut `x` into a number of nearly equal copies, the larger first, or into views at positions.

    >>> [part.tolist() for part in paddle.tensor_split(paddle.arange(5), 3)]
    [[0, 1], [2, 3], [4]]
    """
    axis = axis_of(x, axis)
    length = x._shape[axis]
    if isinstance(num_or_indices, list | tuple) or getattr(num_or_indices, "ndim", None):
        cuts: list[Size | None] = [None, *signed_ints(num_or_indices, "each position"), None]
        entries = [range_entry(start, end, 1, length) for start, end in zip(cuts, cuts[1:])]  # noqa: RUF007
        return [along(x, axis, entry) for entry in entries]
    count = as_int(num_or_indices, "the number of parts")
    if count <= 0:
        raise ValueError(f"the number of parts must be positive, got {count}.")
    extra = [dim_min(dim_max(length % count - at, 0), 1) for at in range(count)]
    return list(split_op(x, axis=axis, sizes=tuple([length // count + one for one in extra])))


def _split_axis(x: Tensor, cuts: Any, axis: int) -> list[Tensor]:
    if x.ndim <= axis:
        raise ValueError(f"expected at least {axis + 1} axes, got shape {list(x._shape)}.")
    return tensor_split(x, cuts, axis)


@public(method=True, aliases=_CUTS)
def hsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 1, or along the only axis of a vector."""
    return _split_axis(x, num_or_indices, int(x.ndim > 1))


@public(method=True, aliases=_CUTS)
def vsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 0 of at least two."""
    if x.ndim < 2:
        raise ValueError(f"expected at least 2 axes, got shape {list(x._shape)}.")
    return tensor_split(x, num_or_indices, 0)


@public(method=True, aliases=_CUTS)
def dsplit(x: Tensor, num_or_indices: int | Sequence[int], name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 2."""
    return _split_axis(x, num_or_indices, 2)


# Paddle's op types.


MAX_LIST = 1 << 20  # tensors in a list that a model makes


@native(results="Y")
def unstack_native(x: Tensor, axis: int = 0, num: int = 0) -> list[Tensor]:
    return unstack(x, axis, num or None)


@native(slots={"input": "X"})
def unbind_native(input: Tensor, axis: int = 0) -> list[Tensor]:
    return unbind(input, axis)


@native(tensors={"sections": "SectionsTensorList", "axis": "AxisTensor"})
def split_native(
    x: Tensor, sections: IntArray = [], axis: IntScalar = 0, *, num: int = 0
) -> list[Tensor]:
    if num:
        return split_with_num_native(x, num, axis)
    return split(x, unbind(sections) if isinstance(sections, Tensor) else sections, axis)


@native(legacy=None)
def split_with_num_native(x: Tensor, num: int, axis: IntScalar) -> list[Tensor]:
    if num > MAX_LIST:
        raise ValueError(f"a list may hold {MAX_LIST} tensors, got {num}.")
    return split(x, num, axis)
