"""The orders in which a loader visits samples."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from oarlock.collectives import placement
from oarlock.ops.random.generator import generator as engine_generator
from paddle.io.dataset import IterableDataset

T = TypeVar("T")


def _paddle_stream() -> Any:
    return np.random.default_rng(engine_generator.random() >> 32)


def _stream() -> Any:
    """NumPy's global generator, as in Paddle. Until a program seeds that, ``paddle.seed`` rules."""
    bits = np.random.get_bit_generator()  # type: ignore[attr-defined]
    is_seeded = bits.seed_seq is None  # `np.random.seed` drops the one that it was made from
    return np.random if is_seeded else _paddle_stream()


def draw_seed() -> int:
    """A seed that repeats when the shuffles do."""
    return int(_stream().random() * 2**32)


def batches(items: Iterable[T], size: int, drop_last: bool) -> Iterator[list[T]]:
    items = iter(items)
    while len(group := list(itertools.islice(items, size))) >= (size if drop_last else 1):
        yield group


class Sampler(Generic[T]):
    """Yields indices. A subclass defines `__iter__`, and `__len__` if it can."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")


class SequenceSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Any) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Indices at random, or those that the iterator `generator` yields."""

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Any = None,
    ) -> None:
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator
        if not isinstance(replacement, bool):
            raise TypeError(f"RandomSampler: replacement must be a bool, got {replacement!r}.")
        if self.num_samples <= 0 or (not replacement and self.num_samples > len(data_source)):
            raise ValueError(
                f"RandomSampler: cannot draw {self.num_samples} of {len(data_source)} samples."
            )

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return itertools.islice(self.generator, self.num_samples)
        choose = _stream().choice
        return iter(choose(len(self.data_source), self.num_samples, self.replacement).tolist())

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """These indices, shuffled. As in Paddle, this order follows ``paddle.seed`` alone."""

    def __init__(self, indices: Sequence[int]) -> None:
        if not len(indices):
            raise ValueError("SubsetRandomSampler: indices cannot be empty.")
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        return (self.indices[at] for at in _paddle_stream().permutation(len(self)).tolist())

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Indices with chances in proportion to `weights`, or to each row of them in turn."""

    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        self.weights = np.asarray(weights, np.float64)
        self.num_samples, self.replacement = num_samples, replacement
        if not isinstance(num_samples, int) or num_samples <= 0:
            raise ValueError(f"WeightedRandomSampler: cannot draw {num_samples!r} samples.")
        needed = 1 if replacement else num_samples
        valid = np.isfinite(self.weights) & (self.weights >= 0)
        if not valid.all() or ((self.weights > 0).sum(-1) < needed).any():
            raise AssertionError(
                f"WeightedRandomSampler: weights must be finite and not negative, with at least "
                f"{needed} above zero."
            )

    def __iter__(self) -> Iterator[int]:
        choose = _stream().choice
        for row in np.atleast_2d(self.weights):
            yield from choose(
                len(row), self.num_samples, self.replacement, row / row.sum()
            ).tolist()

    def __len__(self) -> int:
        return self.num_samples * len(np.atleast_2d(self.weights))


def check_batch_size(size: Any) -> int:
    if not isinstance(size, int | np.integer) or size <= 0:
        raise AssertionError(f"batch_size must be a positive integer, got {size!r}.")
    return int(size)


class BatchSampler(Sampler[list[int]]):
    """Lists of `batch_size` indices, of a data set or from a sampler."""

    _acc_steps = 1  # how many such batches are handed out as one

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        if (dataset is None) == (sampler is None) or (shuffle and dataset is None):
            raise AssertionError("BatchSampler: pass a dataset, or else a sampler and no shuffle.")
        if isinstance(dataset, IterableDataset):
            raise AssertionError("BatchSampler: an IterableDataset has no indices to sample.")
        if sampler is None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        self.sampler, self.shuffle = sampler, shuffle
        self.batch_size, self.drop_last = check_batch_size(batch_size), drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return batches(self.sampler, self.batch_size * self._acc_steps, self.drop_last)

    def _count(self, samples: int) -> int:
        size = self.batch_size * self._acc_steps
        return (samples + (0 if self.drop_last else size - 1)) // size

    def __len__(self) -> int:
        return self._count(len(self.sampler))


class _InfiniteIterableSampler:
    """The `batch_sampler` of a loader on a stream, which has a size and no indices."""

    def __init__(self, dataset: Any, batch_size: int = 1) -> None:
        self.dataset, self.batch_size = dataset, batch_size

    def __iter__(self) -> Iterator[list[None]]:
        return itertools.repeat([None] * self.batch_size)


class DistributedBatchSampler(BatchSampler):
    """One process's share of the batches. The first samples repeat, to make the shares equal."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        self.dataset, self.batch_size = dataset, check_batch_size(batch_size)
        self.shuffle, self.drop_last, self.epoch = shuffle, drop_last, 0
        place = placement.current()
        self.nranks = place.size if num_replicas is None else num_replicas
        self.local_rank = place.rank if rank is None else rank
        if not 0 <= self.local_rank < self.nranks:
            raise AssertionError(
                f"DistributedBatchSampler: there is no rank {self.local_rank} among {self.nranks}."
            )
        self.num_samples = -(-len(dataset) // self.nranks)
        self.total_size = self.num_samples * self.nranks

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        whole = self.total_size - self.total_size % (self.batch_size * self.nranks)
        own = order[:whole].reshape(-1, self.nranks, self.batch_size)[:, self.local_rank]
        rest = np.split(order[whole:], self.nranks)[self.local_rank]
        size = self.batch_size * self._acc_steps
        return batches(own.ravel().tolist() + rest.tolist(), size, self.drop_last)

    def __len__(self) -> int:
        return self._count(self.num_samples)

    def set_epoch(self, epoch: int) -> None:
        """Set the seed of the next shuffle, which all processes must share."""
        self.epoch = epoch
