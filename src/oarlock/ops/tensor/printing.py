"""A tensor as text."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

from oarlock.core.errors import ArgumentTypeError
from oarlock.core.modes import untraced
from oarlock.core.places import CPU, move
from oarlock.core.tensor import Array, Tensor, is_symbolic
from oarlock.ops.define import method, public
from oarlock.ops.tensor.conversion import to_number

INDENT = len("Tensor(")


@dataclasses.dataclass
class Options:
    precision: int = 8
    threshold: int = 1000
    edgeitems: int = 3
    sci_mode: bool = False
    linewidth: int = 80


options = Options()


@public()
def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Set how tensors print. Above `threshold` elements, only `edgeitems` at each end are shown."""
    given = {name: value for name, value in locals().items() if value is not None}
    for name, value in given.items():
        if not isinstance(value, bool if name == "sci_mode" else int) or value < 0:
            wanted = "a bool" if name == "sci_mode" else "an integer from 0"
            raise ArgumentTypeError(f"{name} must be {wanted}, got {value!r}.")
    vars(options).update(given)


def _number(value: Any) -> str:
    digits = f".{options.precision}{'e' if options.sci_mode else 'f'}"
    if isinstance(value, complex):
        return f"({value.real:{digits}}{value.imag:+{digits}}j)"
    if not isinstance(value, float):
        return str(value)
    whole = math.isinf(value) or value.is_integer()
    return f"{value:.0f}." if whole and not options.sci_mode else format(value, digits)


def _shown(array: Array, summarize: bool) -> Any:
    """Nested lists of the elements' texts, with None for a gap."""
    if not array.ndim:
        return _number(array.item())
    edge, count = options.edgeitems, len(array)
    cut = summarize and count > 2 * edge
    positions = [*range(edge), None, *range(count - edge, count)] if cut else range(count)
    return [None if at is None else _shown(array[at, ...], summarize) for at in positions]


def _texts(shown: Any) -> list[str]:
    if isinstance(shown, list):
        return [text for item in shown for text in _texts(item)]
    return [] if shown is None else [shown]


def format_array(array: Array) -> str:
    shown = _shown(array, math.prod([size or 1 for size in array.shape]) > options.threshold)
    texts = _texts(shown)
    signed = any(text.lstrip("(").startswith("-") for text in texts)

    width = max(map(len, texts), default=0)

    def aligned(text: str) -> str:
        indented = signed and len(text) < width and not text.lstrip("(").startswith("-")
        return f" {text}" if indented else text

    def layout(item: Any, depth: int) -> str:
        if not isinstance(item, list):
            return "..." if item is None else aligned(item).ljust(width)
        parts = [layout(part, depth + 1) for part in item]
        margin, below = " " * (INDENT + depth + 1), array.ndim - depth - 1
        if not below:
            count = max(1, (options.linewidth - INDENT - depth) // (width + 2))
            parts = [", ".join(parts[at : at + count]) for at in range(0, len(parts), count)]
        return "[" + ("," + "\n" * max(below, 1) + margin).join(parts) + "]"

    return layout(shown, 0) if array.ndim else shown


@method
def __repr__(self: Tensor) -> str:
    head = f"Tensor(shape={list(self.shape)}, dtype={self.dtype.label}, "
    if is_symbolic(self):
        return f"{head}stop_gradient={self.stop_gradient}, symbolic=True)"
    with untraced():
        head += f"place={self.place}, stop_gradient={self.stop_gradient},"
    return f"{head}\n{' ' * INDENT}{format_array(move(self._data, CPU))})"


@method
def __format__(self: Tensor, spec: str) -> str:
    """A 0-d tensor formats as its number, and so does one of one element if there is a spec."""
    if not spec and (self.ndim or is_symbolic(self)):
        return str(self)
    return format(to_number(self, "a format spec"), spec)
