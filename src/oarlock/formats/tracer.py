"""The tracer for whole models, whose inputs each have unknown sizes of their own."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from oarlock.core.dims import Dim, Size, broadcast_shapes
from oarlock.core.op import Attrs, Op
from oarlock.core.trace import Tracer


def _broadcast_parts(size: Dim) -> Iterator[Dim]:
    (atoms, factor), *others = size.terms.items()
    if others or factor != 1 or len(atoms) != 1 or atoms[0].name != "broadcast":
        yield size
    else:
        for part in atoms[0].args:
            yield from _broadcast_parts(part)


def _shortest(size: Size) -> Size:
    if not isinstance(size, Dim):
        return size
    parts = {repr(part): (part,) for part in _broadcast_parts(size)}
    return functools.reduce(broadcast_shapes, map(parts.__getitem__, sorted(parts)))[0]


class ModelTracer(Tracer):
    """Names each size once in a broadcast. Otherwise every residual sum doubles its formula."""

    def emit(self, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Any:
        result = super().emit(op, inputs, attrs)
        for value in result if type(result) is tuple else [result]:
            value.shape = tuple(map(_shortest, value.shape))
        return result
