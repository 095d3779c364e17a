"""Writing elements at positions that come from data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.errors import unlabelled, verbatim
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    ArgumentTypeError,
    Array,
    DType,
    Operand,
    Primitive,
    Spec,
    Tensor,
    as_axis,
    check_choice,
    composite,
    native,
    public,
    saves,
    violated,
)
from oarlock.ops.define.arguments import as_operand, axis_of
from oarlock.ops.define.checks import OutOfRangeError
from oarlock.ops.index.gather import (
    as_index_vector,
    check_fits,
    check_range,
    check_same_rank,
    coordinates,
    slice_indices,
    take_along_op,
)
from oarlock.ops.shape.broadcast import broadcast as broadcasted
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.slice import corner

COMBINE = {"add": np.add, "mul": np.multiply, "amax": np.maximum, "amin": np.minimum}
REDUCTIONS = ("assign", "add", "mul", "multiply", "mean", "amax", "amin")


class ScatterAlong(Primitive):
    """Combines `source`, of the shape of `index`, into a copy of `x`, in order along `axis`."""

    widens = True

    def infer(self, x: Spec, index: Spec, source: Spec, *, axis: int, reduce: str) -> Spec:
        check_fits(x, index, axis)
        if shapes_differ(index.shape, source.shape) or source.dtype is not x.dtype:
            raise ValueError(f"values of {source} do not fit indices of {index} into {x}.")
        if x.dtype.is_complex and reduce in ("amax", "amin"):
            raise ArgumentTypeError(f"complex numbers have no order, so {reduce} is not defined.")
        return x

    def kernel(self, x: Array, index: Array, source: Array, *, axis: int, reduce: str) -> Array:
        check_range(index, x.shape[axis], axis)
        result = x.copy()
        if reduce == "assign":
            # NumPy assigns in order only if no operand is laid out backwards.
            result[coordinates(index.copy(), axis)] = source.copy()
        else:
            COMBINE[reduce].at(result, coordinates(index, axis), source)
        return result

    @saves("index")
    def vjp(
        self,
        grad: Tensor,
        out: Spec,
        x: Spec,
        index: Tensor,
        source: Spec,
        *,
        axis: int,
        reduce: str,
    ) -> Any:
        if reduce == "add":
            return grad, None, lambda: take_along_op(grad, index, axis=axis)
        order = broadcasted(ops.tensor.creation.positions(index._shape, axis), index._shape)
        last = scatter_along(ops.full(x.shape, -1, dtypes.int64), index, order, axis, "assign")
        return (
            lambda: ops.where(last < 0, grad, 0),
            None,
            lambda: ops.where(
                take_along_op(last, index, axis=axis) == order,
                take_along_op(grad, index, axis=axis),
                0,
            ),
        )


class ScatterReduce(ScatterAlong):
    """The reductions whose gradients depend on the values."""

    def vjp(  # type: ignore[override]
        self,
        grad: Tensor,
        out: Tensor,
        x: Tensor,
        index: Tensor,
        source: Tensor,
        *,
        axis: int,
        reduce: str,
    ) -> Any:
        if reduce == "mul":
            to_x, to_source = scatter_mul_grad_op(grad, x, index, source, axis=axis)
            return to_x, None, to_source
        own, given = x == out, source == take_along_op(out, index, axis=axis)
        ties = scatter_along(
            ops.cast(own, dtypes.int64), index, ops.cast(given, dtypes.int64), axis, "add"
        )
        share = grad / ops.maximum(ties, 1)
        return (
            ops.where(own, share, 0),
            None,
            ops.where(given, take_along_op(share, index, axis=axis), 0),
        )


@composite()
def scatter_mul_grad_op(
    grad: Tensor, x: Tensor, index: Tensor, source: Tensor, *, axis: int
) -> Any:
    """Each factor gets the product of the others; see `prod_grad_op` for the zeros."""

    def pooled(values: Tensor, start: int, reduce: str) -> Tensor:
        return scatter_along(ops.full(x._shape, start, values.dtype), index, values, axis, reduce)

    def others(values: Tensor) -> Tensor:
        return take_along_op(pooled(values, 0, "add"), index, axis=axis) - values

    zero = source == 0
    nonzero, other_zeros = ops.where(zero, 1, source), others(ops.cast(zero, dtypes.int64))
    factor = ops.where(other_zeros == 1, others(ops.where(zero, source, 0)), other_zeros == 0)
    rest = take_along_op(x * pooled(nonzero, 1, "mul"), index, axis=axis) / nonzero * factor
    to_source = take_along_op(grad, index, axis=axis) * ops.conj(rest)
    return grad * ops.conj(pooled(source, 1, "mul")), to_source


scatter_along_op, scatter_reduce_op = ScatterAlong(), ScatterReduce()


def scatter_along(x: Tensor, index: Tensor, source: Tensor, axis: int, reduce: str) -> Tensor:
    op = scatter_along_op if reduce in ("assign", "add") else scatter_reduce_op
    return op(x, index, source, axis=axis, reduce=reduce)


def _neutral(reduce: str, dtype: DType) -> Any:
    if reduce not in ("amax", "amin"):
        return int(reduce == "mul")
    if dtype.is_integer:
        return np.iinfo(dtype.numpy).min if reduce == "amax" else np.iinfo(dtype.numpy).max
    low, high = (-math.inf, math.inf) if dtype.is_inexact else (False, True)
    return low if reduce == "amax" else high


@composite()
def put_along_axis_op(
    x: Tensor,
    index: Tensor,
    source: Tensor,
    *,
    axis: int,
    reduce: str,
    include_self: bool,
) -> Tensor:
    def put(into: Tensor, values: Any, how: str) -> Tensor:
        if not isinstance(values, Tensor):
            values = broadcasted(ops.full([], values, into.dtype), index._shape)
        return scatter_along(into, index, values, axis, how)

    if not include_self and reduce != "assign":
        x = put(x, _neutral(reduce, x.dtype), "assign")
    if reduce != "mean":
        return put(x, source, reduce)
    count = ops.maximum(put(ops.full(x._shape, int(include_self), dtypes.int64), 1, "add"), 1)
    if x.dtype.is_inexact:
        return put(x, source, "add") / count
    total = put(ops.cast(x, dtypes.int64), ops.cast(source, dtypes.int64), "add")
    return ops.cast(total // count, x.dtype)


def _as_source(values: Any, x: Tensor) -> Tensor:
    values = as_operand(values)
    if not isinstance(values, Tensor):
        return ops.full([], values, x.dtype)
    if dtypes.category(values.dtype) > dtypes.category(x.dtype):
        raise ArgumentTypeError(
            f"{values.dtype.label} values do not fit in a tensor of {x.dtype.label}. "
            "Convert one of them with astype."
        )
    return ops.cast(values, x.dtype)


def put_elements(
    x: Tensor,
    index: Tensor,
    values: Any,
    axis: int,
    reduce: str,
    include_self: bool,
) -> Tensor:
    """Without broadcasting: `values` is one number, or at least as large as `index`."""
    check_choice("reduce", reduce, REDUCTIONS)
    source = _as_source(values, x)
    if source.ndim and source.ndim != index.ndim:
        raise verbatim(ValueError("`index` and `src` must have the same number of dimensions!"))
    if not x.ndim:
        x, index = with_shape(x, [1]), with_shape(index, [1])
        return with_shape(put_elements(x, index, source, axis, reduce, include_self), [])
    for at, (have, wanted) in enumerate(zip(source._shape, index._shape)):
        if violated(wanted > have):
            message = (
                f"Size does not match at dimension {at}: the indices have shape "
                f"{list(index._shape)}, but the values only {list(source._shape)}."
            )
            raise verbatim(RuntimeError(message))
    source = (corner if source.ndim else broadcasted)(source, index._shape)
    reduce = "mul" if reduce == "multiply" else reduce
    if reduce == "assign" or (include_self and reduce != "mean"):
        return scatter_along(x, index, source, axis, reduce)
    return put_along_axis_op(
        x, index, source, axis=axis, reduce=reduce, include_self=bool(include_self)
    )


def _out_of_bounds(error: OutOfRangeError) -> Exception:
    message = f"one of element of index is out of bounds: {unlabelled(error)}"
    return verbatim(OutOfRangeError(message))


def put_as_torch(
    x: Tensor, index: Tensor, values: Any, axis: int, reduce: str, include_self: bool
) -> Tensor:
    """`put_elements`, with the words for a bad index that Paddle's PyTorch-like functions have."""
    try:
        return put_elements(x, index, values, axis, reduce, include_self)
    except OutOfRangeError as error:
        raise _out_of_bounds(error) from None


