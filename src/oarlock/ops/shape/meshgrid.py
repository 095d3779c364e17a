"""Every combination of the elements of several vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.ops.define import Tensor, as_tensors, check_choice, composite, native, public
from oarlock.ops.shape.broadcast import broadcast
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.reshape import with_shape


def _grids(vectors: Sequence[Tensor], axes: Sequence[int]) -> list[Tensor]:
    """Each vector along its axis, broadcast over the others."""
    for x in vectors:
        if x.ndim > 1:
            raise ValueError(f"expected vectors, got shape {list(x._shape)}. Flatten it first.")
    shape = [math.prod(vectors[position]._shape) for position in axes]
    return [
        broadcast(with_shape(x, [n if at == axis else 1 for at, n in enumerate(shape)]), shape)
        for x, axis in zip(vectors, axes)
    ]


@public()
def meshgrid(*args: Any, name: str | None = None, indexing: str | None = "ij") -> list[Tensor]:
    """Return one grid for each vector, which varies along that vector's axis only.

    The vectors come one by one or as a list. With ``indexing="xy"`` the first two axes swap.

    >>> paddle.meshgrid(paddle.arange(2), paddle.arange(3))[1].tolist()
    [[0, 1, 2], [0, 1, 2]]
    """
    check_choice("indexing", indexing, ("ij", "xy", None))
    vectors = as_tensors(args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args)
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    return [ops.clone(grid) for grid in _grids(vectors, axes)]


@composite(widens=False)
def cartesian_prod_op(*vectors: Tensor) -> Tensor:
    rows = ops.stack(_grids(vectors, range(len(vectors))), -1)
    count = math.prod(rows._shape[:-1])
    return with_shape(rows, [count, len(vectors)] if len(vectors) > 1 else [count])


@public()
def cartesian_prod(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return a row for each combination, ordered as by `itertools.product`. One vector is itself.

    >>> paddle.cartesian_prod([paddle.to_tensor([1, 2]), paddle.to_tensor([7, 8])]).tolist()
    [[1, 7], [1, 8], [2, 7], [2, 8]]
    """
    vectors = promoted(*as_tensors(x))
    if len(vectors) == 1 and vectors[0].ndim == 1:
        return vectors[0]
    return cartesian_prod_op(*vectors)


# Paddle's op types.


@native(slots={"inputs": "X"})
def meshgrid_native(inputs: list[Tensor]) -> list[Tensor]:
    return meshgrid(*inputs)
