"""The sparse tensor, and the methods that are its own."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from oarlock import ops
from oarlock.core import dtypes, tensor
from oarlock.core.errors import DeviceError
from oarlock.core.locks import cached_property
from oarlock.core.places import CPU, GPU, Place, PlaceLike, as_place
from oarlock.core.tensor import array_of
from oarlock.ir.sizes import Size, fixed_shape
from oarlock.ops.define import ArgumentTypeError, Array, DType, DTypeLike, Tensor
from oarlock.ops.define.arguments import IntLike
from oarlock.ops.index.gather import slice_indices
from oarlock.ops.index.scatter import scatter_along
from oarlock.ops.sparse.kernels import add_rows, take_rows
from oarlock.ops.tensor.assignment import requires_grad_
from oarlock.ops.tensor.conversion import to_numpy
from oarlock.ops.tensor.gradients import run
from oarlock.ops.tensor.printing import INDENT, format_array


def keys_of(positions: Array, shape: Sequence[int]) -> Array:
    """The row-major number of each column of `positions`, among the leading axes of `shape`."""
    keys = np.zeros(positions.shape[1], np.int64)
    for along, size in zip(positions, shape):
        keys = keys * size + along
    return keys


def positions_of(keys: Array, shape: Sequence[int]) -> Array:
    positions = np.empty((len(shape), len(keys)), np.int64)
    for axis in reversed(range(len(shape))):
        keys, positions[axis] = np.divmod(keys, shape[axis] or 1)
    return positions


def _refuse(x: SparseTensor, *_: Any) -> NoReturn:
    raise ArgumentTypeError(
        f"expected a dense tensor, got a sparse one of shape {list(x._shape)}. Use a function of "
        "paddle.sparse, or pass its to_dense() or values()."
    )


def check_on_host(place: Place) -> None:
    if place is GPU:
        raise DeviceError("sparse tensors are kept on the CPU. Use cpu(), or dense tensors.")


def _of_values(name: str) -> Any:
    """A property that reads the same one of the values."""
    return property(lambda self: getattr(self._values, name))


class SparseTensor(Tensor):
    """A tensor that stores some elements, or slices of its last axes. The rest are zero.

    A position that is stored several times stands for the sum. The positions are never written to.
    """

    # Every dense op reads one of these, so none can mistake the values for the elements.
    _data = _edge = property(_refuse, _refuse)
    dtype, place, _place = _of_values("dtype"), _of_values("place"), _of_values("_place")
    is_leaf, grad_fn = _of_values("is_leaf"), _of_values("grad_fn")

    def __init__(
        self,
        positions: Array,
        values: Tensor,
        shape: Sequence[Size],
        csr: bool = False,
        index_dtype: DType = dtypes.int64,
    ) -> None:
        check_on_host(values._place)
        if math.prod([size or 1 for size in shape]) >= 2**63:
            raise ValueError(f"the shape {list(shape)} has 2**63 elements or more.")
        if csr and not 2 <= len(positions) == len(shape) <= 3:
            raise ValueError(f"CSR holds 2 or 3 axes, got shape {list(shape)}. Use COO.")
        self._positions, self._values, self._sizes = positions, values, fixed_shape(shape)
        self._csr, self._index_dtype = csr, index_dtype

    def _with(
        self, values: Tensor, positions: Array | None = None, shape: Sequence[Size] | None = None
    ) -> SparseTensor:
        """A tensor of this layout. For CSR, new positions must be in the order of their rows."""
        positions = self._positions if positions is None else positions
        shape = (*self._sizes[: len(positions)], *values._shape[1:]) if shape is None else shape
        return SparseTensor(positions, values, shape, self._csr, self._index_dtype)

    def _laid_out(self, csr: bool) -> SparseTensor:
        return SparseTensor(self._positions, self._values, self._sizes, csr, self._index_dtype)

    @cached_property
    def _keys(self) -> Array:
        return keys_of(self._positions, self._sizes)

    @property
    def _shape(self) -> tuple[int, ...]:
        return self._sizes

    @property
    def shape(self) -> tensor.Size:
        return tensor.Size(self._sizes)

    @property
    def ndim(self) -> int:
        return len(self._sizes)

    def is_sparse(self) -> bool:
        return True

    def is_dense(self) -> bool:
        return False

    def is_sparse_coo(self) -> bool:
        return not self._csr

    def is_sparse_csr(self) -> bool:
        return self._csr

    def is_coalesced(self) -> bool:
        """Whether the positions are distinct and in row-major order."""
        return bool((np.diff(self._keys) > 0).all())

    def nnz(self) -> int:
        """The number of stored positions."""
        return self._positions.shape[1]

    def sparse_dim(self) -> int:
        """The number of axes that have indices. The batch axis of CSR does not count."""
        return 2 if self._csr else len(self._positions)

    def dense_dim(self) -> int:
        """The number of last axes that are stored whole."""
        return self.ndim - len(self._positions)

    def values(self) -> Tensor:
        """The stored elements, on this tensor's memory."""
        return self._values

    def _largest_index(self) -> int:
        return max(int(self._positions.max(initial=0)), self.nnz() * self._csr)

    def _index(self, array: Array, name: str, csr: bool) -> Tensor:
        """In the index dtype, or in int64 if an op has made an index too large for that."""
        if csr != self._csr:
            other = "to_sparse_csr" if csr else "to_sparse_coo"
            raise ArgumentTypeError(f"{name}: this layout has none. Convert it with {other}.")
        fits = self._largest_index() <= np.iinfo(self._index_dtype.numpy).max
        return ops.to_tensor(array, self._index_dtype if fits else dtypes.int64, CPU)

    def indices(self) -> Tensor:
        """COO's coordinates, one column for each value."""
        return self._index(self._positions, "indices", csr=False)

    def cols(self) -> Tensor:
        """CSR's column for each value."""
        return self._index(self._positions[-1], "cols", csr=True)

    def crows(self) -> Tensor:
        """Where each of CSR's rows starts, and the last ends. Each batch counts from 0."""
        *batch, rows, _ = self._sizes if self._csr else (0, 0)
        starts = np.zeros((math.prod(batch), rows + 1), np.int64)
        if self._csr:
            counts = np.bincount(
                keys_of(self._positions[:-1], self._sizes), None, len(starts) * rows
            )
            starts[:, 1:] = counts.reshape(len(starts), rows).cumsum(1)
        return self._index(starts.ravel(), "crows", csr=True)

    def coalesce(self, name: str | None = None) -> SparseTensor:
        """Sort the positions, and add up the values of equal ones."""
        if self.is_coalesced():
            return self
        keys, first, owner = np.unique(self._keys, return_index=True, return_inverse=True)
        return self._with(add_rows(self._values, owner, len(keys)), self._positions[:, first])

    def to_dense(self) -> Tensor:
        """Return all the elements as a dense tensor."""
        count = math.prod(self._sizes[: len(self._positions)])
        start = ops.zeros([count, *self._values._shape[1:]], self.dtype, device=CPU)
        x = self.coalesce()
        index = slice_indices(ops.to_tensor(x._keys, place=CPU), x._values._shape, 0)
        filled = scatter_along(start, index, x._values, 0, "add")
        return ops.reshape(filled, self._sizes)

    def to_sparse_coo(self, sparse_dim: IntLike | None = None) -> SparseTensor:
        """Return this tensor as COO. As in Paddle, it keeps its own `sparse_dim`."""
        return self._laid_out(csr=False) if self._csr else self

    def to_sparse_csr(self) -> SparseTensor:
        """Return this tensor, of 2 or 3 axes, as CSR."""
        return self if self._csr else by_element(self).coalesce()._laid_out(csr=True)

    def numpy(self, force: bool = False) -> Array:
        """Return all the elements as a NumPy array."""
        return to_numpy(self.to_dense())

    def astype(self, dtype: DTypeLike) -> SparseTensor:
        return ops.sparse.arithmetic.cast(self, value_dtype=dtype)

    cast = astype

    def cuda(self, device_id: PlaceLike = None, blocking: bool = True) -> Tensor:
        check_on_host(as_place("gpu" if device_id is None else device_id))
        return self

    def clone(self, name: str | None = None, *, memory_format: object = None) -> SparseTensor:
        return self._with(ops.clone(self._values))

    def detach(self) -> SparseTensor:
        return self._with(ops.tensor.gradients.detach(self._values))

    @property
    def stop_gradient(self) -> bool:
        return self._values.stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        if bool(stop) != self.stop_gradient:  # another tensor may hold the same values
            self._values = ops.tensor.gradients.detach(self._values)
            self._values.stop_gradient = stop

    requires_grad = property(lambda x: not x.stop_gradient, requires_grad_)  # type: ignore[arg-type]

    @property
    def grad(self) -> Tensor | None:
        """The gradient of the values, at their positions."""
        grad = self._values.grad
        return None if grad is None else self._with(grad)

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        self._values.grad = None if grad is None else values_at(grad, self)

    def backward(self, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:  # type: ignore[override]
        """Send back the gradient of the stored elements, which is 1 unless it is given."""
        seed = None if grad_tensor is None else values_at(grad_tensor, self)
        run(self._values, seed, retain_graph)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Any:
        def on_values(grad: Tensor) -> Tensor | None:
            changed = hook(given := self._with(grad))
            return None if changed is None or changed is given else values_at(changed, given)

        return ops.tensor.hooks.register_hook(self._values, on_values)

    def retain_grads(self) -> None:
        ops.tensor.hooks.retain_grads(self._values)

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        ops.tensor.assignment.clear_gradient(self._values, set_to_zero)

    clear_grad = clear_gradient

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        parts = self._positions, np.asarray(array_of(self._values), order="C"), self._sizes
        options = self._csr, self._index_dtype.label, self.stop_gradient
        return ops.sparse.creation.restore_sparse, (*parts, *options)

    def __deepcopy__(self, memo: dict[int, Any]) -> SparseTensor:
        return self._with(ops.tensor.interop.__deepcopy__(self._values, memo))

    def __repr__(self) -> str:
        parts = {"crows": self.crows, "cols": self.cols} if self._csr else {"indices": self.indices}
        lines = [
            f"Tensor(shape={list(self._sizes)}, dtype={self.dtype}, place={self.place}, "
            f"stop_gradient={self.stop_gradient}"
        ]
        for name, part in (parts | {"values": self.values}).items():
            text = format_array(array_of(part()))
            lines.append(f"{name}=" + text.replace("\n", "\n" + " " * len(f"{name}=")))
        return f", \n{' ' * INDENT}".join(lines) + ")"

    def __format__(self, spec: str) -> str:
        return format(repr(self), spec)


def sparse_operand(x: Any, name: str = "x") -> SparseTensor:
    if not isinstance(x, SparseTensor):
        got = "a dense one" if isinstance(x, Tensor) else type(x).__name__
        raise ArgumentTypeError(
            f"{name} must be a sparse tensor, got {got}. Convert it with to_sparse_coo, or the "
            "others with to_dense()."
        )
    return x


def distinct(x: Any) -> SparseTensor:
    """`x` with each position stored once, and in its own order if it already is so."""
    merged = sparse_operand(x).coalesce()
    return x if merged.nnz() == x.nnz() else merged


def by_element(x: SparseTensor, sparse_dim: int | None = None) -> SparseTensor:
    """`x` with indices for its first `sparse_dim` axes, or for all."""
    sparse_dim = x.ndim if sparse_dim is None else sparse_dim
    if sparse_dim <= len(x._positions):
        return x
    count = math.prod(x._shape[len(x._positions) : sparse_dim])
    keys = (x._keys[:, None] * count + np.arange(count)).ravel()
    values = ops.reshape(x._values, [len(keys), *x._shape[sparse_dim:]])
    return x._with(values, positions_of(keys, x._shape[:sparse_dim]), x._shape)


def find(keys: Array, wanted: Array) -> tuple[Array, Array]:
    """Which of `wanted` are among the sorted `keys`, and where those are."""
    at = np.searchsorted(keys, wanted)
    found = np.flatnonzero(np.append(keys, -1)[at] == wanted)
    return found, at[found]


def check_same_shape(x: Tensor, y: Tensor) -> None:
    if x._shape != y._shape:
        raise ValueError(f"the shapes must be equal, got {list(x._shape)} and {list(y._shape)}.")


def values_at(x: Tensor, pattern: SparseTensor) -> Tensor:
    """The elements of `x`, sparse or dense, at the positions of `pattern`."""
    check_same_shape(x, pattern)
    if not isinstance(x, SparseTensor):
        outer, inner = x._shape[: len(pattern._positions)], x._shape[len(pattern._positions) :]
        return take_rows(ops.reshape(x, [math.prod(outer), *inner]), pattern._keys)
    if x._positions is pattern._positions:
        return x._values
    wanted = by_element(pattern, len(x._positions))
    x = by_element(x, len(pattern._positions)).coalesce()
    found, at = find(x._keys, wanted._keys)
    values = add_rows(take_rows(x._values, at), found, wanted.nnz())
    return ops.reshape(values, pattern._values._shape)
