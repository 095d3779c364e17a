"""Masks for `memory_efficient_attention`, which describe their pattern instead of storing it."""

from __future__ import annotations

import abc
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from oarlock import ops
from oarlock.ops.define import DTypeLike, Tensor
from oarlock.ops.tensor.creation import positions


def _bias(seen: Tensor, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
    return ops.where(seen, ops.zeros(shape, dtype), -math.inf)


class AttentionBias(abc.ABC):
    """The base of masks."""

    @abc.abstractmethod
    def materialize(self, shape: Sequence[int], dtype: DTypeLike = "float32") -> Tensor:
        """Return what is added to scores of this shape: 0 or minus infinity."""


class LowerTriangularMask(AttentionBias):
    """Query i sees the keys up to i."""

    def materialize(self, shape: Sequence[int], dtype: DTypeLike = "float32") -> Tensor:
        grid = tuple(shape[-2:])
        return _bias(positions(grid, 1) <= positions(grid, 0), shape, dtype)

    def add_bias(self, bias: Tensor) -> LowerTriangularMaskWithTensorBias:
        return LowerTriangularMaskWithTensorBias(bias)


class LowerTriangularMaskWithTensorBias(LowerTriangularMask):
    """A causal mask, and a tensor to add to the scores."""

    def __init__(self, bias: Tensor) -> None:
        self._bias = bias

    def materialize(self, shape: Sequence[int], dtype: DTypeLike = "float32") -> Tensor:
        return super().materialize(shape, dtype) + self._bias


@dataclass
class SeqLenInfo:
    """Where sequences start that lie end to end."""

    seqstart: Tensor
    max_seqlen: int
    seqstart_py: list[int]

    @classmethod
    def from_seqlens(cls, seqlens: Sequence[int]) -> SeqLenInfo:
        starts = [0, *itertools.accumulate(seqlens)]
        return SeqLenInfo(ops.to_tensor(starts, "int32"), max(seqlens, default=-1), starts)

    def intervals(self) -> Iterator[tuple[int, int]]:
        return itertools.pairwise(self.seqstart_py)

    def split(self, x: Tensor, batch_sizes: Sequence[int] | None = None) -> list[Tensor]:
        """Cut [1, total, ...] into batches of this many sequences, by default of one."""
        if tuple(x._shape[:2]) != (1, self.seqstart_py[-1]):
            raise ValueError(f"expected [1, {self.seqstart_py[-1]}, ...], got {list(x._shape)}.")
        sizes = batch_sizes or [1] * (len(self.seqstart_py) - 1)
        edges = [self.seqstart_py[at] for at in (0, *itertools.accumulate(sizes))]
        return [
            ops.reshape(x[:, start:stop], [size, -1, *x._shape[2:]])
            for size, (start, stop) in zip(sizes, itertools.pairwise(edges))
        ]


@dataclass
class PaddedSeqLenInfo(SeqLenInfo):
    """The lengths of sequences that each take up the same room."""

    seqlen: Tensor
    seqlen_py: Sequence[int]

    @classmethod
    def from_seqlens(cls, seqlens: Sequence[int]) -> SeqLenInfo:
        raise NotImplementedError("padded sequences need their room. Use from_seqlens_padded.")

    @classmethod
    def from_seqlens_padded(cls, seqlens: Sequence[int], padding: int) -> Self:
        if max(seqlens) > padding:
            raise ValueError(f"a length of {max(seqlens)} does not fit a padding of {padding}.")
        starts = [at * padding for at in range(len(seqlens) + 1)]
        offsets, lengths = (ops.to_tensor(list(items), "int32") for items in (starts, seqlens))
        return cls(offsets, max(seqlens), starts, lengths, seqlens)

    def intervals(self) -> Iterator[tuple[int, int]]:
        return ((start, start + size) for start, size in zip(self.seqstart_py, self.seqlen_py))

    def split(self, x: Tensor, batch_sizes: Sequence[int] | None = None) -> list[Tensor]:
        raise NotImplementedError("padded sequences cannot be split. Reshape the tensor instead.")


def _blocks(
    queries: SeqLenInfo, keys: SeqLenInfo, shape: Sequence[int], diagonals: Sequence[Any] | None
) -> Tensor:
    """Which keys each query sees: its own sequence's, up to its diagonal if there is one."""
    grid = queries.seqstart_py[-1], keys.seqstart_py[-1]
    if tuple(shape[-2:]) != grid:
        raise ValueError(f"the shape must end in {list(grid)}, got {list(shape)}.")
    rows, columns, seen = positions(grid, 0), positions(grid, 1), ops.zeros(grid, "bool")
    for at, ((top, bottom), (left, right)) in enumerate(zip(queries.intervals(), keys.intervals())):
        block = (rows >= top) & (rows < bottom) & (columns >= left) & (columns < right)
        if diagonals is not None:
            block = block & (columns - left <= rows - top + diagonals[at])
        seen = seen | block
    return seen


def _end_to_end(tensors: Sequence[Tensor]) -> Tensor:
    return ops.concat([ops.reshape(x, [1, -1, *x._shape[2:]]) for x in tensors], 1)


def _lengths(tensors: Sequence[Tensor]) -> list[int]:
    return [int(x._shape[1]) for x in tensors for _ in range(int(x._shape[0]))]


@dataclass
class BlockDiagonalMask(AttentionBias):
    """Sequences lie end to end in a batch of one, and each sees only itself."""

    q_seqinfo: SeqLenInfo
    k_seqinfo: SeqLenInfo
    _batch_sizes: Sequence[int] | None = None

    def materialize(self, shape: Sequence[int], dtype: DTypeLike = "float32") -> Tensor:
        return _bias(_blocks(self.q_seqinfo, self.k_seqinfo, shape, None), shape, dtype)

    @classmethod
    def from_seqlens(cls, q_seqlen: Sequence[int], kv_seqlen: Sequence[int] | None = None) -> Self:
        kv_seqlen = q_seqlen if kv_seqlen is None else kv_seqlen
        if len(q_seqlen) != len(kv_seqlen):
            raise ValueError(f"{len(q_seqlen)} sequences of queries meet {len(kv_seqlen)} of keys.")
        return cls(SeqLenInfo.from_seqlens(q_seqlen), SeqLenInfo.from_seqlens(kv_seqlen))

    @classmethod
    def from_tensor_list(cls, tensors: Sequence[Tensor]) -> tuple[Self, Tensor]:
        """Return the mask of these batches, and the batches end to end."""
        mask = cls.from_seqlens(_lengths(tensors))
        mask._batch_sizes = [int(x._shape[0]) for x in tensors]
        return mask, _end_to_end(tensors)

    @classmethod
    def from_tensor_lists_qkv(
        cls,
        tensors_q: Sequence[Tensor],
        tensors_k: Sequence[Tensor],
        tensors_v: Sequence[Tensor] | None = None,
    ) -> tuple[Self, Tensor, Tensor, Tensor | None]:
        """`from_tensor_list` for queries, keys and values."""
        mask = cls.from_seqlens(_lengths(tensors_q), _lengths(tensors_k))
        mask._batch_sizes = [int(x._shape[0]) for x in tensors_q]
        values = None if tensors_v is None else _end_to_end(tensors_v)
        return mask, _end_to_end(tensors_q), _end_to_end(tensors_k), values

    def split_queries(self, tensor: Tensor) -> list[Tensor]:
        return self.q_seqinfo.split(tensor, self._batch_sizes)

    def split_kv(self, tensor: Tensor) -> list[Tensor]:
        return self.k_seqinfo.split(tensor, self._batch_sizes)

    split = split_queries

    def make_causal(self) -> BlockDiagonalCausalMask:
        return BlockDiagonalCausalMask(self.q_seqinfo, self.k_seqinfo, self._batch_sizes)


@dataclass
class BlockDiagonalCausalMask(BlockDiagonalMask):
    """Each sequence sees only its own past."""

    def materialize(self, shape: Sequence[int], dtype: DTypeLike = "float32") -> Tensor:
        diagonals = [0] * len(self.q_seqinfo.seqstart_py)
        return _bias(_blocks(self.q_seqinfo, self.k_seqinfo, shape, diagonals), shape, dtype)


@dataclass
class BlockDiagonalCausalWithOffsetPaddedKeysMask(AttentionBias):
    """Each sequence's keys are padded, and its query i sees those up to ``causal_diagonal + i``."""

    q_seqinfo: SeqLenInfo
    k_seqinfo: PaddedSeqLenInfo
    causal_diagonal: Tensor | None = None

    def materialize(self, shape: Sequence[int], dtype: DTypeLike = "float32") -> Tensor:
        given, count = self.causal_diagonal, len(self.q_seqinfo.seqstart_py)
        diagonals: Any = [0] * count if given is None else ops.unbind(given)
        return _bias(_blocks(self.q_seqinfo, self.k_seqinfo, shape, diagonals), shape, dtype)

    @classmethod
    def from_seqlens(
        cls,
        q_seqlen: Sequence[int],
        kv_padding: int,
        kv_seqlen: Sequence[int],
        causal_diagonal: Tensor | None = None,
    ) -> Self:
        keys = PaddedSeqLenInfo.from_seqlens_padded(kv_seqlen, kv_padding)
        return cls(SeqLenInfo.from_seqlens(q_seqlen), keys, causal_diagonal)
