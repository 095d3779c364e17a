"""Data sets, and ways to join and split them."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from oarlock import ops
from oarlock.core.tensor import Tensor

T = TypeVar("T")


class Dataset(Generic[T]):
    """Samples by index. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: int) -> T:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__.")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__.")


class Unsized(RuntimeError, TypeError, ValueError):
    """A stream has no length. As a TypeError, this lets ``list(stream)`` work."""


class IterableDataset(Dataset[T]):
    """A stream of samples. A subclass defines `__iter__`, which each worker of a loader runs."""

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")

    def __getitem__(self, idx: int) -> T:
        raise RuntimeError(f"{type(self).__name__} is a stream with no indices. Iterate over it.")

    def __len__(self) -> int:
        raise Unsized(f"{type(self).__name__} is a stream, so it has no length.")


def _listed(owner: object, datasets: Iterable[Any], streams: bool) -> list[Any]:
    listed = list(datasets)
    if not listed or any(isinstance(item, IterableDataset) != streams for item in listed):
        kind = "IterableDatasets" if streams else "data sets with indices"
        raise AssertionError(f"{type(owner).__name__}: expected one or more {kind}, got {listed}.")
    return listed


def _check_lengths(owner: object, parts: Iterable[Any]) -> None:
    if len(set(lengths := [len(part) for part in parts])) > 1:
        raise AssertionError(f"{type(owner).__name__}: lengths must match, got {lengths}.")


class TensorDataset(Dataset[Any]):
    """Sample i is row i of each tensor."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        _check_lengths(self, tensors)
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset[Any]):
    """Sample i has the fields of sample i of each data set."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _listed(self, datasets, streams=False)
        _check_lengths(self, self.datasets)

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        samples = (dataset[idx] for dataset in self.datasets)
        return tuple(x for s in samples for x in (s if isinstance(s, list | tuple) else [s]))

    def __len__(self) -> int:
        return len(self.datasets[0])


class ChainDataset(IterableDataset[Any]):
    """One stream after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _listed(self, datasets, streams=True)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)


class ConcatDataset(Dataset[T]):
    """One data set after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _listed(self, datasets, streams=False)
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        """The running total of the items' lengths."""
        return list(itertools.accumulate(map(len, sequence)))

    def __getitem__(self, idx: int) -> T:
        if idx < -len(self):
            raise ValueError(f"ConcatDataset: index {idx} is out of range for {len(self)} samples.")
        idx = idx + len(self) if idx < 0 else idx
        part = bisect.bisect(self.cumulative_sizes, idx)
        return self.datasets[part][idx - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class Subset(Dataset[T]):
    """The samples at these indices."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> T:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(dataset: Any, lengths: Sequence[Any], generator: Any = None) -> list[Subset[Any]]:
    """Deal the samples at random into parts of these lengths, or fractions that add up to 1."""
    if generator is not None:
        raise NotImplementedError("random_split: generator is not supported. Use paddle.seed.")
    total = len(dataset)
    if math.isclose(sum(lengths), 1) and min(lengths) >= 0:
        lengths = [math.floor(total * fraction) for fraction in lengths]
        for extra in range(total - sum(lengths)):
            lengths[extra % len(lengths)] += 1
    if sum(lengths) != total or min(lengths) < 0:
        raise ValueError(f"random_split: the lengths {list(lengths)} must add up to {total}.")
    order = ops.randperm(total).tolist()
    bounds = itertools.pairwise([0, *itertools.accumulate(lengths)])
    return [Subset(dataset, order[start:stop]) for start, stop in bounds]
