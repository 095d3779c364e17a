"""Collective and point-to-point operations on arrays, among one group of ranks.

Note [Agreement]
MPI trusts that all ranks make the same call with the same sizes, and hangs or misreads if they do
not. So each collective starts with a small non-blocking one, on a checksum of what the rank is
about to do. A rank that exits says so in the same way. That turns a mismatch into an error on every
rank, lets Ctrl-C and the time limit interrupt the wait, and keeps an early rank off the processor.
The data then moves in a blocking call, which MPI libraries tune far better than the others.
"""

from __future__ import annotations

import contextlib
import os
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures  # its pool cannot be imported once Python is ending
from concurrent.futures import Future
from typing import Any

import numpy as np

from oarlock.collectives.messages import Messages
from oarlock.collectives.watchdog import Watched
from oarlock.core.dtypes import BY_CODE, dtype_of
from oarlock.core.tensor import Array

PATIENCE = 1800.0  # seconds to wait for the other ranks, unless OARLOCK_TIMEOUT says
SPIN = 0.002  # seconds for which a wait polls without sleeping
MAX_COUNT = 2**31 - 1  # MPI counts elements in a C int
PIECE = 2**27  # elements in one call, where an array can go in pieces
LEAVING = "the end of its program"

live: list[Communicator] = []  # those on which the other ranks must hear of this one's exit
transfers: set[Callable[[], bool]] = set()  # the tests of sends and receives not yet seen to end


def default_patience() -> float:
    text = os.getenv("OARLOCK_TIMEOUT", str(PATIENCE))
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ValueError(f"OARLOCK_TIMEOUT must be a positive number of seconds, got {text!r}.")


