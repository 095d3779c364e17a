"""Functions from readers to a reader. An error in any reader or mapper reaches the consumer."""

import collections
import itertools
import pickle
import random
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any

from paddle import io
from paddle.dataset.common import Reader

_END = object()


class ComposeNotAligned(ValueError):
    """Readers that `compose` joins have different lengths."""


def cache(reader: Reader) -> Reader:
    """Read everything now, and from memory afterwards."""
    samples = tuple(reader())
    return lambda: iter(samples)


def map_readers(func: Callable[..., Any], *readers: Reader) -> Reader:
    """Yield `func` of one sample from each reader."""
    return lambda: map(func, *(reader() for reader in readers))


def chain(*readers: Reader) -> Reader:
    """Yield all samples of one reader after another."""
    return lambda: itertools.chain.from_iterable(reader() for reader in readers)


def firstn(reader: Reader, n: int) -> Reader:
    """Yield at most `n` samples, or all if that is negative."""
    return lambda: itertools.islice(reader(), n if n >= 0 else None)


def shuffle(reader: Reader, buf_size: int) -> Reader:
    """Shuffle each run of `buf_size` samples, with Python's `random`."""

    def read() -> Iterator[Any]:
        samples = iter(reader())
        while group := list(itertools.islice(samples, max(buf_size, 1))):
            random.shuffle(group)
            yield from group

    return read


def compose(*readers: Reader, check_alignment: bool = True) -> Reader:
    """Yield one flat tuple of a sample from each reader. Unchecked, it ends with the shortest.

    >>> list(compose(lambda: [(1, 2)], lambda: [3])())
    [(1, 2, 3)]
    """

    def read() -> Iterator[tuple[Any, ...]]:
        for parts in itertools.zip_longest(*(reader() for reader in readers), fillvalue=_END):
            if any(part is _END for part in parts):
                if check_alignment:
                    raise ComposeNotAligned("outputs of readers are not aligned.")
                return
            yield tuple(x for part in parts for x in (part if isinstance(part, tuple) else [part]))

    return read


def _ahead(tasks: Iterator[Any], threads: int, size: int) -> Iterator[Any]:
    """The results of calls, in order, of which up to `size` are made before they are needed."""
    pool = futures.ThreadPoolExecutor(threads)
    try:
        started = (pool.submit(*task) for task in tasks)
        waiting = collections.deque(itertools.islice(started, max(size, threads)))
        while waiting and (result := waiting.popleft().result()) is not _END:
            waiting.extend(itertools.islice(started, 1))
            yield result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def buffered(reader: Reader, size: int) -> Reader:
    """Read up to `size` samples ahead, in a thread."""
    return lambda: _ahead(itertools.repeat((next, iter(reader()), _END)), 1, size)


def xmap_readers(
    mapper: Callable[[Any], Any],
    reader: Reader,
    process_num: int,
    buffer_size: int,
    order: bool = False,
) -> Reader:
    """Apply `mapper` in `process_num` threads. The order is always kept, so `order` is a hint."""
    return lambda: _ahead(((mapper, sample) for sample in reader()), process_num, buffer_size)


class _Shares(io.IterableDataset[Any]):
    def __init__(self, readers: Sequence[Reader]) -> None:
        self.readers = readers

    def __iter__(self) -> Iterator[Any]:
        worker = io.get_worker_info()  # None where there is no fork
        reader = chain(*self.readers) if worker is None else self.readers[worker.id]
        return map(pickle.dumps, reader())  # a loader makes tensors of arrays


def multiprocess_reader(
    readers: Sequence[Reader], use_pipe: bool = True, queue_size: int = 1000
) -> Reader:
    """Run each reader in a process of its own, and yield from all. The two options are hints."""
    if not isinstance(readers, list | tuple) or not readers:
        raise AssertionError(f"multiprocess_reader: expected a list of readers, got {readers!r}.")
    options: Any = {"batch_size": 1, "collate_fn": list, "num_workers": len(readers)}
    return lambda: (pickle.loads(data) for (data,) in io.DataLoader(_Shares(readers), **options))
