"""``x.size``, which is Paddle's number of elements and, when it is called, PyTorch's shape."""

from __future__ import annotations

import math
from typing import Any

from oarlock.core.dispatch import CACHE_SIZE
from oarlock.core.tensor import Size, Tensor
from oarlock.ir.sizes import Dim, Shape
from oarlock.ops.define import as_axis


class _OfShape:
    _sizes: Shape

    def __call__(self, dim: int | None = None) -> Any:
        """Return the shape, or the size of one axis."""
        if dim is None:
            return Size(self._sizes)
        if not self._sizes:
            raise IndexError(f"size: a 0-d tensor has no axis {dim}.")
        return self._sizes[as_axis(dim, len(self._sizes))]


class Count(_OfShape, int):
    """A number of elements. It is copied and stored as a plain int."""

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return int, (int(self),)


class UnknownCount(_OfShape, Dim):
    """The same of a tensor with an unknown size."""


class _Counts(dict[Shape, Any]):
    """Looking a count up is quicker than multiplying its sizes, and far quicker than making it."""

    def __missing__(self, shape: Shape) -> Any:
        product = math.prod(shape)
        count = UnknownCount(product.terms) if isinstance(product, Dim) else Count(product)
        count._sizes = shape
        if all(type(size) is int for size in shape):
            if len(self) >= CACHE_SIZE:
                self.clear()
            self[shape] = count
        return count


_counts = _Counts()
Tensor.size = property(
    lambda self: _counts[self._shape],
    doc="The number of elements. ``size()`` is the shape, and ``size(dim)`` one axis of it.",
)
