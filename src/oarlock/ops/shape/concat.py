"""Joining tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.growing import appended
from oarlock.core.modes import EAGER
from oarlock.core.state import state
from oarlock.core.tensor import memory_of
from oarlock.ir.sizes import Size, same_shape, shapes_differ
from oarlock.ops.define import (
    Array,
    IntLike,
    IntScalar,
    Primitive,
    Spec,
    Tensor,
    as_axis,
    as_tensors,
    native,
    public,
    saves,
    truncated,
)
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.define.writes import is_shared
from oarlock.ops.shape.reshape import with_depth, with_rank, with_shape
from oarlock.ops.shape.split import sections
from oarlock.ops.tensor.array import TensorArray

LONG, SHORT = 1 << 15, 32  # a cache has that many elements, and gains that small a part of them


def promoted(*tensors: Tensor) -> list[Tensor]:
    """The tensors in their common dtype."""
    first = tensors[0].dtype
    for x in tensors:
        if x.dtype is not first:
            break
    else:
        return list(tensors)
    dtype = functools.reduce(dtypes.promote, [x.dtype for x in tensors])
    return [ops.cast(x, dtype) for x in tensors]


def _merged(xs: Sequence[Spec], skip: int | None) -> list[Size]:
    """The shape that all have, apart from one axis, with known sizes preferred."""
    shape = list(xs[0].shape)
    for x in xs:
        rests = [[n for at, n in enumerate(s) if at != skip] for s in (shape, x.shape)]
        if x.ndim != len(shape) or shapes_differ(*rests):
            raise ValueError(
                f"shapes must be equal{'' if skip is None else f' apart from axis {skip}'}, "
                f"got {list(xs[0].shape)} and {list(x.shape)}."
            )
        shape = [m if type(m) is int else n for m, n in zip(shape, x.shape)]
    return shape


class Concat(Primitive):
    never_fails = True

    def infer(self, *xs: Spec, axis: int) -> Spec:
        shape = _merged(xs, axis)
        shape[axis] = sum(x.shape[axis] for x in xs)
        return Spec(shape, xs[0].dtype)

    def kernel(self, *xs: Array, axis: int) -> Array:
        return np.concatenate(xs, axis)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, *xs: Spec, axis: int) -> list[Tensor]:
        return sections(grad, axis, [x.shape[axis] for x in xs])


class Append(Concat):
    """An eager join of a long tensor and a short one. See Note [Growing arrays]."""

    def reference(self, specs: Sequence[Spec], attrs: dict[str, Any], result: Any) -> Any:
        return functools.partial(appended, **attrs)


def _is_cache(x: Tensor, more: Tensor) -> bool:
    """One that has been viewed is likely to be viewed again, which would copy it once more."""
    if state.mode is not EAGER or x._pending or more._pending or is_shared(x):
        return False
    old, new = memory_of(x), memory_of(more)
    if type(old) is not np.ndarray or old.size < LONG or type(new) is not np.ndarray:
        return False
    return new.size * SHORT <= old.size


class Stack(Primitive):
    never_fails = True

    def infer(self, *xs: Spec, axis: int) -> Spec:
        shape = _merged(xs, None)
        return Spec([*shape[:axis], len(xs), *shape[axis:]], xs[0].dtype)

    def kernel(self, *xs: Array, axis: int) -> Array:
        new = (*[slice(None)] * axis, None)
        return np.concatenate([x[new] for x in xs], axis)

    @saves()
    def vjp(self, grad: Tensor, out: Spec, *xs: Spec, axis: int) -> list[Tensor]:
        return ops.unbind(grad, axis)


concat_op, append_op, stack_op = Concat(), Append(), Stack()


@public(method=True, also=["cat", "concatenate"], aliases={"tensors": "x"})
def concat(
    x: Sequence[Tensor], axis: IntLike = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Join tensors along an existing axis. Those of shape [0] are left out, whatever the rank.

    Their other axes must agree.

    >>> paddle.concat([paddle.ones([2, 3]), paddle.ones([2, 1])], axis=1).shape
    paddle.Size([2, 4])
    """
    if type(x) is not list and isinstance(x, TensorArray):
        return x.concat(axis)
    xs = promoted(*as_tensors(x))
    rank = xs[0].ndim
    for t in xs:
        if t.ndim != rank:
            xs = [t for t in xs if not same_shape(t._shape, (0,))]
            rank = xs[0].ndim
            break
    known = type(axis) is int and 0 <= axis < rank
    own: Any = axis if known else axis_of(xs[0], truncated(axis))
    grows = own < rank - 1 and len(xs) == 2 and _is_cache(*xs)
    return (append_op if grows else concat_op)(*xs, axis=own)


@public(method=True, aliases={"tensors": "x"})
def stack(
    x: Sequence[Tensor], axis: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Join tensors of one shape along a new axis.

    >>> paddle.stack([paddle.to_tensor([1, 2]), paddle.to_tensor([3, 4])], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    if type(x) is not list and isinstance(x, TensorArray):
        return x.stack(axis)
    xs = promoted(*as_tensors(x))
    return stack_op(*xs, axis=as_axis(0 if axis is None else axis, xs[0].ndim + 1))


def _stackable(x: Any) -> list[Tensor]:
    """These functions take NumPy's arrays too."""
    if isinstance(x, list | tuple):
        x = [ops.to_tensor(t) if isinstance(t, np.ndarray) else t for t in x]
    return as_tensors(x)


@public(aliases={"tensors": "x"})
def hstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 1, or end to end if the tensors are vectors or numbers."""
    xs = [with_rank(t, 1) for t in _stackable(x)]
    return concat(xs, int(xs[0].ndim > 1))


@public(also=["row_stack"], aliases={"tensors": "x"})
def vstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 0, with vectors as rows."""
    return concat([with_rank(t, 2) for t in _stackable(x)])


@public(aliases={"tensors": "x"})
def dstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 2, after `atleast_3d`."""
    return concat([with_depth(t) for t in _stackable(x)], 2)


@public(aliases={"tensors": "x"})
def column_stack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 1, with vectors as columns."""
    return concat(
        [t if t.ndim > 1 else with_shape(t, (*t._shape, 1, 1)[:2]) for t in as_tensors(x)], 1
    )


# Paddle's op types.


@native(tensors={"axis": "AxisTensor"})
def concat_native(x: list[Tensor], axis: IntScalar = 0) -> Tensor:
    """Before Paddle 2.5 a number had shape [1], so old models join numbers."""
    return concat([part if part.ndim else with_shape(part, [1]) for part in x], axis)


@native(results="Y")
def stack_native(x: list[Tensor], axis: int = 0) -> Tensor:
    return stack(x, axis)
