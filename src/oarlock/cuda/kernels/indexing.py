"""Gather and scatter, by one index array or several. For bad indices, see `faults.py`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np

from oarlock.codegen.fusion import largest, smallest
from oarlock.codegen.language import (
    I64,
    U64,
    Type,
    Value,
    atomic,
    finish,
    leave,
    pointer,
    repeat,
    select,
    var,
    when,
)
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType, dtype_of, widened
from oarlock.core.spec import Spec
from oarlock.cuda import faults
from oarlock.cuda.arguments import Strided, per_thread
from oarlock.cuda.device import Gpu, tuned
from oarlock.cuda.launch import Layout, Strides, layout, offsets, steps_of
from oarlock.ops.define.checks import checked_ids_op
from oarlock.ops.index.gather import gather_op, take_along_op
from oarlock.ops.index.getitem import add_at_op, picked_sizes, put_at_op, take_at_op
from oarlock.ops.index.scatter import scatter_along_op, scatter_reduce_op
from oarlock.ops.math.reductions import Axes
from oarlock.ops.random.generator import GOLDEN

COMBINE: dict[str, Any] = {"mul": operator.mul, "amax": largest, "amin": smallest}


class Pick(NamedTuple):
    """An indexed axis of the table."""

    indices: Any
    axis: Any
    size: Any
    step: Any
    key_step: Any


class Claims(NamedTuple):
    """A hash table from each target's key to the last position that assigns to it."""

    pairs: Any  # a key plus 1, and a position
    mask: Any
    factor: Any
    shift: Any

    @classmethod
    def new(cls, writes: int, targets: int) -> Claims:
        bits = min(2 * writes, targets - 1).bit_length()
        hashing = (1, 0) if targets <= 1 << bits else (GOLDEN - 2**64, 64 - bits)
        return cls(cupy.zeros(2 << bits, np.int64), (1 << bits) - 1, *hashing)

    def owner(self, key: Value) -> Value:
        """The address of that key's position. A new key gets a slot."""
        slot = var(((key * self.factor).view(U64) >> self.shift.view(U64)).view(I64))
        marked = (key + 1).view(U64)
        for _ in repeat():
            old = atomic("cmpxchg", (self.pairs + slot * 2).view(pointer(U64)), 0, marked)
            with when((old == 0) | (old == marked)):
                leave()
            slot.set((slot + 1) & self.mask)
        return self.pairs + (slot * 2 + 1)


def _combine(how: str, target: Value, value: Value) -> None:
    if how == "add" and value.type.kind == "f":
        atomic("add", target, value)
    elif how == "add":
        atomic("add", target.view(pointer(U64)), value.view(U64))
    else:
        word = Type("u", value.type.bits)
        seen = var(target[0].view(word))
        for _ in repeat():
            old = seen.read()
            new = COMBINE[how](old.view(value.type), value).view(word)
            seen.set(atomic("cmpxchg", target.view(pointer(word)), old, new))
            with when(seen == old):
                leave()


@per_thread
def indexed(
    thread: Value,
    walk: Layout,
    picks: Sequence[Pick],
    pair: Any,
    claims: Any,
    fault: faults.Fault,
    *,
    how: str,
) -> None:
    """`pair` is the table that the indices point into, and what is read from it or written."""
    in_table, in_other, key, position, *in_indices = offsets(thread, walk.words, walk.rank)
    for pick, offset in zip(picks, in_indices):
        at = pick.indices[offset].to(I64)
        with when((at < -pick.size) | (at >= pick.size)):
            fault.note(at, pick.size, pick.axis)
            if how == "gather":
                pair[1][in_other] = 0
            finish()
        at = select(at < 0, at + pick.size, at)
        in_table, key = in_table + at * pick.step, key + at * pick.key_step
    if how == "claim":
        atomic("max", claims.owner(key), position)
    if pair is None:
        return
    target, other = pair[0] + in_table, pair[1] + in_other
    if how == "gather":
        other[0] = target[0]
    elif how != "assign":
        _combine(how, target, other[0])
    elif claims is None:
        target[0] = other[0]
    else:
        with when(claims.owner(key)[0] == position):
            target[0] = other[0]


def _row_major(shape: Sequence[int]) -> Strides:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _parts(table: Any, other: Any) -> Iterator[tuple[Any, Any]]:
    if table.dtype.kind == "c":
        yield from [(table.real, other.real), (table.imag, other.imag)]
    else:
        yield table, other


