"""Names that count up, such as ``linear_0`` and ``linear_1``."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterator

from oarlock.core.interrupts import AtomicBlock, guarding, updating

__all__ = ["generate", "guard", "switch"]


class UniqueNameGenerator:
    """Counts each key apart, and puts `prefix` before every name."""

    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix or ""
        self._counts: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)

    def __call__(self, key: str) -> str:
        return f"{self.prefix}{key}_{next(self._counts[key])}"


generator: Callable[[str], str] = UniqueNameGenerator()


def generate(key: str) -> str:
    """Return ``key_0`` the first time, then ``key_1`` and so on."""
    return generator(key)


generate_with_ignorable_key = generate


def switch(
    new_generator: Callable[[str], str] | None = None, new_para_name_checker: None = None
) -> tuple[Callable[[str], str], None]:
    """Count afresh, or with an earlier generator. Returns the arguments that switch back."""
    global generator
    old, generator = generator, new_generator or UniqueNameGenerator()
    return old, None


@guarding
def guard(new_generator: str | bytes | Callable[[str], str] | None = None) -> list[AtomicBlock]:
    """Count afresh inside a `with` block. A string is put before every name."""
    if isinstance(new_generator, bytes):
        new_generator = new_generator.decode()
    if isinstance(new_generator, str) or not new_generator:
        new_generator = UniqueNameGenerator(new_generator)
    return [updating(globals(), {"generator": new_generator})]
