"""A tensor without its values."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from oarlock.core.dtypes import DType, dtype_of

if TYPE_CHECKING:
    from oarlock.core.tensor import Array
    from oarlock.ir.sizes import Shape, Size


class Spec:
    """A shape, which may hold unknown sizes, and a dtype."""

    __slots__ = ("dtype", "shape")

    def __init__(self, shape: Iterable[Size], dtype: DType) -> None:
        self.shape: Shape = tuple(shape)
        self.dtype = dtype

    @staticmethod
    def of(data: Array | Spec) -> Spec:
        """The spec of an array or of a graph's value."""
        return Spec(data.shape, dtype_of(data.dtype))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"{self.dtype.label}{list(self.shape)}"


if TYPE_CHECKING:

    class ArraySpec(Spec):
        """The spec of an array, as a kernel's selector gets it: every size is known."""

        shape: tuple[int, ...]

        @property
        def size(self) -> int: ...

else:
    ArraySpec = Spec