class Access(NamedTuple):
    """How the positions of `shape` reach a table."""

    shape: tuple[Any, ...]
    follows: tuple[int | None, ...]  # for each axis, the table's own that it walks along, if any
    indices: dict[int, Any]  # by the table's axis; each broadcasts to `shape`

    def run(self, how: str, table: Any, other: Any) -> None:
        rank = len(self.shape)
        if not all(index.size for index in self.indices.values()):
            return
        spread = [steps_of(index, rank) for index in self.indices.values()]
        # Whole slices are claimed at once: only the axes along which an index varies count.
        varies = [any(steps[axis] for steps in spread) for axis in range(rank)]
        keyed = {*self.indices, *(a for a, v in zip(self.follows, varies) if v and a is not None)}
        targets = [n if axis in keyed else 1 for axis, n in enumerate(table.shape)]
        keys = [step * (axis in keyed) for axis, step in enumerate(_row_major(targets))]
        repeats = [a is None and n > 1 for a, n in zip(self.follows, self.shape)]
        ordered = tuple(n if r else 1 for n, r in zip(self.shape, repeats))
        order = tuple(step * r for step, r in zip(_row_major(ordered), repeats))
        claimed = tuple(n if v or r else 1 for n, v, r in zip(self.shape, varies, repeats))

        def launch(how: str, shape: Any, pair: Any, claims: Any, fault: faults.Fault) -> None:
            ours, theirs = pair or (table, other)
            steps = steps_of(ours, ours.ndim)
            own, key = (
                tuple(0 if a is None else s[a] for a in self.follows) for s in (steps, keys)
            )
            walk = layout(shape, (own, steps_of(theirs, rank), key, order, *spread))
            picks = [Pick(x, a, table.shape[a], steps[a], keys[a]) for a, x in self.indices.items()]
            indexed(walk.size, walk, picks, pair, claims, fault, how=how)

        with faults.watching() as fault:
            claims, may_differ = None, any(map(operator.mul, repeats, steps_of(other, rank)))
            if how == "assign" and may_differ:
                claims = Claims.new(math.prod(claimed), math.prod(targets))
            if claims is not None or not math.prod(self.shape):  # the latter only checks
                launch("claim" if claims else "check", claimed, None, claims, fault)
            for pair in _parts(table, other):
                launch(how, self.shape, pair, claims, fault)

    def gathered(self, table: Any) -> Any:
        result = cupy.empty(self.shape, table.dtype)
        self.run("gather", table, result)
        return result


def _along(index: Any, axis: int) -> Access:
    follows = tuple(None if a == axis else a for a in range(index.ndim))
    return Access(index.shape, follows, {axis: index})


def _at(x: Any, indices: Sequence[Any], axes: Axes) -> Access:
    before, common, after = picked_sizes(x.shape, [index.shape for index in indices], axes)
    rest = [axis for axis in range(x.ndim) if axis not in axes]
    follows = (*rest[: len(before)], *[None] * len(common), *rest[len(before) :])
    columns = [index[(..., *[None] * len(after))] for index in indices]
    return Access((*before, *common, *after), follows, dict(zip(axes, columns)))


@tuned(take_along_op)
def take_along(x: Spec, index: Spec, *, axis: int) -> Kernel:
    return lambda x, index: _along(index, axis).gathered(x)


@tuned(gather_op)
def gather(x: Spec, index: Spec, *, axis: int) -> Kernel:
    return lambda x, index: _at(x, [index], (axis,)).gathered(x)


@tuned(take_at_op)
def take_at(x: Spec, *indices: Spec, axes: Axes) -> Kernel:
    return lambda x, *indices: _at(x, indices, axes).gathered(x)


def _atomic_dtype(dtype: DType) -> DType:
    """Atomic steps take 32 or 64 bits."""
    return widened(dtype) if dtype.is_inexact or dtype is dtypes.uint64 else dtypes.int64


def _scattered(how: str, access: Access, x: Any, source: Any) -> Any:
    wide = x.dtype if how == "assign" else _atomic_dtype(dtype_of(x.dtype)).numpy
    result = x.astype(wide, order="C")
    access.run(how, result, source.astype(wide, copy=False))
    return result.astype(x.dtype, copy=False)


@tuned(scatter_along_op, scatter_reduce_op)
def scatter_along(x: Spec, index: Spec, source: Spec, *, axis: int, reduce: str) -> Kernel | None:
    if x.dtype.is_complex and reduce == "mul":
        return None
    return lambda x, index, source: _scattered(reduce, _along(index, axis), x, source)


def _put_at(how: str, x: Spec, value: Spec, *indices: Spec, axes: Axes) -> Kernel:
    return lambda x, value, *indices: _scattered(how, _at(x, indices, axes), x, value)


def _changer(how: str, dtype: DType) -> Kernel | None:
    if how != "assign" and _atomic_dtype(dtype) is not dtype:
        return None
    return lambda x, value, *indices, axes: _at(x, indices, axes).run(how, x, value)


for _op, _how in (put_at_op, "assign"), (add_at_op, "add"):
    tuned(_op)(functools.partial(_put_at, _how))
    Gpu.changers[_op] = functools.partial(_changer, _how)


@per_thread
def check_ids(
    thread: Value, ids: Strided, count: Value, ignored: Any, result: Value, fault: faults.Fault
) -> None:
    id = ids.address(*ids.coordinates(thread))[0].to(I64)
    id = id if ignored is None else select(id == ignored, 0, id)
    is_bad = (id < 0) | (id >= count)
    with when(is_bad):
        fault.note(id, count, 0)
    result[thread] = select(is_bad, 0, id)


@tuned(checked_ids_op)
def checked_ids(ids: Spec, *, count: int, what: str, ignored: int | None = None) -> Kernel:
    def run(ids: Any) -> Any:
        result, strided = cupy.empty(ids.shape, np.int64), Strided.of(ids, max(ids.ndim, 1))
        with faults.watching(f"each {what} must be from 0 to {{last}}, got {{index}}.") as fault:
            check_ids(ids.size, strided, count, ignored, result, fault)
        return result

    return run
