"""The loader, which turns samples into batches of tensors."""

from __future__ import annotations

import collections
import itertools
import numbers
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.modes import untraced
from oarlock.core.places import as_place
from oarlock.core.tensor import Tensor
from paddle import _paths
from paddle.io._workers import Workers, get_worker_info
from paddle.io.dataset import IterableDataset, Unsized
from paddle.io.sampler import BatchSampler, _InfiniteIterableSampler, batches, check_batch_size

__all__ = ["DataLoader", "default_collate_fn", "get_worker_info"]

_hints: dict[str, bool] = {}


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack the samples, field by field. Text stays in lists."""
    first = batch[0]
    if isinstance(first, np.ndarray | Tensor):
        if len(shapes := {tuple(x.shape) for x in batch if hasattr(x, "shape")}) > 1:
            raise ValueError(
                f"DataLoader: samples of shapes {sorted(shapes)} cannot be stacked. Pad them in a "
                "collate_fn."
            )
        return ops.stack(list(batch)) if isinstance(first, Tensor) else np.stack(batch)
    if isinstance(first, str | bytes):
        return list(batch)
    if isinstance(first, numbers.Number | np.generic):
        return np.array(batch)
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        if len(counts := set(map(len, batch))) > 1:
            raise RuntimeError(f"DataLoader: samples differ in length: {sorted(counts)}.")
        return [default_collate_fn(field) for field in zip(*batch)]
    raise TypeError(
        f"DataLoader: cannot batch a {type(first).__name__}. Return arrays, tensors, numbers or "
        "text, or pass a collate_fn."
    )


def default_convert_fn(batch: Any) -> Any:
    """What a loader without batches does to a sample: its sequences become lists."""
    if isinstance(batch, Mapping):
        return {key: default_convert_fn(field) for key, field in batch.items()}
    is_nested = isinstance(batch, Sequence) and not isinstance(batch, str | bytes)
    return [*map(default_convert_fn, batch)] if is_nested else batch


def use_pinned_memory(*args: bool) -> bool | None:
    """A hint that reads back as it was set: CuPy pins what it uploads by itself."""
    if not args:
        return _hints.get("pinned")
    (_hints["pinned"],) = args
    return None


class _DatasetKind:
    MAP, ITER = 0, 1


def _as_tensors(batch: Any) -> Any:
    if isinstance(batch, np.ndarray) and batch.dtype.kind not in "OSUMm":
        return ops.to_tensor(batch)
    if isinstance(batch, Mapping):
        return {key: _as_tensors(field) for key, field in batch.items()}
    return [*map(_as_tensors, batch)] if isinstance(batch, list | tuple) else batch


class _Fetcher:
    """Answers a task with a list of one batch, which is empty at the end of a stream.

    A task is a batch's indices, or for a stream the number of the epoch.
    """

    def __init__(self, loader: DataLoader) -> None:
        self.dataset, self.batched = loader.dataset, loader.auto_collate_batch
        self.size, self.drop_last = loader.batch_size or 1, loader.drop_last
        self.collate = loader.collate_fn or (default_collate_fn if self.batched else None)
        self.epoch = None

    def __call__(self, task: Any) -> list[Any]:
        if isinstance(self.dataset, IterableDataset):
            if task != self.epoch:
                self.epoch, self.stream = task, batches(self.dataset, self.size, self.drop_last)
            if (samples := next(self.stream, None)) is None:
                return []
        else:
            samples = [self.dataset[index] for index in (task if self.batched else [task])]
        batch = samples if self.batched else samples[0]
        return [batch if self.collate is None else self.collate(batch)]


class DataLoader:
    """Iterates over a data set in batches, made here or ahead of time by `num_workers` processes.

    An error in a worker is raised here. Batches go to the current device, so `places` is a hint, as
    are the options about buffers and shared memory.

    >>> [batch.tolist() for batch in paddle.io.DataLoader(range(5), batch_size=2)]
    [[0, 1], [2, 3], [4]]
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Sequence[Tensor] | None = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if num_workers < 0 or timeout < 0 or prefetch_factor < 1:
            raise AssertionError(
                "DataLoader: num_workers and timeout must be 0 or more and prefetch_factor 1 or "
                f"more, got {num_workers}, {timeout} and {prefetch_factor}."
            )
        if num_workers and sys.platform in ("darwin", "win32"):
            warnings.warn(
                "DataLoader: workers need fork, so as in Paddle, macOS and Windows load in this "
                "process. Pass num_workers=0 to silence this.",
                stacklevel=2,
            )
            num_workers = 0
        if isinstance(dataset, IterableDataset):
            if shuffle or batch_sampler is not None:
                raise ValueError(
                    "DataLoader: an IterableDataset takes no shuffle or batch_sampler."
                )
            batch_size = None if batch_size is None else check_batch_size(batch_size)
            batch_sampler = batch_size and _InfiniteIterableSampler(dataset, batch_size)
        elif batch_sampler is not None:
            if batch_size != 1 or shuffle or drop_last:
                raise AssertionError(
                    "DataLoader: set batch_size, shuffle and drop_last on the batch_sampler."
                )
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)
        self.places = [*map(as_place, places if isinstance(places, list | tuple) else [places])]
        self.dataset, self.feed_list, self.return_list = dataset, feed_list, return_list
        self.batch_sampler, self.batch_size, self.drop_last = batch_sampler, batch_size, drop_last
        self.auto_collate_batch = batch_sampler is not None or batch_size is not None
        self.collate_fn, self.worker_init_fn = collate_fn, worker_init_fn
        self.num_workers, self.prefetch_factor, self.timeout = num_workers, prefetch_factor, timeout
        self.use_buffer_reader, self.use_shared_memory = use_buffer_reader, use_shared_memory
        self.reader_buffer_size, self.pin_memory = reader_buffer_size, False
        is_stream = isinstance(dataset, IterableDataset)
        self.dataset_kind = _DatasetKind.ITER if is_stream else _DatasetKind.MAP
        self._persistent_workers, self._epochs = persistent_workers, 0
        self._idle: Workers | None = None

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            raise Unsized("DataLoader: an IterableDataset has no length.")
        return len(self.batch_sampler if self.auto_collate_batch else self.dataset)

    def __iter__(self) -> Iterator[Any]:
        self._epochs += 1
        tasks: Iterator[Any]
        if isinstance(self.dataset, IterableDataset):
            tasks = itertools.repeat(self._epochs)
        else:
            tasks = iter(self.batch_sampler if self.auto_collate_batch else range(len(self)))
        if self.num_workers:
            return _DataLoaderIterMultiProcess(self, self._in_workers(tasks))
        return _DataLoaderIterSingleProcess(self, self._here(tasks))

    def __call__(self) -> Iterator[Any]:
        return iter(self)

    def _here(self, tasks: Iterator[Any]) -> Generator[Any, None, None]:
        fetch = _Fetcher(self)
        for task in tasks:
            if not (found := fetch(task)):
                return
            yield found[0]

    def _in_workers(self, tasks: Iterator[Any]) -> Generator[Any, None, None]:
        count, idle, self._idle = self.num_workers, self._idle, None
        workers = idle or Workers(count, self.dataset, _Fetcher(self), self.worker_init_fn)
        waiting: collections.deque[int] = collections.deque()

        def assign(worker: int) -> None:
            for task in itertools.islice(tasks, 1):
                workers.send(worker, task)
                waiting.append(worker)

        try:
            for turn in range(count * self.prefetch_factor):
                assign(turn % count)
            while waiting:
                worker = waiting.popleft()
                for batch in workers.receive(worker, self.timeout):
                    assign(worker)
                    yield batch
            if self._persistent_workers:
                self._idle = workers
        finally:
            if self._idle is not workers:
                workers.close()


class _DataLoaderIterBase:
    """One epoch. Libraries test for these classes, and read the loader's options from them."""

    def __init__(self, loader: DataLoader, found: Generator[Any, None, None]) -> None:
        self._loader, self._found = loader, found
        options = "dataset batch_sampler collate_fn drop_last num_workers places dataset_kind"
        vars(self).update({f"_{name}": getattr(loader, name) for name in options.split()})

    def _try_shutdown_all(self) -> None:
        """End the epoch, and its workers."""
        self._found.close()

    def __iter__(self) -> _DataLoaderIterBase:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        with untraced():  # in static mode too, a batch is data and adds no ops
            batch, loader = _as_tensors(next(self._found)), self._loader
        if loader.return_list or not loader.feed_list:
            return batch
        fields = batch if isinstance(batch, list) else [batch]
        return [{x.name: field for x, field in zip(loader.feed_list, fields, strict=True)}]


class _DataLoaderIterSingleProcess(_DataLoaderIterBase):
    pass


class _DataLoaderIterMultiProcess(_DataLoaderIterBase):
    pass


_paths.complete(__name__)
