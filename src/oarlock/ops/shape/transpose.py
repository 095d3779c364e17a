"""Changing the order of axes. Each result is a view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.core.dispatch import Attrs
from oarlock.core.state import state
from oarlock.ops.define import (
    Array,
    Int32s,
    Spec,
    Tensor,
    ViewOp,
    as_axis,
    as_ints,
    native,
    public,
    saves,
    spread,
)
from oarlock.ops.define.views import view_of


class Transpose(ViewOp):
    never_fails = True

    def infer(self, x: Spec, *, perm: tuple[int, ...]) -> Spec:
        if sorted(perm) != list(range(x.ndim)):
            raise ValueError(
                f"perm must list each of the {x.ndim} axes of shape {list(x.shape)} once, "
                f"got {list(perm)}."
            )
        return Spec([x.shape[axis] for axis in perm], x.dtype)

    def kernel(self, x: Array, *, perm: tuple[int, ...]) -> Array:
        return x.transpose(perm)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec, *, perm: tuple[int, ...]) -> Tensor:
        return transpose_op(grad, perm=inverse_permutation(perm))

    def put(self, x: Tensor, value: Tensor, *, perm: tuple[int, ...]) -> Tensor:
        return transpose_op(value, perm=inverse_permutation(perm))

    def merged(self, first: Attrs, second: Attrs) -> Attrs:
        return {"perm": tuple([first["perm"][axis] for axis in second["perm"]])}


def inverse_permutation(perm: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


transpose_op = Transpose()


def swap_axes(x: Tensor, first: int, second: int) -> Tensor:
    perm = list(range(x.ndim))
    if perm:
        first, second = as_axis(first, x.ndim), as_axis(second, x.ndim)
        perm[first], perm[second] = second, first
    return transpose_op(x, perm=tuple(perm))


def _permuted(x: Tensor, order: Sequence[int]) -> Tensor:
    """A permutation of the leading axes alone leaves the others where they are."""
    ndim = x.ndim
    perm = tuple([as_axis(axis, ndim) for axis in as_ints(order, "each axis")])
    if len(perm) < ndim and sorted(perm) == [*range(len(perm))]:
        perm = (*perm, *range(len(perm), ndim))
    return transpose_op(x, perm=perm)


def _swap(input: Tensor, dim0: int, dim1: int) -> Tensor:
    return swap_axes(input, dim0, dim1)


def _two_axes(name: str, args: Any, kwargs: Any) -> Any:
    if (
        "dim0" in kwargs
        or "dim1" in kwargs
        or (len(args) == 3 and isinstance(args[1], int | np.integer))
    ):
        return _swap, args, kwargs
    return None


@public(method=True, inplace="rebind", route=_two_axes)
def transpose(x: Tensor, perm: Sequence[int], name: str | None = None) -> Tensor:
    """Reorder the axes, so that axis i of the result is axis ``perm[i]``.

    ``transpose(x, dim0, dim1)`` swaps two.

    The result is a view.

    >>> paddle.transpose(paddle.rand([2, 3, 4]), [2, 0, 1]).shape
    paddle.Size([4, 2, 3])
    """
    return _permuted(x, perm)


@public(method=True, inplace="rebind")
def t(input: Tensor, name: str | None = None) -> Tensor:
    """Transpose a matrix. A vector or a number stays as it is."""
    if input.ndim > 2:
        raise ValueError(f"expected at most 2 axes, got shape {list(input._shape)}. Use transpose.")
    return swap_axes(input, 0, -1)


def _reverse_axes(x: Tensor) -> Tensor:
    attrs = {"perm": tuple(range(x.ndim - 1, -1, -1))}
    if not state.mode.traces and not x._pending and type(x._data) is np.ndarray:
        return transpose_op.viewed(x, view_of(x), x._data.T, attrs)
    return transpose_op(x, **attrs)


def _swap_last_axes(x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise ValueError(f"mT: expected at least 2 axes, got shape {list(x._shape)}.")
    return swap_axes(x, -2, -1)


@public(method=True, route=spread(1))
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Reorder the axes, which may be given one by one."""
    return _permuted(input, dims)


def _swapped_pair(name: str, args: Any, kwargs: Any) -> Any:
    if "perm" in kwargs or (len(args) > 1 and isinstance(args[1], list | tuple)):
        return None
    names = {"axis0": "dim0", "axis1": "dim1", "x": "input"}
    return _swap, args, {names.get(key, key): value for key, value in kwargs.items()}


@public(method=True, also=["swapdims"], route=_swapped_pair)
def swapaxes(x: Tensor, perm: Any, name: Any = None) -> Tensor:
    """``swapaxes(x, axis0, axis1)`` swaps two axes. With a list, this is `transpose`."""
    return permute(x, perm)


@public(method=True)
def moveaxis(
    x: Tensor,
    source: int | Sequence[int],
    destination: int | Sequence[int],
    name: str | None = None,
) -> Tensor:
    """Move axes to new places. The others keep their order."""
    old, new = ([as_axis(a, x.ndim) for a in as_ints(given)] for given in (source, destination))
    if not len(set(old)) == len(old) == len(new) == len(set(new)):
        raise ValueError(f"expected as many distinct sources as places, got {old} and {new}.")
    perm = [axis for axis in range(x.ndim) if axis not in old]
    for place, axis in sorted(zip(new, old)):
        perm.insert(place, axis)
    return transpose_op(x, perm=tuple(perm[: x.ndim]))


Tensor.T = property(_reverse_axes, doc="A view with all axes in reverse order.")
Tensor.mT = property(_swap_last_axes, doc="A view with the last two axes swapped.")


# Paddle's op types.


@native(
    legacy=("transpose2", "transpose"),
    slots={"perm": "axis"},
    inplace="rebind",
    hints="data_format",
)
def transpose_native(x: Tensor, perm: Int32s) -> Tensor:
    return transpose(x, perm)
