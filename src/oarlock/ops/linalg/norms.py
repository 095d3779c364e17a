"""Norms of vectors and matrices, and distances."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import broadcast_shapes
from oarlock.ops.define import (
    REAL_FLOAT,
    AxesLike,
    DTypeLike,
    IntArray,
    Tensor,
    as_axes,
    as_axis,
    as_ints,
    check_choice,
    composite,
    elementwise,
    native,
    public,
    surely,
    violated,
)
from oarlock.ops.define.arguments import IntLike
from oarlock.ops.define.fused_sum import fused_sum_op
from oarlock.ops.linalg.common import all_floating, as_column, as_row, matrix_sizes, transposed
from oarlock.ops.linalg.solving import inverse
from oarlock.ops.linalg.spectra import svdvals
from oarlock.ops.math.arithmetic import multiply_op
from oarlock.ops.math.reductions import Axes, max_op, min_op, reduced_shape, restore_axes, sum_op
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.tensor.casts import floating
from oarlock.ops.tensor.gradients import detach

MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
FUSED_FROM = 1 << 17  # elements, whose squares are not worth storing


def largest(x: Tensor, axes: Axes, keepdim: bool = False, sign: float = 1) -> Tensor:
    """The largest of some sizes, or with a negative `sign` the smallest. Of none it is 0."""
    empty = any(surely(x._shape[axis] == 0) for axis in axes)
    return (sum_op if empty else max_op if sign > 0 else min_op)(x, axes=axes, keepdim=keepdim)


@composite()
def p_norm_op(x: Tensor, *, p: float, axes: Axes, keepdim: bool) -> Tensor:
    if p == 2 and not x.dtype.is_complex and surely(math.prod(x._shape) >= FUSED_FROM):
        (squares,) = fused_sum_op(x, x, of=multiply_op, axes=axes)
        return with_shape(ops.sqrt(squares), reduced_shape(x._shape, axes, keepdim))
    if p == 2:
        return ops.sqrt(sum_op(ops.real(x * ops.conj(x)), axes=axes, keepdim=keepdim))
    return sum_op(ops.abs(x) ** p, axes=axes, keepdim=keepdim) ** (1 / p)


@p_norm_op.gradient
def _(grad: Tensor, out: Tensor, x: Tensor, *, p: float, axes: Axes, keepdim: bool) -> Tensor:
    """It is 0 at zeros, where the derived gradient is NaN."""
    grad, out = (restore_axes(t, x._shape, axes) for t in (grad, out))
    ratio = x / ops.where(out == 0, math.inf, out)
    if p != 2:
        ratio = ratio * ops.where(ratio == 0, 1, ops.abs(ratio)) ** (p - 2)
    return grad * ratio


def _vector_norm(x: Tensor, p: float | str, axes: Axes, keepdim: bool) -> Tensor:
    if isinstance(p, str):
        raise ValueError(f"the order of a vector's norm must be a number, got {p!r}.")
    p, keepdim = float(p), bool(keepdim)
    if p not in (0, 1) and not math.isinf(p):
        return p_norm_op(x, p=p, axes=axes, keepdim=keepdim)
    sizes = ops.abs(x)
    if math.isinf(p):
        return largest(sizes, axes, keepdim, p)
    return sum_op(sizes if p else ops.sign(sizes), axes=axes, keepdim=keepdim)


@public(aliases={"ord": "p"})
def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: AxesLike = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return the `p`-norm of the elements along `axis`, or of all. Order 0 counts the nonzero."""
    x = floating(x if dtype is None else ops.cast(x, dtype))
    return _vector_norm(x, p, as_axes(axis, x.ndim), keepdim)


