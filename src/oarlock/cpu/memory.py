"""The memory pool, in the kernel language.

A new block of memory costs a page fault for each 4 KB, which is often more than the kernel that
fills it. So freed blocks are kept, within a bound. Rather than grow, the pool cuts a larger block,
and joins the parts again as they are freed: the memory for the largest input serves every other.
The bound rises by what the pool gave back and then had to ask for again, as a large training step
makes it do.

The pool is a NumPy allocator, which means that its arrays are ordinary ones, and reference kernels
use it too. NumPy calls it with the GIL held.
"""

from __future__ import annotations

import contextvars
import ctypes
import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.codegen.language import (
    ADDRESS,
    I32,
    I64,
    Function,
    Value,
    call,
    define,
    either,
    finish,
    loop,
    maximum,
    minimum,
    pointer,
    repeat,
    select,
    symbol,
    value_of,
    var,
    when,
)
from oarlock.core.dispatch import kernel_context
from oarlock.core.dtypes import DType
from oarlock.core.tensor import Array
from oarlock.cpu import resources, stand_ins
from oarlock.cpu.compiler import keep_forever, symbols
from oarlock.cpu.objects import capsule_pointer, python_function

POOLED_BYTES = 1 << 16  # smaller blocks are left to malloc
SPARE_BYTES = 1 << 30  # at first
SPARE_SHARE = 8  # the bound rises to at most this fraction of the memory
SLACK_BYTES = 16 << 20  # blocks in use and spare ones stay within this and 5/4 of the peak in use
MAX_SPARE_BLOCKS = 1024
MAX_CUTS = 256  # so that the parts, which cannot be given back, never fill the list
HEADER = 64  # bytes before a block

# Words of the state. The oldest block is first.
IN_USE, PEAK, SPARE, BOUND, MAX_BOUND, RETURNED, COUNT, MADE, CUTS, BLOCKS = range(10)
RAW, RAW_SIZE, CAPACITY, WHOLE = range(-4, 0)  # words of a header. An uncut block has WHOLE bytes.
CONTEXT, MALLOC, CALLOC, REALLOC, FREE = range(5)  # words of a NumPy allocator
WORDS = pointer(I64)

state = keep_forever(np.zeros(BLOCKS + 2 * MAX_SPARE_BLOCKS, np.int64))  # address and capacity


def _put(pool: Value, block: Value) -> None:
    entry = pool + BLOCKS + 2 * pool[COUNT]
    entry[0], entry[1] = block.view(I64), block[CAPACITY]
    pool[COUNT] += 1
    pool[SPARE] += block[CAPACITY]


def _take(pool: Value, position: Any) -> Value:
    entry = pool + BLOCKS + 2 * position
    block = entry[0].view(WORDS)
    pool[SPARE] -= entry[1]
    pool[COUNT] -= 1
    call("memmove", ADDRESS, entry, entry + 2, (pool[COUNT] - position) * 16)
    return block


def _release(numpy: Value, block: Value) -> None:
    call(numpy[FREE].view(ADDRESS), None, numpy[CONTEXT], block[RAW], block[RAW_SIZE])


def _shrink(numpy: Value, limit: Any) -> None:
    pool, at = symbol("pool_state", I64), var(0)

    def is_over() -> Value:
        crowded = pool[COUNT] >= MAX_SPARE_BLOCKS - 2
        return (at < pool[COUNT]) & ((pool[SPARE] > maximum(limit, 0)) | crowded)

    for _ in repeat(is_over):
        block = pool[BLOCKS + 2 * at].view(WORDS)
        for is_whole in either(block[CAPACITY] == block[WHOLE]):
            if is_whole:
                _release(numpy, _take(pool, at.read()))
            else:
                at += 1


def _colour(pool: Value) -> Value:
    """Blocks start at varied places in a page, or a kernel's streams would share cache sets."""
    pool[MADE] += 1
    return pool[MADE] * 17 % 64 * 64


