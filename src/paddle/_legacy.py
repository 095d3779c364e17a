"""Functions that older programs call."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def batch(
    reader: Callable[[], Iterable[Any]], batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[Any]]]:
    """Turn a function that yields samples into one that yields lists of `batch_size` of them."""
    if (size := int(batch_size)) <= 0:
        raise ValueError(f"batch: batch_size must be positive, got {batch_size}.")

    def read() -> Iterator[list[Any]]:
        samples = iter(reader())
        while len(group := list(itertools.islice(samples, size))) >= (size if drop_last else 1):
            yield group

    return read


def disable_signal_handler() -> None:
    """Leave signals to the program. They always are: no handler is installed on import."""
