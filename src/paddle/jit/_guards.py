"""The layers that a trace depends on: their modes, and which tensors they hold."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from oarlock.core.trees import tree_leaves

SEARCHED = 64  # items of a container; a longer one is data, and too slow to search on each call
_reached: ContextVar[dict[int, Any] | None] = ContextVar("reached", default=None)


def is_layer(item: Any) -> bool:
    return hasattr(type(item), "sublayers")


def layer_state(layer: Any) -> tuple[Any, ...]:
    """Ids will do, because a trace keeps the tensors that it uses alive."""
    return tuple(
        (part, part.training, *map(id, (*part._parameters.values(), *part._buffers.values())))
        for part in layer.sublayers(include_self=True)
    )


def named_layers(function: Any) -> list[Any]:
    """The layers in a function's `self`, closure and globals, or in a container there."""
    named = [owner := getattr(function, "__self__", None)]
    if not is_layer(owner):
        named += getattr(owner, "__dict__", {}).values()
    if code := getattr(function, "__code__", None):
        named += map(function.__globals__.get, code.co_names)
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # it is not set yet
                named.append(cell.cell_contents)
    containers = [x for x in named if isinstance(x, dict | list | tuple) and len(x) <= SEARCHED]
    for container in containers:
        named += container.values() if isinstance(container, dict) else container
    return [*filter(is_layer, named)]


def note_layer(item: Any) -> None:
    """Converted code reports each object that it calls, however it came by that."""
    if (reached := _reached.get()) is not None and is_layer(item):
        reached[id(item)] = item


@contextlib.contextmanager
def guarding_layers(key: Any) -> Iterator[list[Callable[[], bool]]]:
    """Yield a list that ends with a guard for the layers which the block calls and `key` lacks."""
    guards: list[Callable[[], bool]] = []
    token = _reached.set(reached := dict[int, Any]())
    try:
        yield guards
    finally:
        _reached.reset(token)
    covered, layers, states = {*map(id, tree_leaves(key))}, [], []
    for layer in reached.values():
        if id(layer) not in covered:
            layers.append(layer)
            states.append(layer_state(layer))
            covered.update(id(part) for part, *_ in states[-1])
    guards.append(lambda: states == [*map(layer_state, layers)])
