"""Lists of tensors whose length is not known until a graph runs.

Note [Tensor arrays]
The IR has no lists. An array is two tensors: the elements of all its items, end to end, and a table
with a row for each item. Writing to it changes those two in place, so branches and loops carry them
as they do any tensor, and gradients and export need no rules of their own. One spare element comes
first, because Paddle's predictor crashes on a `concat` of nothing but empty tensors.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.errors import SymbolicError
from oarlock.core.modes import Mode, within
from oarlock.core.state import scoped, state
from oarlock.ir.graph import symbol_sources
from oarlock.ir.sizes import dim_max, symbols_in
from oarlock.ir.tracer import Tracer, current_tracer, snapshot
from oarlock.ops.define import DTypeLike, IntLike, Size, Tensor, as_axis, as_int, surely
from oarlock.ops.define.writes import rebind
from oarlock.ops.shape.reshape import flat, with_shape
from oarlock.ops.shape.slice import along

# The tracers of loop bodies in which an outer array has turned out to hold other items than it did
# at the start of the turn. Such a body must be traced again.
outdated: weakref.WeakSet[Mode] = weakref.WeakSet()


class TensorArray:
    """A list of tensors of one dtype and number of axes, in a graph."""

    def __init__(self, items: Sequence[Tensor] = ()) -> None:
        self._tracer = current_tracer()
        self._parts: list[Tensor] = []  # the elements and the table, once an item has been seen
        self._item_shape: list[Size | None] = []  # None where items may differ
        self.writes = 0  # how many have been traced
        for x in items:
            self.append(x)

    def __repr__(self) -> str:
        return f"a tensor array with items of shape {self._item_shape}"

    def __len__(self) -> int:
        if type(length := self.length) is not int:
            raise SymbolicError(
                "the length of this list is not known until the graph runs. Loop over it with a "
                "`for` statement, join it with paddle.stack, or give the loop a fixed length."
            )
        return length

    def __iter__(self) -> Iterator[Tensor]:
        return iter([self[at] for at in range(len(self))])

    def _read(self) -> tuple[Tensor, Tensor]:
        """The elements, and the table: each item's number of elements, followed by its shape."""
        if not self._parts:
            raise SymbolicError(
                "this list is read before anything is in it, so the shape of its items is "
                "unknown. Add its first tensor before the loop."
            )
        elements, table = (snapshot(state.mode.lift(part)) for part in self._parts)
        return along(elements, 0, (1, elements._shape[0] - 1, 1)), table

    @property
    def length(self) -> Size:
        return self._read()[1]._shape[0] if self._parts else 0

    def _admit(self, x: Tensor) -> Tensor:
        """Assume no more about the items than holds for `x` too."""
        if not isinstance(x, Tensor):
            raise TypeError(
                f"a list whose length depends on a tensor can hold only tensors, got {x!r}. "
                "Keep one list of tensors for each part."
            )
        x, modes = state.mode.lift(x), [*state.below, state.mode]
        depth = modes.index(self._tracer) + 1 if self._tracer in modes else len(modes)
        if not self._parts:
            with within(self._tracer):  # outside the branch or loop that is being traced
                self._parts = [ops.zeros([1], x.dtype), ops.zeros([0, x.ndim + 1], dtypes.int64)]
            graphs = [mode.graph for mode in modes[:depth] if isinstance(mode, Tracer)]
            known = {symbol for graph in graphs for symbol in symbol_sources(graph)}
            self._item_shape = [n if known.issuperset(symbols_in(n)) else None for n in x._shape]
            outdated.update(modes[depth:])
        dtype = self._parts[0].dtype
        if x.ndim != len(self._item_shape) or dtypes.promote(dtype, x.dtype) is not dtype:
            raise ValueError(
                "a list whose length depends on a tensor has one dtype and number of axes. It "
                f"holds {dtype.label} with {len(self._item_shape)}, and got {x.dtype.label} "
                f"with {x.ndim}. Use astype or reshape."
            )
        for axis, (size, new) in enumerate(zip(self._item_shape, x._shape)):
            if size is not None and not surely(size == new):
                self._item_shape[axis] = None
                outdated.update(modes[depth:])
        self.writes += 1
        return x if x.dtype is dtype else ops.cast(x, dtype)

    def _store(self, elements: Sequence[Tensor], rows: Sequence[Tensor]) -> None:
        """Make the array of these pieces."""
        spare = along(snapshot(state.mode.lift(self._parts[0])), 0, (0, 1, 1))
        rebind(self._parts[0], ops.concat([spare, *elements]))
        rebind(self._parts[1], ops.concat(rows))

    def append(self, x: Tensor) -> None:
        with scoped(grad_enabled=True):  # as in a list, the items keep their gradients
            x = self._admit(x)
            for part, piece in zip(self._parts, (flat(x), _row(x))):
                rebind(part, ops.concat([part, piece]))

    def __setitem__(self, index: IntLike, x: Tensor) -> None:
        """Past the end, the array grows. Items that this skips are zeros."""
        with scoped(grad_enabled=True):
            x = self._admit(x)
            elements, table = self._read()
            at = as_int(_from_start(index, table._shape[0]))
            added = dim_max(at + 1 - table._shape[0], 0)
            table = ops.concat([table, ops.expand(_row(x), [added, x.ndim + 1])])
            zeros = ops.zeros([added * math.prod(x._shape) + 1], x.dtype)
            elements = ops.concat([elements, zeros])[:-1]
            start, stop = as_int(ops.sum(table[:at, 0])), as_int(ops.sum(table[: at + 1, 0]))
            self._store(
                [elements[:start], flat(x), elements[stop:]], [table[:at], _row(x), table[at + 1 :]]
            )

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._sliced(index)
        (elements, table), shape = self._read(), self._item_shape
        at = _from_start(index, table._shape[0])
        if not any(n is None for n in shape):
            return ops.gather(with_shape(elements, [table._shape[0], *shape]), at)
        row = ops.gather(table, at)
        sizes = [as_int(row[axis + 1]) if n is None else n for axis, n in enumerate(shape)]
        start = as_int(ops.sum(table[: as_int(at), 0]))
        return with_shape(along(elements, 0, (start, math.prod(sizes), 1)), sizes)

    def _sliced(self, index: slice) -> TensorArray:
        elements, table = self._read()
        rows, counts = table[index], table[:, 0]
        if any(n is None for n in self._item_shape):
            item, offset = _spread(rows[:, 0])
            starts = ops.cumsum(counts, 0) - counts
            chosen = ops.gather(elements, ops.gather(starts[index], item) + offset)
        else:
            chosen = flat(self.stack()[index])
        part = TensorArray()
        part._parts = [snapshot(state.mode.lift(x)) for x in self._parts]
        part._item_shape = list(self._item_shape)
        part._store([chosen], [rows])
        return part

    def _largest_shape(self) -> list[Size]:
        """If items differ where they must not, their elements are too few for this shape."""
        _, table = self._read()
        rows = ops.concat([ops.zeros([1, table._shape[1]], dtypes.int64), table])
        return [
            as_int(ops.max(rows[:, axis + 1])) if n is None else n
            for axis, n in enumerate(self._item_shape)
        ]

    def sizes(self, axis: int) -> Tensor:
        """Each item's size along an axis."""
        return self._read()[1][:, as_axis(axis, len(self._item_shape)) + 1]

    def stack(self, axis: int = 0) -> Tensor:
        rows = with_shape(self._read()[0], [self.length, *self._largest_shape()])
        return ops.clone(ops.moveaxis(rows, 0, as_axis(axis, rows.ndim)))

    def concat(self, axis: IntLike = 0) -> Tensor:
        elements, _ = self._read()
        axis = as_axis(axis, len(self._item_shape))
        if not self._item_shape:
            return self.stack()
        if self._item_shape[axis] is not None:
            return ops.flatten(self.stack(axis), axis, axis + 1)
        shape, sizes = self._largest_shape(), self.sizes(axis)
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        if surely(outer == 1):
            shape[axis] = as_int(ops.sum(sizes))
            return ops.clone(with_shape(elements, shape))
        item, offset = _spread(sizes)
        shape[axis] = item._shape[0]
        # Each item is `outer` runs of rows. Take the first run of each, then the second, and so on.
        first = ops.gather(ops.cumsum(sizes, 0) - sizes, item) * outer + offset
        order = first + ops.arange(outer, dtype=dtypes.int64)[:, None] * ops.gather(sizes, item)
        rows = with_shape(elements, [outer * shape[axis], inner])
        return with_shape(ops.gather(rows, flat(order)), shape)


