"""What all communication calls share: tasks, checks, and where their results go."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from oarlock.collectives.communicator import Communicator, describe
from oarlock.collectives.tensors import elements
from oarlock.core.arrays import beside, on_gpu
from oarlock.core.derived import forget_derived
from oarlock.core.errors import ArgumentTypeError, SymbolicError, label
from oarlock.core.places import CPU, move
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, wrap
from oarlock.ops.define.writes import writable_array
from paddle.distributed.communication.group import Group, _get_global_group, _ranks_of, get_rank

F = TypeVar("F", bound=Callable[..., Any])


def _get_reduce_op(reduce_op: int, func_name: str | None = None) -> int:
    """The back end's code for a reduction, which is the same."""
    return reduce_op


class ReduceOp:
    """How the ranks' elements combine."""

    SUM, MAX, MIN, PROD, AVG = range(5)


def reduction(op: int) -> str:
    if op not in range(5):
        raise ValueError(f"op must be ReduceOp.SUM, MAX, MIN, PROD or AVG, got {op!r}.")
    return ("sum", "max", "min", "prod", "avg")[op]


class Task:
    """A call that may still be running. Leave its tensors alone until `wait` returns."""

    def __init__(self, wait: Callable[[], Any] = lambda: None, done: Any = lambda: True) -> None:
        self._wait, self._done = wait, done

    def wait(self, timeout: Any = None) -> bool:
        """Block until the call has ended, and raise if it failed. The group sets the time limit."""
        self._wait()
        return True

    synchronize = cpu_wait = wait

    def is_completed(self) -> bool:
        return self._done()


def collective(function: F) -> F:
    """Name the call in its errors, and skip it on a rank outside its `group`."""
    position = list(inspect.signature(function).parameters).index("group")

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        group = args[position] if len(args) > position else kwargs.get("group")
        try:
            if not isinstance(group, Group | None):
                raise ArgumentTypeError(f"group must come from new_group, got {group!r}.")
            if group is not None and not group.is_member():
                message = f"{function.__name__}: rank {get_rank()} is not in {group}, so it skips."
                return warnings.warn(message, stacklevel=2)
            return function(*args, **kwargs)
        except Exception as error:
            label(error, function.__name__)
            raise

    return call  # type: ignore[return-value]


def member(rank: int, group: Group | None) -> int:
    """The position in the group of a rank of the job."""
    group = group or _get_global_group()
    if rank not in group.ranks:
        raise ValueError(f"rank {rank!r} is not in the group, which has {group.ranks}.")
    return group.ranks.index(rank)


def joined(parts: Tensor | Sequence[Tensor] | None, count: int) -> tuple[Array, list[int]]:
    """A flat copy of a tensor for each rank, or of one tensor's equal parts, and their sizes."""
    if isinstance(parts, Tensor):
        array = elements(parts)
        if not array.ndim or len(array) % count:
            raise ValueError(f"shape {list(array.shape)} does not divide among {count} ranks.")
        return array.flatten(), [array.size // count] * count
    arrays = [elements(x) for x in parts or ()]
    if len(arrays) != count or len({array.dtype for array in arrays}) > 1:
        got = [describe(array) for array in arrays]
        raise ValueError(f"expected {count} tensors of one dtype, one for each rank, got {got}.")
    return np.concatenate(arrays, axis=None), [array.size for array in arrays]


def rows_like(parts: Tensor | Sequence[Tensor] | None, count: int, like: Array) -> Array:
    """`joined`, as a row for each rank with the dtype and size of `like`."""
    flat, sizes = joined(parts, count)
    if flat.dtype != like.dtype or set(sizes) != {like.size}:
        raise ValueError(f"each part must be {describe(like)}, got {sizes} {flat.dtype.name}.")
    return flat.reshape(count, like.size)


class Call:
    """One call's buffers. Results go straight into tensors' memory, even from the background."""

    def __init__(self, group: Group | None, sync: bool) -> None:
        self.ranks: Communicator = _ranks_of(group)
        self.sync = sync
        self.copies: list[Callable[[], Any]] = []

    def source(self, x: Tensor) -> Array:
        """The elements of `x` as they are now."""
        return np.array(elements(x), order="C")

    def target(self, x: Tensor, keep: bool = False) -> Array:
        """A contiguous array whose elements end up in `x`. With `keep` it starts as `x`."""
        elements(x)
        if state.mode.traces:
            raise SymbolicError("a graph cannot hold this call. Leave out full_graph=True.")
        array = memory = writable_array(x)
        if on_gpu(memory):
            array = move(memory, CPU) if keep else np.empty(memory.shape, memory.dtype)
            self.copies.append(lambda: np.copyto(memory, beside(array, memory)))
        elif not memory.flags.c_contiguous:
            array = np.array(memory, order="C") if keep else np.empty(memory.shape, memory.dtype)
            self.copies.append(lambda: np.copyto(memory, array))
        self.copies.append(lambda: forget_derived(x))
        return array

    def targets(self, out: Any, shapes: Sequence[Any], dtype: Any) -> tuple[Array, list[int]]:
        """A flat array that ends up in a tensor or a list of them, and the size for each rank.

        An empty list gets new tensors of these shapes.
        """
        count = self.ranks.size
        if not isinstance(out, Tensor | list):
            raise ArgumentTypeError(f"the result needs a list or a Tensor, got {out!r}.")
        if isinstance(out, list) and not out:
            out += [wrap(np.empty(shape, dtype)) for shape in shapes]
        parts = [self.target(x) for x in ([out] if isinstance(out, Tensor) else out)]
        sizes = [part.size for part in parts]
        if isinstance(out, Tensor) and sizes[0] % count == 0:
            sizes = [sizes[0] // count] * count
        if len(sizes) != count or any(part.dtype != dtype for part in parts):
            got = [describe(part) for part in parts]
            raise ValueError(f"the result needs {dtype.name} for each of {count} ranks, got {got}.")
        if len(parts) == 1:
            return parts[0].reshape(-1), sizes
        flat = np.empty(sum(sizes), dtype)
        pieces = np.split(flat, np.cumsum(sizes[:-1]))
        for part, piece in zip(parts, pieces):
            self.copies.insert(0, functools.partial(np.copyto, part.reshape(-1), piece))
        return flat, sizes

    def target_rows(self, out: Any, like: Array) -> Array:
        flat, sizes = self.targets(out, [like.shape] * self.ranks.size, like.dtype)
        if set(sizes) != {like.size}:
            raise ValueError(f"each rank sends {describe(like)}, but there is room for {sizes}.")
        return flat

    def finish(self) -> None:
        for copy in self.copies:
            copy()

    def run(self, function: Callable[..., Any], *args: Any) -> Task:
        def work() -> None:
            function(*args)
            self.finish()

        if self.sync:
            self.ranks.drain()
            work()
            return Task()
        future = self.ranks.submit(work)
        return Task(future.result, future.done)