def _obtain(numpy: Value, size: Value, zeroed: Value) -> Value:
    pool, pooled = symbol("pool_state", I64), size >= POOLED_BYTES
    with when(pooled):
        in_use = pool[IN_USE] + size
        _shrink(numpy, maximum(pool[PEAK], in_use) // 4 * 5 + SLACK_BYTES - in_use)
        again = minimum(size, pool[RETURNED])
        pool[RETURNED] -= again
        pool[BOUND] = minimum(pool[BOUND] + again, pool[MAX_BOUND])
    padding = 2 * HEADER + select(pooled, _colour(pool), 0)
    raw = var(0)
    for _ in loop(2):
        with when((raw == 0) & (zeroed == 0)):
            raw.set(call(numpy[MALLOC].view(ADDRESS), I64, numpy[CONTEXT], size + padding))
        with when((raw == 0) & (zeroed != 0)):
            raw.set(call(numpy[CALLOC].view(ADDRESS), I64, numpy[CONTEXT], size + padding, 1))
        with when(raw == 0):
            _shrink(numpy, 0)
    with when(raw == 0):
        finish(value_of(0, WORDS))
    block = ((raw + padding) & -64).view(WORDS)
    block[RAW], block[RAW_SIZE], block[CAPACITY] = raw, size + padding, size
    block[WHOLE] = size
    return _lend(pool, block)


def _lend(pool: Value, block: Value) -> Value:
    with when(block[CAPACITY] >= POOLED_BYTES):
        pool[IN_USE] += block[CAPACITY]
        pool[PEAK] = maximum(pool[PEAK], pool[IN_USE])
    return block


def _malloc(numpy: Value, size: Value) -> Value:
    pool = symbol("pool_state", I64)
    with when(size >= POOLED_BYTES):
        may_cut = (pool[IN_USE] + pool[SPARE] + size > pool[PEAK]) & (pool[CUTS] < MAX_CUTS)
        tight = size + size // 4
        best, limit = var(-1), var(select(may_cut, 2**62, tight))
        for position in loop(pool[COUNT]):  # the tightest fit, and of those the last one freed
            capacity = pool[BLOCKS + 2 * position + 1]
            with when((capacity >= size) & (capacity <= limit)):
                best.set(position)
                limit.set(capacity)
        with when(best >= 0):
            block, kept = _take(pool, best.read()), ((size + 63) & -64) + _colour(pool)
            with when((limit > tight) & (limit - kept - HEADER >= POOLED_BYTES)):
                rest = (block.view(I64) + kept + HEADER).view(WORDS)
                for word in (RAW, RAW_SIZE, WHOLE):
                    rest[word] = block[word]
                block[CAPACITY], rest[CAPACITY] = kept, limit - kept - HEADER
                pool[CUTS] += 1
                _put(pool, rest)
            finish(_lend(pool, block))
    return call("pool_obtain", WORDS, numpy, size, 0)


def _free(numpy: Value, freed: Value, size: Value) -> None:
    with when(freed == 0):
        finish()
    with when(freed[CAPACITY] < POOLED_BYTES):
        _release(numpy, freed)
        finish()
    pool, block, at = symbol("pool_state", I64), var(freed), var(0)
    pool[IN_USE] -= freed[CAPACITY]
    for _ in repeat(lambda: (at < pool[COUNT]) & (block[CAPACITY] < block[WHOLE])):
        own, other = block.view(I64), pool[BLOCKS + 2 * at]
        capacity, other_capacity = block[CAPACITY], pool[BLOCKS + 2 * at + 1]
        touches = (own + capacity + HEADER == other) | (other + other_capacity + HEADER == own)
        for joins in either(touches & (other.view(WORDS)[RAW] == block[RAW])):
            if joins:
                _take(pool, at.read())
                block.set(minimum(own, other).view(WORDS))
                block[CAPACITY] = capacity + HEADER + other_capacity
                pool[CUTS] -= 1
            else:
                at += 1
    _put(pool, block.read())
    spare = pool[SPARE]
    _shrink(numpy, pool[BOUND])
    pool[RETURNED] += spare - pool[SPARE]


def _realloc(numpy: Value, old: Value, size: Value) -> Value:
    new = call("pool_malloc", WORDS, numpy, size)
    with when((new != 0) & (old != 0)):
        call("memcpy", ADDRESS, new, old, minimum(size, old[CAPACITY]))
        call("pool_free", None, numpy, old, 0)
    return new


def functions() -> list[Function]:
    def calloc(numpy: Value, count: Value, size: Value) -> Value:
        return call("pool_obtain", WORDS, numpy, count * size, 1)

    return [
        define("pool_obtain", [WORDS, I64, I64], WORDS, _obtain),
        define("pool_malloc", [WORDS, I64], WORDS, _malloc),
        define("pool_calloc", [WORDS, I64, I64], WORDS, calloc),
        define("pool_realloc", [WORDS, WORDS, I64], WORDS, _realloc),
        define("pool_trim", [WORDS], None, lambda numpy: _shrink(numpy, 0)),
        define("pool_free", [WORDS, WORDS, I64], None, _free),
    ]


def install(addresses: dict[str, int]) -> None:
    """Make the pool the allocator of `kernel_context`, on top of NumPy's own."""
    state[BOUND] = SPARE_BYTES
    state[MAX_BOUND] = max(SPARE_BYTES, resources.usable_memory() // SPARE_SHARE)
    label = keep_forever(b"mem_handler")
    numpy = keep_forever(ctypes.PYFUNCTYPE(ctypes.py_object)(symbols["numpy_get_allocator"])())
    own = [addresses[f"pool_{name}"] for name in ("malloc", "calloc", "realloc", "free")]
    fields = struct.pack("127sB5Q", b"oarlock", 1, capsule_pointer(numpy, label) + 128, *own)
    types = (ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)
    new_capsule = python_function("PyCapsule_New", ctypes.py_object, *types)
    capsule = keep_forever(new_capsule(keep_forever(fields), label, None))
    symbols["numpy_allocator"] = capsule_pointer(numpy, label) + 128
    symbols["pool_allocator"] = id(capsule)
    choose = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(symbols["numpy_set_allocator"])
    kernel_context.run(choose, capsule)


def trim() -> None:
    """Give the spare blocks back."""
    if "pool_allocator" in symbols:
        ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(symbols["pool_trim"])(symbols["numpy_allocator"])


def new_array(dtype: Value, rank: Value, shape: Value, strides: Any, size: Value) -> Value:
    """In generated code: a new array of that many bytes, or null after an exception."""
    outer = var(0)
    with when(size >= POOLED_BYTES):
        outer.set(call("numpy_set_allocator", I64, symbol("pool_allocator")))
    call("Py_IncRef", None, dtype)  # the new array takes this reference
    description = symbol("numpy_array_type"), dtype, rank.to(I32), shape, strides
    array = call("numpy_new_array", WORDS, *description, 0, value_of(0, I32), 0)
    with when(outer != 0):
        call("Py_DecRef", None, call("numpy_set_allocator", I64, outer))
        call("Py_DecRef", None, outer)
    return array


def allocator(shape: Sequence[int], dtype: DType) -> Callable[[], Array]:
    """A function that gives a new, uninitialised, row-major array."""
    make = functools.partial(np.empty, shape, dtype.numpy)
    is_small = math.prod(shape) * dtype.itemsize < POOLED_BYTES

    def new() -> Array:
        array = make() if is_small else kernel_context.copy().run(make)
        recording = stand_ins.own.recording
        return array if recording is None else recording.new(array)

    return new


def permanent(shape: Sequence[int], dtype: DType) -> Array:
    """A new array for a weight: aligned, and outside the pool, whose bounds follow its use."""
    size = math.prod(shape) * dtype.itemsize
    raw = contextvars.Context().run(np.empty, size + HEADER, np.uint8)
    return raw[-raw.ctypes.data % HEADER :][:size].view(dtype.numpy).reshape(shape)