def mpi() -> Any:
    """mpi4py's module. Importing it starts MPI."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(
            "several processes need MPI and mpi4py. Install Open MPI (`apt install openmpi-bin`, "
            "`conda install -c conda-forge openmpi`, or your cluster's module), and "
            "`pip install 'mpi4py>=4'`, which is Oarlock's extra `mpi`."
        ) from error
    return MPI


def poll(done: Callable[[], Any], patience: float, what: str) -> None:
    start = time.monotonic()
    while not done():
        if (waited := time.monotonic() - start) > patience:
            raise TimeoutError(f"{what}: the other ranks did not answer within {patience:g} s.")
        if waited > SPIN:
            time.sleep(min(waited / 50, 0.01))
        elif hasattr(os, "sched_yield"):
            os.sched_yield()


def describe(array: Array) -> str:
    return f"{array.size} {array.dtype.name}"


def _raw(array: Array, ranks: int = 1) -> Any:
    """A message of a contiguous array's bits, which serves every dtype. MPI counts by rank."""
    words = array.reshape(-1).view(f"u{min(array.itemsize, 8)}")
    if (count := words.size // ranks) > MAX_COUNT:
        raise ValueError(f"MPI moves at most {MAX_COUNT} elements, got {count}. Split it.")
    return words


def _pieces(array: Array) -> Iterator[Array]:
    flat = array.reshape(-1)
    return (flat[start : start + PIECE] for start in range(0, flat.size, PIECE))


@contextlib.contextmanager
def _reducing(array: Array, how: str, ranks: int) -> Iterator[tuple[Array, Any]]:
    """The array in a dtype that MPI can reduce, and the operation. The result is rounded once."""
    dtype, work, name = dtype_of(array.dtype), array, "SUM" if how == "avg" else how.upper()
    if dtype.is_narrow:
        work = array.astype(np.float32)
    elif dtype.is_integer and how == "avg":
        work = array.astype(f"{dtype.kind}8")
    elif not dtype.is_inexact and dtype.itemsize < 4:  # Open MPI's short sums saturate
        work = array.astype(np.int32)
    elif dtype.is_complex and how in ("max", "min"):
        raise TypeError(f"complex numbers have no {how}. Reduce their parts.")
    flip = np.uint64(2**63) if work.dtype == np.uint64 and how in ("max", "min") else None
    if flip is None:
        yield work, getattr(mpi(), name)
    else:  # Open MPI 4 compares these as signed
        work ^= flip
        yield work.view(np.int64), getattr(mpi(), name)
        work ^= flip
    if how == "avg":
        if dtype.is_integer:
            work -= np.fmod(work, ranks)
            work //= ranks
        elif dtype.is_inexact:
            work /= ranks
    if work is not array:
        with np.errstate(all="ignore"):
            np.copyto(array, work, casting="unsafe")


class Communicator:
    """A group of ranks. Arrays are contiguous, and roots count within the group.

    Without a `handle` it is a group of one, which needs no MPI.
    """

    def __init__(self, handle: Any = None, patience: float = PATIENCE) -> None:
        self.handle, self.patience = handle, patience
        self.rank: int = 0 if handle is None else handle.rank
        self.size: int = 1 if handle is None else handle.size
        self._worker: futures.Executor | None = None
        self._queued: deque[Future[Any]] = deque()
        self._blocking = Watched(handle, patience)
        if handle is not None:
            self.messages = Messages(mpi(), handle, self._blocking.Dup())
            live.append(self)

    def __deepcopy__(self, memo: Any) -> Communicator:
        return self

    def subgroup(self, ranks: Sequence[int], patience: float | None = None) -> Communicator:
        """A communicator with its own order of calls. Its members, and only they, call this."""
        if len(ranks) == 1:
            return Communicator()
        self.drain()
        members = self.handle.Get_group().Incl(list(ranks))
        return Communicator(self._blocking.Create_group(members), patience or self.patience)

    # Order. Calls on one communicator happen in the order in which they were asked for.

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        """Make a call of this communicator in the background, if this MPI allows threads."""
        if self.handle is None or mpi().Query_thread() < mpi().THREAD_MULTIPLE:
            future: Future[Any] = Future()
            future.set_result(call())
            return future
        while self._queued and self._queued[0].done():
            self._queued.popleft().result()
        self._worker = self._worker or futures.ThreadPoolExecutor(1, "collectives")
        self._queued.append(self._worker.submit(call))
        return self._queued[-1]

    def drain(self) -> Communicator:
        """Wait for the calls in the background. That must precede a call in the foreground."""
        while self._queued:
            self._queued.popleft().result()
        return self

    def announce(self, what: str) -> Callable[[], bool]:
        """Start to agree on the next call, and return a test for whether all ranks have."""
        checksum = zlib.crc32(what.encode())
        bounds = np.array([checksum, -checksum], np.int64)
        request = self.handle.Iallreduce(mpi().IN_PLACE, bounds, mpi().MAX)

        def agreed() -> bool:
            if not request.Test():
                return False
            if bounds[0] != -bounds[1]:
                calls = self._blocking.allgather((mpi().COMM_WORLD.rank, what))
                first = {call: rank for rank, call in reversed(calls)}
                places = [f"rank {rank} is at {call}" for call, rank in first.items()]
                raise RuntimeError(
                    f"the ranks disagree: {', and '.join(sorted(places))}. Every rank of a group "
                    "must make the same collective calls, and so take as many training steps."
                )
            return True

        return agreed

    def _agree(self, what: str) -> bool:
        """See Note [Agreement]. Returns whether there is another rank."""
        if self.handle is not None:
            poll(self.announce(what), self.patience, what)
        return self.handle is not None

    # Collectives.

    def barrier(self) -> None:
        self._agree("barrier")

    def all_reduce(self, array: Array, how: str = "sum") -> None:
        """In place. `how` is sum, avg, prod, max or min."""
        if self._agree(f"all_reduce ({how}) of {describe(array)}"):
            with _reducing(array, how, self.size) as (work, op):
                for piece in _pieces(work):
                    self._blocking.Allreduce(mpi().IN_PLACE, piece, op)

    def reduce(self, array: Array, how: str, root: int) -> None:
        """In place on the root. The other ranks' arrays stay as they are."""
        if self._agree(f"reduce ({how}) of {describe(array)} to member {root}"):
            own = self.rank == root
            with _reducing(array if own else array.copy(), how, self.size) as (work, op):
                for piece in _pieces(work):
                    buffers = (mpi().IN_PLACE, piece) if own else (piece, None)
                    self._blocking.Reduce(*buffers, op, root)

    def reduce_scatter(self, rows: Array, how: str, name: str = "") -> Array:
        """The reduction of this rank's row. It overwrites `rows`."""
        if self._agree(f"reduce_scatter ({how}) of {describe(rows)} {name}".strip()):
            with _reducing(rows, how, self.size) as (work, op):
                _raw(work, self.size)
                self._blocking.Reduce_scatter_block(mpi().IN_PLACE, work.reshape(-1), op)
        return rows[0, ...]

    def broadcast(self, array: Array, root: int) -> None:
        if self._agree(f"broadcast of {describe(array)} from member {root}"):
            for piece in _pieces(array):
                self._blocking.Bcast(_raw(piece), root)

    def all_gather(self, array: Array, rows: Array, name: str = "") -> None:
        if self._agree(f"all_gather of {describe(array)} {name}".strip()):
            self._blocking.Allgather(_raw(array), _raw(rows, self.size))
        else:
            _raw(rows)[:] = _raw(array)

    def gather(self, array: Array, rows: Array | None, root: int) -> None:
        if self._agree(f"gather of {describe(array)} to member {root}"):
            self._blocking.Gather(
                _raw(array), None if rows is None else _raw(rows, self.size), root
            )
        elif rows is not None:
            _raw(rows)[:] = _raw(array)

    def scatter(self, rows: Array | None, array: Array, root: int) -> None:
        if self._agree(f"scatter of {describe(array)} from member {root}"):
            self._blocking.Scatter(
                None if rows is None else _raw(rows, self.size), _raw(array), root
            )
        elif rows is not None:
            _raw(array)[:] = _raw(rows)

    def all_to_all(self, sent: Array, counts: list[int], got: Array, room: list[int]) -> None:
        """Send `counts[i]` elements to rank i, and take `room[i]` from it."""
        shared = self._agree(f"alltoall of {sent.dtype.name}")
        if (coming := self._blocking.alltoall(counts) if shared else counts) != room:
            raise ValueError(f"the ranks send {coming} elements, but there is room for {room}.")
        if shared:
            words = max(sent.itemsize // 8, 1)
            self._blocking.Alltoallv(
                [_raw(sent), [n * words for n in counts]], [_raw(got), [n * words for n in room]]
            )
        else:
            _raw(got)[:] = _raw(sent)

    # Objects go as pickles, between the ranks of one job only.

    def all_gather_object(self, value: Any, what: str = "all_gather_object") -> list[Any]:
        return self._blocking.allgather(value) if self._agree(what) else [value]

    def broadcast_object(self, value: Any, root: int) -> Any:
        shared = self._agree(f"broadcast_object_list from member {root}")
        return self._blocking.bcast(value, root) if shared else value

    def scatter_object(self, values: Sequence[Any] | None, root: int) -> Any:
        if self._agree(f"scatter_object_list from member {root}"):
            return self._blocking.scatter(values, root)
        return values and values[0]

    # Between two ranks. A message's tag is its dtype's code, and the result tests for its end.

    def send(self, array: Array, peer: int) -> Callable[[], bool]:
        return self.messages.send(_raw(array), peer, dtype_of(array.dtype).value)

    def receive(self, array: Array, peer: int | None) -> Callable[[], bool]:
        status_of = self.messages.receive(_raw(array), peer)

        def arrived() -> bool:
            try:
                if (status := status_of()) is None:
                    return False
            except mpi().Exception as error:
                if error.Get_error_class() != mpi().ERR_TRUNCATE:
                    raise
                raise ValueError(f"recv: the message is larger than {describe(array)}.") from None
            sent = BY_CODE[status.tag]
            if sent is not dtype_of(array.dtype) or status.count != array.nbytes:
                raise ValueError(
                    f"recv: expected {describe(array)}, got {status.count // sent.itemsize} "
                    f"{sent.label}. Both ranks must pass the same shape and dtype."
                )
            return True

        return arrived
