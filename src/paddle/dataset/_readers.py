"""From a data set to a reader."""

from collections.abc import Callable, Iterator
from typing import Any

from paddle.dataset.common import Reader


def reader_of(data: Any, convert: Callable[..., Any], cycle: bool = False) -> Reader:
    """Yields `convert` of each sample's parts, and with `cycle` starts again at the end."""

    def read() -> Iterator[Any]:
        while len(data):
            yield from (convert(*data[at]) for at in range(len(data)))
            if not cycle:
                return

    return read


def lists(*arrays: Any) -> tuple[Any, ...]:
    return tuple(array.tolist() for array in arrays)
