"""What a tensor does along one axis of a mesh. These are plain values."""

from __future__ import annotations

import enum


class ReduceType(enum.IntEnum):
    """How partial results combine."""

    kRedSum, kRedMax, kRedMin, kRedProd, kRedAvg, kRedAny, kRedAll = range(7)


class Placement:
    """The base of `Shard`, `Replicate` and `Partial`."""

    def is_shard(self, dim: int | None = None) -> bool:
        return False

    def is_replicated(self) -> bool:
        return isinstance(self, Replicate)

    def is_partial(self) -> bool:
        return isinstance(self, Partial)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))


class Shard(Placement):
    """Each rank has a piece of the axis `dim`.

    >>> placement = paddle.distributed.Shard(1)
    >>> placement.is_shard(), placement.is_shard(0), placement
    (True, False, Shard(dim=1))
    """

    def __init__(self, dim: int, *, split_factor: int = 1, shard_order: int | None = None) -> None:
        self._dim, self._split_factor, self._order = dim, split_factor, shard_order

    def is_shard(self, dim: int | None = None) -> bool:
        """Whether this splits the axis `dim`, or without one, any axis."""
        return dim in (None, self._dim)

    def get_dim(self) -> int:
        return self._dim

    def get_co_shard_order(self) -> int:
        return self._order or 0

    def get_split_factor(self) -> int:
        return self._split_factor

    def set_split_factor(self, split_factor: int) -> None:
        self._split_factor = split_factor

    def __repr__(self) -> str:
        factor = f", split_factor={self._split_factor}" if self._split_factor != 1 else ""
        order = "" if self._order is None else f", shard_order={self._order}"
        return f"Shard(dim={self._dim}{factor}{order})"


class Replicate(Placement):
    """Each rank has the whole tensor."""

    def __repr__(self) -> str:
        return "Replicate()"


class Partial(Placement):
    """Each rank has a term, and the tensor is their reduction."""

    def __init__(self, reduce_type: ReduceType = ReduceType.kRedSum) -> None:
        self._reduce_type = ReduceType(reduce_type)

    def reduce_type(self) -> ReduceType:
        return self._reduce_type

    def __repr__(self) -> str:
        return f"Partial(reduce_type={self._reduce_type.name.removeprefix('kRed').upper()})"