def _row(x: Tensor) -> Tensor:
    return ops.to_tensor([math.prod(x._shape), *x._shape], dtypes.int64)[None]


def _spread(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For runs of these lengths laid end to end: the run of each position, and its place in it."""
    ends = ops.cumsum(counts, 0)
    positions = ops.arange(as_int(ops.sum(counts)), dtype=dtypes.int64)
    run = ops.sum(ops.cast(positions[:, None] >= ends, dtypes.int64), 1)
    return run, positions - ops.gather(ends - counts, run)


def _from_start(index: IntLike, length: Size) -> Tensor:
    """A position as a 0-d tensor. A negative one counts from the end."""
    if not isinstance(index, Tensor):
        index = as_int(index, "the index")
        if surely(index >= 0) or surely(index < 0):
            return ops.full([], index if surely(index >= 0) else index + length, dtypes.int64)
        index = ops.full([], index, dtypes.int64)
    if not index.dtype.is_integer or any(surely(n != 1) for n in index._shape):
        raise TypeError(
            f"the index must be one integer, got {index.dtype.label} of shape {list(index._shape)}."
        )
    index = ops.cast(with_shape(index, []), dtypes.int64)
    return index + ops.cast(index < 0, dtypes.int64) * length


Items = list[Tensor] | TensorArray


def _check_array(op: str, array: Any) -> None:
    if not isinstance(array, list | TensorArray):
        raise TypeError(f"{op}: expected a list from create_array, got {type(array).__name__}.")


def create_array(dtype: DTypeLike, initialized_list: Sequence[Tensor] | None = None) -> Items:
    """Return a list of tensors, or in a graph an array that branches and loops can write to.

    `dtype` is a hint: the items keep their own.
    """
    items = [] if initialized_list is None else initialized_list
    if not isinstance(items, list | tuple) or not all(isinstance(x, Tensor) for x in items):
        raise TypeError(f"create_array: expected a list of tensors, got {initialized_list!r}.")
    return TensorArray(items) if state.mode.traces else list(items)


def array_write(x: Tensor, i: IntLike, array: Items | None = None) -> Items:
    """Put `x` at position `i` of the array, or of a new one, and return the array.

    >>> from paddle.tensor import array_read, array_write
    >>> zero = paddle.zeros([1], "int64")
    >>> array_read(array_write(paddle.ones([2]), zero), zero).tolist()
    [1.0, 1.0]
    """
    if not isinstance(x, Tensor):
        raise TypeError(f"array_write: expected a tensor to write, got {type(x).__name__}.")
    array = create_array(x.dtype) if array is None else array
    _check_array("array_write", array)
    if isinstance(array, TensorArray):
        array[i] = x
    elif (at := as_int(i, "the index")) > len(array):
        raise AssertionError(
            f"array_write: the index {at} is past the end of {len(array)} items. Write in order."
        )
    elif at == len(array):
        array.append(x)
    else:
        array[at] = x
    return array


def array_read(array: Items, i: IntLike) -> Tensor:
    """Return the item at position `i`."""
    _check_array("array_read", array)
    if isinstance(array, list) and isinstance(i, Tensor) and not state.mode.knows(i):
        array = TensorArray(array)
    return array[i if isinstance(array, TensorArray) else as_int(i, "the index")]


def array_length(array: Items) -> int | Tensor:
    """Return the number of items: an int for a list, and in a graph an int64 tensor of one."""
    _check_array("array_length", array)
    return len(array) if isinstance(array, list) else ops.full([1], array.length, dtypes.int64)


def tensor_array_to_tensor(
    input: Items, axis: int = 1, use_stack: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the items concatenated or stacked, and the size of each along `axis`.

    As in Paddle, the sizes are int64 for a list and int32 in a graph.
    """
    _check_array("tensor_array_to_tensor", input)
    if isinstance(input, list):
        result = (ops.stack if use_stack else ops.concat)(input, axis)
        is_new = not -input[0].ndim <= axis < input[0].ndim
        return result, ops.to_tensor([1 if is_new else x._shape[axis] for x in input], dtypes.int64)
    result = input.stack(axis) if use_stack else input.concat(axis)
    rank = result.ndim - use_stack
    sizes = input.sizes(axis) if -rank <= axis < rank else ops.ones([input.length])
    return result, ops.cast(sizes, dtypes.int32)
