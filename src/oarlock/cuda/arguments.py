"""Kernels as functions of nested arguments.

A decorated function is called on the host with arrays, numbers, layouts and tuples of those, and
its body gets the same structure with a kernel's values in it. It is compiled once for each
structure and each set of keyword arguments, which are constants.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np

from oarlock.codegen import cuda_c
from oarlock.codegen.fusion import type_of
from oarlock.codegen.language import F32, F64, I64, Type, Value, divide_up, loop, pointer
from oarlock.core.dtypes import dtype_of
from oarlock.cuda.launch import BLOCK, Layout, compiled, coordinates, steps_of, thread_below


def wide_type(element: Type) -> Type:
    """In which floats of that type are computed."""
    return F64 if element == F64 else F32


class Strided(NamedTuple):
    """An array with its shape and strides. An axis of size 1 broadcasts."""

    data: Any
    shape: tuple[Any, ...]
    steps: tuple[Any, ...]

    @classmethod
    def of(cls, x: Any, rank: int | None = None) -> Strided:
        rank = x.ndim if rank is None else rank
        return cls(x, (1,) * (rank - x.ndim) + x.shape, steps_of(x, rank))

    @property
    def wide(self) -> Type:
        return wide_type(self.data.type.element)

    def address(self, *at: Any) -> Value:
        return self.data + sum(n * step for n, step in zip(at, self.steps))

    def read(self, *at: Any) -> Value:
        return self.address(*at)[0].to(self.wide)

    def coordinates(self, position: Value) -> list[Value]:
        return coordinates(position, self.shape[1:])


def nested_loops(bounds: Sequence[tuple[Any, Any]]) -> Iterator[tuple[Value, ...]]:
    """In a kernel: every point of a box, in row-major order."""
    if not bounds:
        yield ()
        return
    for first in loop(*bounds[0]):
        for rest in nested_loops(bounds[1:]):
            yield first, *rest


def _flatten(x: Any, flat: list[Any]) -> Any:
    """Add its leaves to `flat`, and return its structure."""
    if (kind := type(x)) is cupy.ndarray:
        flat.append(x)
        return pointer(type_of(dtype_of(x.dtype)))
    if kind is Layout:
        flat += np.int64(x.size), *x.words
        return Layout, x.rank, len(x.words)
    if isinstance(x, tuple | list):
        return kind, *[_flatten(item, flat) for item in x]
    if x is None:
        return None
    is_float = isinstance(x, float | np.floating)
    flat.append(np.float64(x) if is_float else np.int64(x))
    return F64 if is_float else I64


def _rebuilt(structure: Any, leaf: Callable[[Type], Any]) -> Any:
    if structure is None or type(structure) is Type:
        return structure and leaf(structure)
    kind, *items = structure
    if kind is Layout:
        return Layout(leaf(I64), items[0], tuple(leaf(I64) for _ in range(items[1])))
    return getattr(kind, "_make", kind)([_rebuilt(item, leaf) for item in items])


@functools.cache
def _compiled(body: Any, name: str, threads: int, structure: Any, constants: Any) -> Any:
    types: list[Type] = []
    _rebuilt(structure, types.append)

    def flat(*values: Value) -> None:
        left = iter(values)
        body(*_rebuilt(structure, lambda _: next(left)), **dict(constants))

    return compiled(name, types, flat, threads)


def _launch(body: Any, name: str, blocks: int, threads: int, given: Any, constants: Any) -> None:
    if blocks:
        flat: list[Any] = []
        structure = _flatten(given, flat)
        _compiled(body, name, threads, structure, tuple(constants.items()))(blocks, tuple(flat))


def per_thread(body: Callable[..., None]) -> Callable[..., None]:
    """`body(thread, *arguments)` is called as ``kernel(threads, *arguments)``."""

    def guarded(count: Value, *arguments: Any, **constants: Any) -> None:
        body(thread_below(count), *arguments, **constants)

    def launch(*given: Any, **constants: Any) -> None:
        _launch(guarded, body.__name__, divide_up(given[0], BLOCK), BLOCK, given, constants)

    return launch


def per_block(body: Callable[..., None]) -> Callable[..., None]:
    """`body(block, thread, *arguments)` is called as ``kernel(blocks, threads, *arguments)``."""

    def numbered(*arguments: Any, **constants: Any) -> None:
        body(*cuda_c.block_and_thread(), *arguments, **constants)

    def launch(blocks: int, threads: int, *given: Any, **constants: Any) -> None:
        _launch(numbered, body.__name__, blocks, threads, given, constants)

    return launch
