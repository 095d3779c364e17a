"""How a tuned kernel is chosen."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from oarlock.codegen.fusion import has_type
from oarlock.core import dtypes
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.cpu.loops import LARGE

Selector = Callable[..., Kernel | None]
S = TypeVar("S", bound=Selector)
SELECTORS: dict[str, Selector] = {}


def tuned(*names: str) -> Callable[[S], S]:
    """Declare a selector. It gets checked specs and attributes, once for each new shape.

    It returns a function of arrays, which may have any strides, or None for the reference kernel.
    """

    def declare(selector: S) -> S:
        SELECTORS.update(dict.fromkeys(names, selector))
        return selector

    return declare


def is_worth_generating(dtype: DType, elements: int) -> bool:
    return has_type(dtype) and elements >= (1 if dtype is dtypes.float32 else LARGE)
