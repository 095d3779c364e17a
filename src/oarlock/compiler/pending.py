"""Tensors whose ops have been recorded, but have not yet run.

Note [Pending tensors]
A pending tensor knows its shape and dtype. Touching any other private field makes its recorder run
everything so far, after which it is an ordinary tensor again. So no code outside the recorder needs
to know about it, and a forgotten case costs only speed.
"""

from __future__ import annotations

import functools
from typing import Any

from oarlock.core.tensor import Size, Tensor

FIELDS = ("_data", "_edge", "_parked", "_storage", "_view", "_past_writes")


def _settling(name: str) -> property:
    def settled(x: Tensor) -> Tensor:
        if pending := x._pending:  # another thread may have just settled it
            pending[0].flush()
        return x

    return property(
        lambda x: getattr(settled(x), name), lambda x, value: setattr(settled(x), name, value)
    )


def _stop_gradient(x: Tensor) -> bool:
    return not x._pending[3] if x._pending else x.stop_gradient


def _known(name: str, read: Any) -> property:
    return property(lambda x: read(p[2]) if (p := x._pending) else getattr(x, name))


@functools.cache
def pending_class(cls: Any) -> type[Tensor]:
    """Its instances have `_pending`: their recorder, followed by the fields of their `Slot`."""
    members = {name: _settling(name) for name in FIELDS} | {
        "_shape": _known("_shape", lambda spec: spec.shape),
        "shape": _known("shape", lambda spec: Size(spec.shape)),
        "dtype": _known("dtype", lambda spec: spec.dtype),
        "_place": property(lambda x: p[0].place if (p := x._pending) else x._place),
        "ndim": _known("ndim", lambda spec: len(spec.shape)),
        "stop_gradient": property(_stop_gradient, vars(Tensor)["stop_gradient"].fset),
        "__new__": lambda _, *args, **kwargs: cls(*args, **kwargs),  # for `type(x)(data)`
    }
    return type(cls.__name__, (cls,), {**members, "__module__": cls.__module__})


def revert(x: Tensor) -> bool:
    """If the pending `x` was an ordinary tensor that has been overwritten, make it that again."""
    if was_ordinary := "_data" in vars(x):
        x.__class__ = type(x).__base__  # type: ignore[assignment]
        del x._pending
    return was_ordinary


def settle(x: Tensor, result: Tensor) -> None:
    """Make the pending `x` into `result`, a new tensor that nothing else refers to."""
    own = vars(x)
    if "_data" in own:  # it was an ordinary tensor, and has been overwritten
        storage = own.pop("_storage", None)
        own["_past_writes"] = own.get("_past_writes", 0) + (storage.version if storage else 0) + 1
    own.update(vars(result))
    x.__class__ = type(x).__base__  # type: ignore[assignment]
    del own["_pending"]
