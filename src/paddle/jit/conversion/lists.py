"""Lists that grow in a loop or a branch of a graph, where they are tensor arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from oarlock import ops
from oarlock.core.errors import SymbolicError
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import same_shape
from oarlock.ops.tensor.array import TensorArray


class Counted:
    """Something to loop over whose length is unknown."""

    def __init__(self, length: Any, item: Callable[[Any], Any]) -> None:
        self.length, self.item = length, item

    def __iter__(self) -> NoReturn:
        raise SymbolicError(
            "the length of this sequence is not known until the graph runs. Loop over it with a "
            "`for` statement, join it with paddle.stack, or give the loop a fixed length."
        )


def fits_array(items: Any, ragged: bool) -> bool:
    """Whether it is a list of like tensors. If `ragged`, their sizes may differ."""
    return type(items) is list and all(
        isinstance(x, Tensor)
        and (x.dtype, x.ndim) == (items[0].dtype, items[0].ndim)
        and (ragged or same_shape(x._shape, items[0]._shape))
        for x in items
    )


class Superseded:
    """Ends a list that another variable has gone on to grow, so that using it fails."""

    def __repr__(self) -> str:
        return "<the items that were appended under a tensor's control, through another name>"


def _joining(function: Callable[..., Tensor], method: Callable[..., Tensor]) -> Any:
    def join(*args: Any, **options: Any) -> Tensor:
        items = args[0] if args else options.get("x", options.get("tensors"))
        if not isinstance(items, TensorArray):
            return function(*args, **options)
        return method(
            items, args[1] if len(args) > 1 else options.get("axis", options.get("dim", 0))
        )

    return join


JOINS = {
    id(ops.stack): _joining(ops.stack, TensorArray.stack),
    id(ops.concat): _joining(ops.concat, TensorArray.concat),
}
