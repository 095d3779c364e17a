"""Launching generated kernels, and walking a shape over operands of any strides.

Sizes and strides are run-time arguments. Only the number of axes that are left after merging is
compiled in, so a new shape hardly ever compiles.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np

from oarlock.codegen import cuda_c
from oarlock.codegen.language import I64, Type, Value, define, finish, when
from oarlock.cuda import card

BLOCK = 256
OPTIONS = ("--fmad=false",)  # or a formula's rounding would depend on what it is fused with
LAYOUTS_KEPT = 4096
Strides = tuple[int, ...]


class Layout(NamedTuple):
    """How threads walk a shape."""

    size: Any
    rank: int
    words: tuple[Any, ...]  # the sizes but the first, then each operand's strides in elements


@functools.lru_cache(LAYOUTS_KEPT)
def layout(shape: tuple[int, ...], strides: tuple[Strides, ...]) -> Layout:
    axes: list[tuple[int, Strides]] = []
    for size, *steps in zip(shape, *strides):
        if size == 1:
            continue
        if axes and axes[-1][1] == tuple([step * size for step in steps]):
            size *= axes.pop()[0]
        axes.append((size, tuple(steps)))
    sizes, merged = zip(*(axes or [(1, (0,) * len(strides))]))
    words = [*sizes[1:], *(step for operand in zip(*merged) for step in operand)]
    return Layout(math.prod(shape), len(sizes), tuple(map(np.int64, words)))


def steps_of(array: Any, rank: int) -> Strides:
    """Its strides in elements, when it is broadcast to that many axes."""
    return _steps(array.shape, array.strides, array.itemsize, rank)


@functools.lru_cache(LAYOUTS_KEPT)
def _steps(shape: Any, strides: Strides, itemsize: int, rank: int) -> Strides:
    own = [0 if size == 1 else stride // itemsize for size, stride in zip(shape, strides)]
    return (0,) * (rank - len(own)) + tuple(own)


def layout_types(rank: int, operands: int) -> list[Type]:
    return [I64] * (rank - 1 + rank * operands)


def coordinates(position: Value, later_sizes: Sequence[Any]) -> list[Value]:
    """In a kernel: those of a row-major position, given the sizes of every axis but the first."""
    found: list[Value] = []
    for size in reversed(later_sizes):
        found.insert(0, position % size)
        position = position // size
    return [position, *found]


def offsets(position: Value, words: Sequence[Value], rank: int) -> list[Value]:
    """In a kernel: each operand's offset at a row-major position."""
    found = coordinates(position, words[: rank - 1])
    return [
        functools.reduce(Value.__add__, map(Value.__mul__, found, words[at : at + rank]))
        for at in range(rank - 1, len(words), rank)
    ]


def compiled(name: str, types: Sequence[Type], body: Callable[..., None], threads: int) -> Any:
    """A function of a number of blocks, and of the arguments of `body`."""
    name = f"oarlock_{name}"  # C has functions of its own, and a profiler shows whose this is
    source = cuda_c.render(define(name, types, None, body), threads)
    raw, block = cupy.RawKernel(source, name, OPTIONS), (threads,)  # CuPy caches it on disk

    def launch(blocks: int, arguments: tuple[Any, ...]) -> None:
        if blocks:
            card.enter()
            raw((blocks,), block, arguments)

    return launch


def thread_below(count: Value) -> Value:
    """In a kernel: this thread's number. Those past the count return."""
    thread = cuda_c.thread_index()
    with when(thread >= count):
        finish()
    return thread
