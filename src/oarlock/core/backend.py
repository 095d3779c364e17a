"""The hook through which back ends, which lie above this layer, give it their devices."""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from oarlock.core.devices import Device
    from oarlock.core.spec import Spec
    from oarlock.ir.expression import Expression

Kernel = Callable[..., Any]  # arrays in; an array or a tuple of arrays out


def as_reference(kernel: Kernel, when: Callable[..., bool] = lambda *operands: True) -> Kernel:
    """Mark a kernel that leaves its work to NumPy, always or for some operands."""
    vars(kernel)["is_reference"] = when
    return kernel


def is_reference(kernel: Kernel, operands: Sequence[Any]) -> bool:
    when = getattr(inspect.unwrap(kernel), "is_reference", None)
    return when is not None and when(*operands)


class Epilogue(NamedTuple):
    """A loop to run on an op's result, which is its input at `position`."""

    expression: Expression
    position: int
    others: Sequence[Spec | None]  # its other operands, with None for a Python number


_modules: dict[str, str] = {}


def install(**modules: str) -> None:
    """Name the modules behind the functions below. Each is imported when it is first needed."""
    _modules.update(modules)


@functools.cache
def device(kind: str) -> Device:
    """The one object for that kind of device."""
    return importlib.import_module(_modules[kind]).new_device()


def gpus() -> Any:
    """What can be asked before a GPU is used: see `cuda/presence.py`."""
    return importlib.import_module(_modules["gpus"])
