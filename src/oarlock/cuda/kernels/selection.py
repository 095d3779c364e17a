"""How a tuned kernel is chosen."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from oarlock.core.backend import Kernel

Selector = Callable[..., Kernel | None]
S = TypeVar("S", bound=Selector)
SELECTORS: dict[str, Selector] = {}


def tuned(*names: str) -> Callable[[S], S]:
    """Declare a selector, which gets checked specs and attributes and may decline with None."""

    def declare(selector: S) -> S:
        SELECTORS.update(dict.fromkeys(names, selector))
        return selector

    return declare