@public(aliases={"ord": "p"})
def matrix_norm(
    x: Tensor,
    p: float | str = "fro",
    axis: Sequence[IntLike] = [-2, -1],
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return a norm of matrices on two axes: "fro", "nuc", or that which order `p` induces."""
    check_choice("p", p, MATRIX_ORDERS)
    x, axes = floating(x), as_axes(axis, x.ndim)
    if len(axes) != 2 or len(as_ints(axis)) != 2:
        raise ValueError(f"a matrix has two axes, got {axis} of shape {list(x._shape)}.")
    if p == "fro":
        return _vector_norm(x, 2, axes, keepdim)
    rows, columns = (as_axis(at, x.ndim) for at in as_ints(axis))
    order = (*(at for at in range(x.ndim) if at not in axes), rows, columns)
    matrices = ops.transpose(x, order)
    if isinstance(p, str):
        result = ops.sum(svdvals(matrices), -1)
    else:
        sizes = svdvals(matrices) if abs(p) == 2 else ops.sum(ops.abs(matrices), -1 - (abs(p) == 1))
        result = largest(sizes, (sizes.ndim - 1,), sign=p)
    return with_shape(result, reduced_shape(x._shape, axes, True)) if keepdim else result


@public(method=True, aliases={"ord": "p", "A": "x"})
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: AxesLike = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `matrix_norm` if `axis` names two axes or `p` is "nuc", and else `vector_norm`.

    >>> paddle.norm(paddle.to_tensor([[3.0, 4.0], [0.0, 1.0]]), axis=1).tolist()
    [5.0, 1.0]
    """
    x, p = floating(x if dtype is None else ops.cast(x, dtype)), 2 if p is None else p
    if axis is None and p == "nuc":
        return matrix_norm(x, p, range(x.ndim), keepdim)
    if axis is not None and len(given := as_ints(axis)) == 2:
        return matrix_norm(x, p, given, keepdim)
    return _vector_norm(x, 2 if p == "fro" else p, as_axes(axis, x.ndim), keepdim)


@public(method=True)
def cond(x: Tensor, p: float | str | None = None, name: str | None = None) -> Tensor:
    """Return the condition number in a `matrix_norm`, by default of order 2."""
    if p not in (None, 2, -2):
        return matrix_norm(x, p) * matrix_norm(inverse(x), p)
    values = svdvals(x)
    high, low = (largest(values, (values.ndim - 1,), sign=sign) for sign in (1, -1))
    return low / high if p == -2 else high / low


@public(method=True)
def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """Return the `p`-norm of all of ``x - y``."""
    x, y = all_floating(x, y)
    return vector_norm(x - y, p)


def _check_order(p: float) -> None:
    if not p >= 0:
        raise ValueError(f"p cannot be negative, got {p}.")


@elementwise(REAL_FLOAT)
def third_side_op(product: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """From the product of two vectors, and their squares."""
    square = first + second - 2 * product
    return ops.where(square <= 0, 0, ops.sqrt(ops.where(square <= 0, 1, square)))


@composite()
def euclidean_op(x: Tensor, y: Tensor) -> Tensor:
    """Distances between rows by one matrix product. Centring them first limits cancellation."""
    centre = detach(ops.mean(ops.where(ops.isfinite(y), y, 0), -2, keepdim=True))
    centre = ops.where(ops.isfinite(centre), centre, 0)
    x, y = x - centre, y - centre
    return third_side_op(
        x @ transposed(y), as_column(ops.sum(x * x, -1)), as_row(ops.sum(y * y, -1))
    )


@public(method=True, aliases={"x1": "x", "x2": "y"})
def cdist(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: str | None = None,
) -> Tensor:
    """Return the distance from each row of `x` to each row of `y`.

    For order 2 and over 25 rows a matrix product is used, which is faster but less exact near 0.
    """
    always = "use_mm_for_euclid_dist"
    check_choice(
        "compute_mode", compute_mode, (f"{always}_if_necessary", always, f"donot_{always}")
    )
    _check_order(p)
    x, y = all_floating(x, y)
    (left, m, width), (right, n, other) = matrix_sizes(x), matrix_sizes(y)
    broadcast_shapes(left, right)
    if violated(width != other):
        raise ValueError(f"rows must be equally long, got {list(x._shape)} and {list(y._shape)}.")
    many = compute_mode.endswith("necessary") and not (surely(m <= 25) and surely(n <= 25))
    if p == 2 and (many or compute_mode == always) and not x.dtype.is_complex:
        return euclidean_op(x, y)
    return vector_norm(as_row(x) - with_shape(y, (*right, 1, n, width)), p, -1)


@public()
def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """Return the distance from each row to each later row, as one vector."""
    _check_order(p)
    if x.ndim != 2:
        raise ValueError(f"expected a matrix, got shape {list(x._shape)}.")
    x, rows = floating(x), ops.arange(x._shape[0])
    first, second = ops.unbind(ops.nonzero(as_column(rows) < rows), 1)
    pairs = [x._shape[0] * (x._shape[0] - 1) // 2, x._shape[1]]
    return vector_norm(with_shape(ops.gather(x, first) - ops.gather(x, second), pairs), p, -1)


# Paddle's op types.


@native(slots={"axis": "dim"}, hints=("in_dtype", "out_dtype"))
def frobenius_norm_native(
    x: Tensor, axis: IntArray = [0], keep_dim: bool = False, reduce_all: bool = False
) -> Tensor:
    return vector_norm(x, 2, None if reduce_all else axis, keep_dim)


@native(amp="wide")
def dist_native(x: Tensor, y: Tensor, p: float = 2.0) -> Tensor:
    return dist(x, y, p)


@native(amp="wide", functions="norm")
def p_norm_native(
    x: Tensor,
    porder: float = 2.0,
    axis: int = -1,
    epsilon: float = 1e-12,
    keepdim: bool = False,
    asvector: bool = False,
) -> Tensor:
    return vector_norm(x, porder, None if asvector else axis, keepdim)


@native(inplace=True)
def l1_norm_native(x: Tensor) -> Tensor:
    return vector_norm(x, 1)


@native()
def squared_l2_norm_native(x: Tensor) -> Tensor:
    wide = ops.cast(x, dtypes.widened(x.dtype))
    return ops.cast(with_shape(ops.sum(wide * wide), [1]), x.dtype)


@native()
def clip_by_norm_native(x: Tensor, max_norm: float) -> Tensor:
    if not max_norm > 0:
        raise ValueError(f"max_norm must be above 0, got {max_norm}.")
    wide = ops.cast(x, dtypes.widened(x.dtype))
    return ops.cast(wide * (max_norm / ops.clip(vector_norm(wide), min=max_norm)), x.dtype)
