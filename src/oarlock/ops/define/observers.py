"""Watching eager ops. Dispatch is wrapped only while something watches, so it is otherwise free."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.core.op import Primitive
from oarlock.core.state import state
from oarlock.core.tensor import Tensor
from oarlock.ops.define.elementwise import Elementwise

Observer = Callable[[str, tuple[Tensor, ...]], None]  # gets an op's name and its results

_observers: dict[str, Observer] = {}
_PLAIN: dict[Any, Any] = {kind: kind.__call__ for kind in (Primitive, Elementwise)}


def _watched(call: Any) -> Any:
    def watched(op: Any, *inputs: Any, **attrs: Any) -> Any:
        result = call(op, *inputs, **attrs)
        if state.tracer is None:
            for observer in list(_observers.values()):
                observer(op.name, result if type(result) is tuple else (result,))
        return result

    return watched


def observe(purpose: str, observer: Observer | None) -> None:
    """Set or remove the observer for this purpose, in all threads. It must not run ops."""
    if observer is None:
        _observers.pop(purpose, None)
    else:
        _observers[purpose] = observer
    for kind, call in _PLAIN.items():
        kind.__call__ = _watched(call) if _observers else call