@public(method=True, inplace=True, aliases={"input": "arr"})
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Operand,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """Put `values` at `indices` along `axis`: the reverse of `take_along_axis`.

    `reduce` is "assign" (the last one wins), "add", "mul", "mean", "amax" or "amin"; the old
    element takes part if `include_self`. Indices broadcast over the other axes, and values to them.

    >>> x = paddle.zeros([2, 3], "int64")
    >>> paddle.put_along_axis(x, paddle.to_tensor([[0, 0]]), 4, 1, "add").tolist()
    [[8, 0, 0], [8, 0, 0]]
    """
    check_same_rank(arr._shape, indices._shape)
    axis = as_axis(axis, arr.ndim)
    if broadcast and arr.ndim:
        shape = (*arr._shape[:axis], indices._shape[axis], *arr._shape[axis + 1 :])
        indices = broadcasted(indices, shape)
        values = broadcasted(_as_source(values, arr), shape)
    put = put_elements if broadcast else put_as_torch
    return put(arr, indices, values, axis, reduce, include_self)


def _scatter_dim(
    input: Tensor, dim: int, index: Tensor, src: Any, reduce: str | None = None
) -> Tensor:
    if input.ndim != index.ndim:
        raise verbatim(ValueError("`index` and `input` must have the same number of dimensions!"))
    if index.dtype not in (dtypes.int32, dtypes.int64):
        message = (
            f"The data type of index should be one of ['int32', 'int64'], not {index.dtype.label}."
        )
        raise verbatim(ArgumentTypeError(message))
    return put_as_torch(input, index, src, as_axis(dim, input.ndim), reduce or "assign", True)


