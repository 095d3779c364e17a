"""Generated kernels: one thread for each position in a shape, over operands of any strides.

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

BLOCK = 256
OPTIONS = ("--fmad=false",)  # or a formula's rounding would depend on what it is fused with
LAYOUTS_KEPT = 4096
Strides = tuple[int, ...]


class Layout(NamedTuple):
    """How threads walk a shape."""

    size: int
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


def offsets(position: Value, words: Sequence[Value], rank: int) -> list[Value]:
    """In a kernel: each operand's offset at a row-major position."""
    coordinates: list[Value] = []
    for size in reversed(words[: rank - 1]):
        coordinates.insert(0, position % size)
        position = position // size
    coordinates.insert(0, position)
    return [
        functools.reduce(Value.__add__, map(Value.__mul__, coordinates, words[at : at + rank]))
        for at in range(rank - 1, len(words), rank)
    ]


def kernel(name: str, types: Sequence[Type], body: Callable[..., None]) -> Callable[..., None]:
    """`body(thread, *arguments)` as a function of the number of threads and those arguments."""

    def guarded(count: Value, *arguments: Value) -> None:
        thread = cuda_c.thread_index()
        with when(thread >= count):
            finish()
        body(thread, *arguments)

    source = cuda_c.render(define(name, [I64, *types], None, guarded))
    compiled = cupy.RawKernel(source, name, OPTIONS)  # CuPy compiles it once, and caches on disk

    def launch(count: int, *arguments: Any) -> None:
        if count:
            compiled((-(-count // BLOCK),), (BLOCK,), (np.int64(count), *arguments))

    return launch
