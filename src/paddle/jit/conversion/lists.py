"""Lists that grow in a loop or a branch of a graph, where they are one stacked tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from oarlock import ops
from oarlock.compiler.control import UNSET, ControlFlowError
from oarlock.core import dtypes
from oarlock.core.errors import SymbolicError
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import same_shape
from oarlock.ops.define import as_axis, as_int


class Counted:
    """Something to loop over whose length is unknown."""

    def __init__(self, length: Any, item: Callable[[Any], Any]) -> None:
        self.length, self.item = length, item

    def __iter__(self) -> NoReturn:
        raise SymbolicError(
            "the length of this sequence is not known until the graph runs. Loop over it with a "
            "`for` statement, join it with paddle.stack, or give the loop a fixed length."
        )


def can_stack(items: Any) -> bool:
    return type(items) is list and all(
        isinstance(x, Tensor)
        and x.dtype is items[0].dtype
        and same_shape(x._shape, items[0]._shape)
        for x in items
    )


class TensorList:
    """It has `append` and indexing, and `len`, `for`, `stack` and `concat` take it."""

    def __init__(self, items: list[Tensor]) -> None:
        self.stacked: Any = ops.stack(items) if items else UNSET

    def append(self, x: Tensor) -> None:
        if not isinstance(x, Tensor):
            raise ControlFlowError(
                f"a list whose length depends on a tensor can hold only tensors, got {x!r}. "
                "Keep one list of tensors for each part."
            )
        if self.stacked is UNSET:  # an unknown length, so that the path without it gets 0
            self.stacked = ops.expand(x[None], [as_int(ops.ones([], dtypes.int64)), *x._shape])
        else:  # while it is empty, so are its other unknown sizes
            rows = ops.reshape(self.stacked, [self.stacked._shape[0], *x._shape])
            self.stacked = ops.concat([rows, x[None]])

    def rows(self) -> Tensor:
        if self.stacked is UNSET:
            raise ControlFlowError(
                "this list is read in a loop that depends on a tensor before anything is in it. "
                "Append its first tensor before the loop."
            )
        return self.stacked

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self.rows()[index]
        part = TensorList([])
        part.stacked = self.rows()[index]
        return part

    __iter__ = __bool__ = __len__ = Counted.__iter__


class Superseded:
    """Ends a list that another variable has gone on to grow, so that using it fails."""

    def __repr__(self) -> str:
        return "<the items that were appended under a tensor's control, through another name>"


def _joining(function: Callable[..., Tensor], merges: bool) -> Callable[..., Tensor]:
    def join(*args: Any, **options: Any) -> Tensor:
        items = args[0] if args else options.get("x")
        if not isinstance(items, TensorList):
            return function(*args, **options)
        rows = items.rows()
        axis = args[1] if len(args) > 1 else options.get("axis", options.get("dim", 0))
        axis = as_axis(axis, rows.ndim - merges)
        moved = ops.moveaxis(rows, 0, axis)
        return ops.clone(ops.flatten(moved, axis, axis + 1) if merges else moved)

    return join


JOINS = {id(f): _joining(f, f is not ops.stack) for f in (ops.stack, ops.concat)}
