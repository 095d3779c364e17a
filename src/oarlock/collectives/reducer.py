"""Averaging gradients over ranks, a bucket at a time, while backward still runs.

Buckets leave in a fixed order, each once all its gradients are there. When backward ends, the rest
leave with zeros for what is missing, so ranks may use different parameters. Until then `grad` stays
the rank's own, and a bucket whose gradients grew after it left is simply sent again.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.autograd.nodes import Leaf
from oarlock.collectives.communicator import Communicator
from oarlock.collectives.tensors import overwrite
from oarlock.core.arrays import beside
from oarlock.core.dispatch import kernel_context
from oarlock.core.dtypes import float32, widened
from oarlock.core.state import scoped
from oarlock.core.tensor import Array, Tensor, array_of, edge_of, wrap
from oarlock.ops.define.writes import write
from oarlock.ops.tensor.gradients import backward_finishers

ALIGNMENT = 16  # elements, so that each gradient starts on a cache line
HOOK = -1  # one key for all reducers, so that wrapping a model again replaces the old one


class Bucket:
    """The gradients of some parameters, on their way through one all-reduce."""

    def __init__(self, params: Sequence[Tensor], ranks: Communicator) -> None:
        self.params = params
        sizes = [math.prod(x._shape) for x in params]
        starts = [0, *itertools.accumulate(size + -size % ALIGNMENT for size in sizes)]
        dtype = np.result_type(*{widened(x.dtype).numpy for x in params})
        flat = kernel_context.copy().run(np.empty, starts[-1], dtype)
        self.parts: list[Array] = []
        for x, start, size, end in zip(params, starts, sizes, starts[1:]):
            self.parts.append(part := flat[start : start + size].reshape(x._shape))
            flat[start + size : end] = 0
            if (grad := _own_gradient(x)) is None:
                part[...] = 0
            else:
                with np.errstate(all="ignore"):
                    np.multiply(array_of(grad), 1 / ranks.size, out=part, dtype=dtype)
        self.sent: Future[Any] = ranks.submit(lambda: ranks.all_reduce(flat))

    def deliver(self, used: set[Tensor]) -> None:
        self.sent.result()
        for x, part in zip(self.params, self.parts):
            if x not in used:
                continue
            if "main_grad" in vars(x):
                vars(x)["main_grad"] = wrap(beside(part.astype(np.float32), x._data))
                continue
            part = part.astype(x.dtype.numpy, copy=False)
            if (grad := _own_gradient(x)) is not None and grad.dtype is x.dtype:
                overwrite(grad, part)
            else:
                x.grad = wrap(beside(part, x._data))


def _own_gradient(x: Tensor) -> Tensor | None:
    if "main_grad" in vars(x):
        return settled_main_grad(x)
    return None if x._edge is None else x._edge.grad


def settled_main_grad(x: Tensor) -> Tensor | None:
    """Move the gradient into the float32 one that a `MixPrecisionLayer` keeps, and return that."""
    own, edge = vars(x), x._edge
    if edge is not None and (grad := edge.grad) is not None:
        with scoped(grad_enabled=False, autocast=None):
            if (total := own["main_grad"]) is None:
                own["main_grad"] = ops.assign(ops.cast(grad, float32))
            else:
                write(total, total + ops.cast(grad, total.dtype))
        edge.grad = edge.zeros = None
    return own["main_grad"]


def plan(params: Sequence[Tensor], limit: float, last_limit: float) -> list[list[Tensor]]:
    """Buckets in the order of backward. The last is small, because nothing hides its time."""
    found: list[list[Tensor]] = []
    for dtype in dict.fromkeys(widened(x.dtype) for x in params):
        room = 0.0
        for x in params:
            if widened(x.dtype) is dtype:
                if room <= 0:
                    room = limit if found else last_limit
                    found.append([])
                found[-1].append(x)
                room -= math.prod(x._shape) * dtype.itemsize
    order = {x: at for at, x in enumerate(params)}
    return sorted(found, key=lambda bucket: -order[bucket[0]])


class Round:
    """The averaging of one backward pass. Calling it finishes that."""

    def __init__(self, layout: list[list[Tensor]], ranks: Communicator) -> None:
        self.layout, self.ranks = layout, ranks
        self.missing = [set(bucket) for bucket in layout]
        self.buckets: list[Bucket] = []
        self.stale = [False] * len(layout)

    def arrived(self, x: Tensor, bucket: int) -> None:
        self.stale[bucket] |= bucket < len(self.buckets)
        self.missing[bucket].discard(x)
        while (at := len(self.buckets)) < len(self.layout) and not self.missing[at]:
            self.buckets.append(Bucket(self.layout[at], self.ranks))

    def __call__(self) -> None:
        buckets, ranks = self.buckets, self.ranks
        buckets += [Bucket(params, ranks) for params in self.layout[len(buckets) :]]
        params = [x for bucket in self.layout for x in bucket]
        flags = np.array([_own_gradient(x) is not None for x in params] + self.stale, np.int32)
        ranks.drain().all_reduce(flags, "max")
        for at in np.flatnonzero(flags[len(params) :]):
            buckets[at] = Bucket(self.layout[at], ranks)
        used = set(itertools.compress(params, flags))
        for bucket in buckets:
            bucket.deliver(used)


def average_gradients(params: Sequence[Tensor], ranks: Communicator, scale: float = 1) -> None:
    """Average the gradients as they are now, and multiply them by `scale`."""
    params = [x for x in params if edge_of(x) is not None]
    if ranks.size > 1:
        Round(plan(params, 2**25, 2**25), ranks)()
    with scoped(grad_enabled=False, autocast=None):
        for grad in map(_own_gradient, params) if scale != 1 else ():
            if grad is not None:
                write(grad, grad * scale)


class Reducer:
    """While `enabled`, each backward pass that reaches the parameters averages their gradients."""

    def __init__(self, ranks: Communicator, limit: float, last_limit: float) -> None:
        # Its own communicator, because layers make collective calls during backward too.
        self.ranks = ranks.subgroup(range(ranks.size))
        self.limits, self.enabled = (limit, last_limit), True
        self.leaves: list[Any] = []
        self.layout: list[list[Tensor]] = []

    def watch(self, params: Sequence[Tensor]) -> None:
        """Follow those of the parameters that are trainable now."""
        params = [x for x in params if isinstance(x._edge, Leaf)]
        if (leaves := [x._edge for x in params]) == self.leaves:
            return
        for leaf in self.leaves:
            leaf.after_accumulation.pop(HOOK, None)
        self.leaves, self.layout = leaves, plan(params, *self.limits)
        for at, bucket in enumerate(self.layout):
            for x in bucket:
                assert isinstance(x._edge, Leaf)
                hooks = x._edge.after_accumulation = x._edge.after_accumulation or {}
                hooks[HOOK] = functools.partial(self._arrived, x, at)

    def _arrived(self, x: Tensor, bucket: int) -> None:
        if self.enabled:
            finishers = backward_finishers()
            if self not in finishers:
                finishers[self] = Round(self.layout, self.ranks)
            finishers[self].arrived(x, bucket)