@public(method=True, inplace=True)
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Add each element of `src` at its `index` along `dim`. Nothing broadcasts."""
    try:  # the usual call needs none of the adapting below
        x, places, source = input._data, index._data, src._data
        plain = source.shape == places.shape and source.dtype is x.dtype and x.ndim == places.ndim
    except (AttributeError, TypeError):
        plain = False
    if plain and type(dim) is int and 0 <= dim < x.ndim:
        try:
            return scatter_along_op(input, index, src, axis=dim, reduce="add")
        except OutOfRangeError as error:
            raise _out_of_bounds(error) from None
    return _scatter_dim(input, dim, index, src, "add")


def _route(name: str, args: Any, kwargs: Any) -> Any:
    """Tells the two signatures apart. Programs match these messages."""
    in_place = name.endswith("_")
    first, own, out = (
        ("", "", "") if in_place else ("Tensor input, ", "Tensor x, ", ", Tensor out = None")
    )
    rows = f" - ({own}Tensor index, Tensor updates, bool overwrite, str name = None)"
    if len(args) + len(kwargs) < 2:
        raise verbatim(
            TypeError(
                f"Too few arguments in the function call: {len(args)}, {len(kwargs)}. "
                f"Expect one of: \n - ({first}int dim, Tensor index, Tensor src, *, str reduce, "
                f"Tensor out = None)\n{rows}"
            )
        )
    if "dim" not in kwargs and not (len(args) > 1 and isinstance(args[1], int | np.integer)):
        return None
    has_source = len(args) > 3 or "src" in kwargs
    if has_source and "value" in kwargs:
        message = (
            "`value` is useless when `src` is specified. Be careful for conflicting parameters."
        )
        raise verbatim(TypeError(message))
    if not has_source and "value" not in kwargs:
        raise verbatim(
            TypeError(
                f"'paddle.{'Tensor.' * in_place}{name}' expect one of the following input pattern: "
                f"\n - ({first}int dim, Tensor index, Tensor src (alias value), *, str reduce{out})"
                f"\n{rows}\nHowever, the input pattern does not match, please check."
            )
        )
    return _scatter_dim, args, {"src" if key == "value" else key: v for key, v in kwargs.items()}


@public(method=True, inplace=True, route=_route)
def scatter(
    x: Tensor,
    index: Tensor,
    updates: Tensor,
    overwrite: bool = True,
    name: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Replace row ``index[i]`` of `x` by ``updates[i]``.

    Of several updates to one row the last wins, or with ``overwrite=False`` they are added up.
    ``scatter(input, dim, index, src, reduce=None)`` is PyTorch's form, which works on elements.

    >>> rows, index = paddle.to_tensor([5, 6, 7]), paddle.to_tensor([0, 2, 0])
    >>> paddle.scatter(paddle.ones([3], "int64"), index, rows, overwrite=False).tolist()
    [12, 1, 6]
    """
    axis_of(x, 0)
    updates, vector = _as_source(updates, x), as_index_vector(index)
    if not index.ndim and updates.ndim < x.ndim:
        updates = with_shape(updates, (1, *updates._shape))
    shape = (*vector._shape, *x._shape[1:])
    if (
        updates.ndim != x.ndim
        or shapes_differ(updates._shape[1:], shape[1:])
        or violated(updates._shape[0] < shape[0])
    ):
        raise ValueError(
            f"{shape[0]} indices into shape {list(x._shape)} need updates of shape {list(shape)}, "
            f"got {list(updates._shape)}."
        )
    reduce = "assign" if overwrite else "add"
    return put_elements(x, slice_indices(vector, shape, 0), updates, 0, reduce, False)


# Paddle's op types.


@native(
    slots={
        "arr": "Input",
        "indices": "Index",
        "values": "Value",
        "axis": "Axis",
        "reduce": "Reduce",
        "include_self": "Include_self",
    },
    results="Result",
    inplace=True,
)
def put_along_axis_native(
    arr: Tensor,
    indices: Tensor,
    values: Tensor,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
) -> Tensor:
    return put_along_axis(arr, indices, values, axis, reduce, include_self, broadcast=False)


@native(slots={"index": "Ids"}, inplace=True, amp="always_wide")
def scatter_native(x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True) -> Tensor:
    return scatter(x, index, updates, overwrite)
