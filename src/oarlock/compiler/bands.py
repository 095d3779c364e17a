"""Running a chain on bands of rows, or on a few images of a batch, that stay in the cache."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.compiler.chains import Chain, Rows, intensity, main_op, rows_of
from oarlock.core.backend import Kernel
from oarlock.core.dispatch import Attrs, kernel_context
from oarlock.core.places import CPU
from oarlock.core.tensor import Array
from oarlock.ir.graph import Node, Value
from oarlock.ir.sizes import evaluate
from oarlock.ops.nn.convolution import conv_transpose_op
from oarlock.ops.nn.interpolate import resize_op
from oarlock.ops.shape.concat import concat_op

BAND_BYTES = 4 << 20  # of the widest image in a band
MIN_BANDS = 4  # a chain whose inner images would fill fewer runs whole
DENSE = 6  # the intensity above which the cache matters less than large products, so bands grow
ROWS_PER_OVERLAP = 32  # so that a band repeats a thirty-second of its work at most,
MAX_GROWTH = 3  # unless that makes it more than this many times as large
ROW_MULTIPLE = 8  # which the tiles of convolutions divide

Shape = tuple[int, ...]


class Link(NamedTuple):
    """A node of a chain, on known sizes."""

    node: Node
    attrs: Attrs
    rows: Rows
    operands: list[Any]  # values, or positions among the chain's operands for numbers
    kernels: dict[Any, Kernel]  # by a band's shapes and attributes

    def reads(self, at: int, made: range) -> range:
        """The rows of an operand that give those of the result, its padding included."""
        if at:
            return made
        reach, stride, spread, _ = self.rows
        before = self.attrs["padding"][0][0] if "padding" in self.attrs else 0
        first, last = made.start // spread, (made.stop - 1) // spread
        return range(first * stride - before, last * stride - before + reach)

    def attrs_for(self, made: range, height: int) -> Attrs:
        attrs, op = self.attrs, main_op(self.node)
        if op in (conv_transpose_op, resize_op):
            name = "sizes" if op is resize_op else "size"
            return attrs | {name: (len(made), attrs[name][1])}
        if "padding" not in attrs:
            return attrs
        read = self.reads(0, made)
        own = max(-read.start, 0), max(read.stop - height, 0)
        return attrs | {"padding": (own, attrs["padding"][1])}


class Step(NamedTuple):
    """A link, on one band."""

    link: Link
    made: range
    cuts: list[tuple[int, slice]]  # the rows of its operands, by position
    attrs: Attrs
    frees: list[Any]


class Bands:
    """A chain's kernel for one set of shapes. It takes the operands of `operands_of`."""

    def __init__(self, chain: Chain, operands: Sequence[Any], sizes: dict[str, Any]) -> None:
        self.inputs, self.outputs = operands_of(chain), chain.nodes[-1].outputs
        self.outer = {x for x in self.inputs if type(x) is Value}
        self.shapes: dict[Any, Shape] = {
            x: array.shape for x, array in zip(self.inputs, operands) if type(x) is Value
        }
        self.links, numbers = [], (at for at, x in enumerate(self.inputs) if type(x) is not Value)
        for node in chain.nodes:
            self.shapes.update({y: evaluate(y.shape, sizes) for y in node.outputs})
            attrs = {name: evaluate(value, sizes) for name, value in node.attrs.items()}
            own = [x if type(x) is Value else next(numbers) for x in node.inputs]
            self.links.append(Link(node, attrs, rows_of(node, node.attrs) or Rows(), own, {}))
        self.last_readers = {x: link for link in self.links for x in link.operands}
        self.images = {x for link in self.links for _, x in self._images(link)}
        self.samples, self.bands = self._cut(chain)
        self._steps: dict[range, list[Step]] = {}

    def _cut(self, chain: Chain) -> tuple[list[slice], list[range]]:
        batch, _, height, _ = self.shapes[self.outputs[0]]
        widest = 4 * max(math.prod(self.shapes[y]) for n in chain.nodes[:-1] for y in n.outputs)
        if not all(map(self._lines_up, self.links)):
            return [], []
        fitting = _band_bytes(chain) * batch / widest
        together = max(int(fitting), 1)
        together = math.ceil(batch / math.ceil(batch / together))
        rows = fitting * height
        most = MAX_GROWTH * BAND_BYTES * batch * height / widest
        rows = max(rows, min(ROWS_PER_OVERLAP * chain.overlap, most), 1)
        rows = math.ceil(height / max(round(height / rows), 1) / ROW_MULTIPLE) * ROW_MULTIPLE
        return (
            [slice(first, first + together) for first in range(0, batch, together)],
            [range(top, min(top + rows, height)) for top in range(0, height, rows)],
        )

    def _lines_up(self, link: Link) -> bool:
        """Whether cutting changes nothing. If not, the ops broadcast or raise when run whole."""
        batch, _, height, _ = shape = self.shapes[link.node.outputs[0]]
        if not math.prod(shape) or batch != self.shapes[self.outputs[0]][0]:
            return False
        if not self.images.isdisjoint(link.operands[1 : 1 + link.rows.weights]):
            return False
        if self._slides(link, 0):
            (reach, stride, spread, _), margins = link.rows, link.attrs.get("padding", [(0, 0)])[0]
            room = self.shapes[link.operands[0]][2] + sum(margins) - reach
            if max(margins) >= reach or height != (room // stride + 1) * spread:
                return False
        for at, x in self._images(link):
            own = (1,) * (4 - len(self.shapes[x])) + self.shapes[x]
            may_repeat = x in self.outer and main_op(link.node) is not concat_op
            if own[0] != batch and not (may_repeat and own[0] == 1):
                return False
            if not self._slides(link, at) and own[2] != height and not (may_repeat and own[2] == 1):
                return False
        return True

    def _images(self, link: Link) -> list[tuple[int, Value]]:
        given = enumerate(link.operands)
        return [(at, x) for at, x in given if type(x) is Value and not 0 < at <= link.rows.weights]

    def _slides(self, link: Link, at: int) -> bool:
        return at == 0 and ("padding" in link.attrs or main_op(link.node) is resize_op)

    def _rows_for(self, band: range) -> list[range]:
        """Those that each link makes."""
        needed, found = dict.fromkeys(self.outputs, band), []
        for link in reversed(self.links):
            wanted, spread = [needed[y] for y in link.node.outputs if y in needed], link.rows.spread
            start, stop = min(r.start for r in wanted), max(r.stop for r in wanted)
            found.append(made := range(start - start % spread, stop + -stop % spread))
            for at, x in self._images(link):
                if x not in self.outer:
                    read = link.reads(at, made)
                    known = needed.get(x, read)
                    start, stop = min(read.start, known.start), max(read.stop, known.stop)
                    needed[x] = range(max(start, 0), min(stop, self.shapes[x][2]))
        return found[::-1]

    def _steps_for(self, band: range) -> list[Step]:
        tops, steps = dict[Any, int](), []  # the row at which each inner image starts
        for link, made in zip(self.links, self._rows_for(band)):
            cuts = []
            for at, x in self._images(link):
                if x.ndim > 1 and (self.shapes[x][-2] > 1 or self._slides(link, at)):
                    read, top = link.reads(at, made), tops.get(x, 0)
                    cuts.append((at, slice(max(read.start, 0) - top, read.stop - top)))
            first = self.shapes.get(link.operands[0], ())
            attrs = link.attrs_for(made, first[2] if len(first) == 4 else 0)
            frees = [x for x in link.operands if self.last_readers[x] is link]
            steps.append(Step(link, made, cuts, attrs, frees))
            tops.update(dict.fromkeys(link.node.outputs, made.start))
        return steps

    def _run(self, held: dict[Any, Any], band: range) -> list[Array]:
        """`held` has each operand, for some samples."""
        if band not in self._steps:
            self._steps[band] = self._steps_for(band)
        for link, made, cuts, attrs, frees in self._steps[band]:  # noqa: B007
            operands = [held[x] for x in link.operands]
            for at, rows in cuts:
                operands[at] = operands[at][..., rows, :]
            key = *attrs.values(), *[getattr(x, "shape", None) for x in operands]
            if (kernel := link.kernels.get(key)) is None:
                kernel = link.kernels[key] = link.node.op.kernel_for(operands, attrs)
            result = kernel(*operands)
            held.update(zip(link.node.outputs, result if type(result) is tuple else [result]))
            del operands, result
            for x in frees:
                held.pop(x, None)
        rows = slice(band.start - made.start, band.stop - made.start)
        return [held[y][:, :, rows] for y in self.outputs]

    def __call__(self, *operands: Any) -> Any:
        wholes: list[Array] = []
        batch, images = self.shapes[self.outputs[0]][0], self.images
        for samples, band in itertools.product(self.samples, self.bands):
            held = {}
            for at, (x, given) in enumerate(zip(self.inputs, operands)):
                is_cut = type(x) is Value and x in images and x.ndim == 4 and len(given) == batch
                held[x if type(x) is Value else at] = given[samples] if is_cut else given
            parts = self._run(held, band)
            wholes = wholes or [*map(_like, parts, [self.shapes[y] for y in self.outputs])]
            for whole, part in zip(wholes, parts):
                CPU.device.copy(whole[samples, :, band.start : band.stop], part)
        return tuple(wholes) if len(wholes) > 1 else wholes[0]


def _band_bytes(chain: Chain) -> float:
    return BAND_BYTES * min(max(intensity(chain) / DENSE, 1), MAX_GROWTH)


def _like(part: Array, shape: Shape) -> Array:
    """A new image with the part's layout."""
    order = (0, 2, 3, 1) if part.strides[1] == part.itemsize else (0, 1, 2, 3)
    stored = kernel_context.copy().run(np.empty, [shape[axis] for axis in order], part.dtype)
    return stored.transpose(np.argsort(order))


def operands_of(chain: Chain) -> list[Any]:
    """What its nodes take from outside, in their order. A value comes once."""
    seen, found = {y for node in chain.nodes for y in node.outputs}, []
    for x in (x for node in chain.nodes for x in node.inputs):
        if type(x) is not Value:
            found.append(x)
        elif x not in seen:
            seen.add(x)
            found.append(x)
    return found


def banded(chain: Chain, operands: Sequence[Any], sizes: dict[str, Any]) -> Kernel | None:
    """None if the chain should run whole."""
    inner = (y for node in chain.nodes[:-1] for y in node.outputs)
    if 4 * max(math.prod(evaluate(y.shape, sizes)) for y in inner) < MIN_BANDS * _band_bytes(chain):
        return None
    bands = Bands(chain, operands, sizes)
    return bands if len(bands.samples) * len(bands.bands) > 1 else None
