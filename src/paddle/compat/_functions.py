"""The tensor functions whose meaning in PyTorch differs from that of Paddle's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import Tensor, as_int, as_ints, public, violated
from oarlock.ops.define.arguments import axis_of
from oarlock.ops.linalg import determinants
from oarlock.ops.random.generator import generator

__all__ = ["seed"]


class Picked(NamedTuple):
    values: Tensor
    indices: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def seed() -> int:
    """Seed the generator from the system's entropy, and return the seed."""
    return generator.seed()


@public()
def equal(input: Tensor, other: Tensor) -> bool:
    """Return whether both have the same shape and the same elements."""
    return not shapes_differ(input._shape, other._shape) and bool(ops.all(input == other))


@public()
def slogdet(x: Tensor, out: Sequence[Tensor] | None = None) -> SlogdetResult:
    """Return the sign of each determinant, and the logarithm of its magnitude."""
    sign, logarithm = ops.unbind(determinants.slogdet(x))
    return SlogdetResult(sign, ops.real(logarithm))


@public()
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False, out: Any = None
) -> Picked:
    """Return the sorted values, and where each came from."""
    return Picked(*(f(input, dim, descending, stable) for f in (ops.sort, ops.argsort)))


@public()
def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Cut into parts of these sizes, or of one size with the rest in the last part."""
    length = tensor._shape[axis_of(tensor, dim)]
    if isinstance(split_size_or_sections, list | tuple):
        sizes = list(as_ints(split_size_or_sections))
    elif (size := as_int(split_size_or_sections)) > 0:
        sizes = [size] * (length // size) + [length % size] * (length % size > 0 or not length)
    else:
        raise ValueError(f"the size of a part must be positive, got {size}.")
    if any(violated(size < 0) for size in sizes):
        raise ValueError(f"the sizes of the parts cannot be negative, got {sizes}.")
    return tuple(ops.split(tensor, sizes, dim))


def _extreme(
    functions: Sequence[Callable[..., Tensor]], x: Tensor, dim: Any, keepdim: bool, other: Any
) -> Any:
    overall, position, pairwise = functions
    dim, other = (None, dim) if isinstance(dim, Tensor) else (dim, other)
    if (keepdim and dim is None) or (other is not None and dim is not None):
        raise TypeError("pass nothing more, or `other`, or `dim` and perhaps `keepdim`.")
    if dim is None:
        return overall(x) if other is None else pairwise(x, other)
    indices = position(x, dim, keepdim=True)
    values = ops.take_along_axis(x, indices, dim) if x.ndim else ops.clone(x)
    return Picked(*(y if keepdim else ops.squeeze(y, dim) for y in (values, indices)))


@public()
def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
    out: Any = None,
) -> Any:
    """Return the largest element, those along `dim` with their indices, or the larger of two."""
    return _extreme((ops.max, ops.argmax, ops.maximum), input, dim, keepdim, other)


@public()
def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
    out: Any = None,
) -> Any:
    """`max` for the smallest."""
    return _extreme((ops.min, ops.argmin, ops.minimum), input, dim, keepdim, other)


@public()
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Return the distinct elements or slices. They are in order whatever `sorted` says."""
    return ops.unique(input, False, return_inverse, return_counts, dim)


@public()
def median(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """Return the median, the lower of two, and with `dim` its indices too."""
    result: Any = ops.median(input, dim, keepdim, "min")
    return result if dim is None else Picked(*result)


@public()
def nanmedian(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None
) -> Any:
    """`median` of the elements that are not NaN."""
    result: Any = ops.nanmedian(input, dim, keepdim, "min")
    return result if dim is None else Picked(*result)
