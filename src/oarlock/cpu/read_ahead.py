"""Fetching the next weights into the shared cache while Python runs.

A model that writes token by token streams the same weights in the same order each time, and memory
would idle between two products. So each product notes which weight came after the one before, and a
worker with nothing to do follows that order. It only prefetches: a wrong guess, a freed address or
a race between threads costs time and changes nothing else.
"""

from __future__ import annotations

import numpy as np

from oarlock.codegen.language import (
    ADDRESS,
    I64,
    U64,
    Value,
    either,
    maximum,
    prefetch,
    select,
    symbol,
    when,
)
from oarlock.cpu.compiler import keep_forever

MIN_BYTES = 64 << 10  # of a weight that is noted
MAX_LEAD = 8 << 20  # bytes that are fetched and not yet used
STEP = 2048  # bytes between two looks for work
SLOT_BITS = 12

# Words of the state. The cursor is the weight that is being fetched, and how far that has come.
LAST, CURSOR, SIZE, DONE, LEAD, TABLE = 0, 8, 9, 10, 11, 16
ADDRESS_OF, NEXT, NEXT_SIZE, SLOT_WORDS = 0, 1, 2, 4

state = keep_forever(np.zeros(TABLE + (SLOT_WORDS << SLOT_BITS), np.int64))


def _shared() -> Value:
    return symbol("read_ahead_state", I64)


def _slot(address: Value) -> Value:
    number = (address.view(U64) * 0x9E3779B97F4A7C15 >> 64 - SLOT_BITS).view(I64)
    return _shared() + TABLE + number * SLOT_WORDS


def _move_after(address: Value) -> None:
    shared, slot = _shared(), _slot(address)
    shared[SIZE] = select(slot[ADDRESS_OF] == address, slot[NEXT_SIZE], 0)
    shared[CURSOR], shared[DONE] = slot[NEXT], 0


def note(weight: Value, size: Value) -> None:
    """In a kernel that is about to stream that many bytes."""
    shared, address = _shared(), weight.view(I64)
    with when(size >= MIN_BYTES):
        slot = _slot(last := shared[LAST])
        is_expected = (slot[ADDRESS_OF] == last) & (slot[NEXT] == address)
        slot[ADDRESS_OF], slot[NEXT], slot[NEXT_SIZE], shared[LAST] = last, address, size, address
        shared[LEAD] = lead = select(is_expected, maximum(shared[LEAD] - size, 0), 0)
        with when(lead == 0):
            _move_after(address)


def advance() -> Value:
    """In an idle worker. Whether there was something to fetch."""
    shared = _shared()
    has_work = (shared[SIZE] > 0) & (shared[LEAD] < MAX_LEAD)
    with when(has_work):
        cursor, done = shared[CURSOR], shared[DONE]
        for is_over in either(done >= shared[SIZE]):
            if is_over:
                _move_after(cursor)
                continue
            for line in range(0, STEP, 64):
                prefetch(cursor.view(ADDRESS) + done + line)
            shared[DONE], shared[LEAD] = done + STEP, shared[LEAD] + STEP
    return has_work
