"""Assigning to a layer's buffer in a graph, which can change a tensor but not replace it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from oarlock.core.errors import SymbolicError
from oarlock.core.state import state
from oarlock.core.tensor import Tensor, is_symbolic, memory_of, wrap
from oarlock.ir.tracer import snapshot
from oarlock.ops.define.writes import store_result

Buffers = dict[str, Any]
_before: ContextVar[dict[int, tuple[Buffers, Buffers]] | None] = ContextVar("before", default=None)
_owners: ContextVar[set[int] | None] = ContextVar("owners", default=None)


@contextlib.contextmanager
def only_setting(attributes: Iterable[tuple[Any, str]]) -> Iterator[None]:
    """A block in which converted code may set attributes of these owners alone, and of tensors."""
    token = _owners.set({id(target) for target, _ in attributes})
    try:
        yield
    finally:
        _owners.reset(token)


def owner(target: Any) -> Any:
    """Converted code passes each object through this before it sets an attribute of it."""
    if (owners := _owners.get()) is not None and not (
        id(target) in owners or isinstance(target, Tensor)
    ):
        raise SymbolicError(f"the loop cannot carry the attributes of a {type(target).__name__}.")
    if (before := _before.get()) is not None and hasattr(type(target), "sublayers"):
        buffers = vars(target).get("_buffers", {})
        before.setdefault(id(buffers), (buffers, dict(buffers.items())))
    return target


def _outlasts(old: Tensor, new: Any) -> bool:
    return isinstance(new, Tensor) and new is not old and not is_symbolic(old)


def _holder(old: Tensor) -> Tensor:
    """What the graph writes to. It spares a tensor that it never read, which may be shared."""
    tracer: Any = state.mode.outermost()
    keys = {id(old), id(old._view.root if old._view else old)}
    if old.persistable or "_is_holder" in vars(old) or not keys.isdisjoint(tracer.captures):
        return old
    holder = wrap(memory_of(old).copy())
    vars(holder)["_is_holder"] = True
    return holder


@contextlib.contextmanager
def written_back() -> Iterator[None]:
    """At the end, each buffer that was replaced is put back, and takes the new elements."""
    if not state.mode.traces or _before.get() is not None:
        yield
        return
    before: dict[int, tuple[Buffers, Buffers]] = {}
    token, changes = _before.set(before), []
    try:
        yield
    finally:
        _before.reset(token)
        for buffers, earlier in before.values():
            for name, old in earlier.items():
                new: Any = buffers.get(name)
                if isinstance(old, Tensor) and _outlasts(old, new):
                    buffers[name] = _holder(old)
                    changes.append((buffers[name], new))
    lift = state.mode.lift
    for old, new in [(old, snapshot(lift(new))) for old, new in changes]:
        store_result(old, new, ())
