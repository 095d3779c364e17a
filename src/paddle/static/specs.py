"""Descriptions of a graph's inputs."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from oarlock.core.dtypes import DTypeLike, as_dtype
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ir.sizes import Dim


class InputSpec:
    """The shape and dtype of an input. A size of None or -1 may differ from call to call.

    `jit.save` and `to_static` take a list of these.

    >>> paddle.static.InputSpec([None, 3, 32, 32], "float32", "image").shape
    (-1, 3, 32, 32)
    """

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        if not isinstance(shape, list | tuple):
            raise TypeError(f"the shape of an input must be a list or a tuple, got {shape!r}.")
        self.shape = tuple(-1 if size is None else operator.index(size) for size in shape)
        if any(size < -1 for size in self.shape):
            raise ValueError(f"each size of an input must be None, -1 or more, got {list(shape)}.")
        self.dtype, self.name, self.stop_gradient = as_dtype(dtype), name, stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        return cls(tensor.shape, tensor.dtype, name or tensor.name)

    @classmethod
    def from_numpy(cls, ndarray: Array, name: str | None = None) -> InputSpec:
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | Sequence[int]) -> InputSpec:
        """Add a leading axis, in place."""
        (size,) = batch_size if isinstance(batch_size, Sequence) else [batch_size]
        self.shape = (operator.index(size), *self.shape)
        return self

    def unbatch(self) -> InputSpec:
        """Drop the leading axis, in place."""
        if not self.shape:
            raise ValueError("unbatch: a 0-d input has no axis to drop.")
        self.shape = self.shape[1:]
        return self

    def _fields(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.name, self.stop_gradient

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputSpec) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype, self.stop_gradient))

    def __repr__(self) -> str:
        return "InputSpec(shape={}, dtype={}, name={}, stop_gradient={})".format(*self._fields())


def symbolic(spec: InputSpec) -> Spec:
    return Spec([Dim.fresh() if size == -1 else size for size in spec.shape], spec.dtype)


def check_input(spec: InputSpec, given: Spec, name: str) -> None:
    sizes_fit = all(wanted in (-1, size) for wanted, size in zip(spec.shape, given.shape))
    if given.dtype is not spec.dtype or given.ndim != len(spec.shape) or not sizes_fit:
        raise ValueError(
            f"the input {name!r} must be {Spec(spec.shape, spec.dtype)}, where -1 is any size, "
            f"but got {given}."
        )
