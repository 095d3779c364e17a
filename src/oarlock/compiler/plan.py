"""Running a graph on arrays."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.compiler.bands import banded
from oarlock.compiler.chains import Chain, find_chains
from oarlock.compiler.costs import multiplications
from oarlock.compiler.debug import report
from oarlock.compiler.passes import lower
from oarlock.core import places
from oarlock.core.arrays import is_dense, is_writable, on_gpu, owner_of
from oarlock.core.backend import Kernel
from oarlock.core.cache import BoundedCache
from oarlock.core.derived import mark_weight
from oarlock.core.dispatch import Attrs, Op
from oarlock.core.errors import label
from oarlock.core.modes import at_once, eagerly
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, wrap
from oarlock.ir.graph import (
    Graph,
    Node,
    Value,
    constant_op,
    defined_symbols,
    forbid_op,
    used_symbols,
)
from oarlock.ir.sizes import Number, evaluate, symbols_in
from oarlock.ir.text import render
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.fused import WithEpilogue
from oarlock.ops.define.primitive import Primitive
from oarlock.ops.define.views import relayout
from oarlock.ops.random.generator import generator

SHAPES_KEPT = 32  # sets of input shapes for which a plan remembers its kernels
REPLAYED_FROM = 8  # the run on some shapes at which a served plan records its kernels
REHEARSED_STEPS = 24  # a shorter plan compiles its kernels one by one
REHEARSED_SIZE = 1 << 23  # elements


class Instruction(NamedTuple):
    """A node, in terms of the slots that hold its operands and results."""

    node: Node
    fetch: Callable[[list[Any]], Sequence[Any]]
    results: int | slice
    frees: list[int]  # what nothing needs afterwards
    symbols: tuple[str, ...]  # the unknown sizes in its operands, their shapes and its attributes
    sizes: list[tuple[int, Any]]  # operands that are unknown sizes
    learns: list[tuple[str, int, int]]  # sizes that depend on data: symbol, slot and axis
    has_sized_attrs: bool


class Fused(NamedTuple):
    """A chain, and the instruction that stands for all of its own when it runs in bands."""

    chain: Chain
    instruction: Instruction


class Choice(NamedTuple):
    """A step's kernel for some sizes. Where only other sizes change, it serves again."""

    sizes: list[Any]
    kernel: Kernel
    step: Instruction  # that of a whole chain, if it runs in bands
    name: str
    numbers: list[tuple[int, Any]]  # its operands that are sizes, by slot
    covers: int  # steps


class Binding(NamedTuple):
    """A plan's kernels for one set of input shapes."""

    slots: list[Any]
    calls: list[tuple[Kernel, Any, Any, list[int], Node]]
    runs: Iterator[int]


class Plan:
    """A lowered graph. It is made once, runs on any sizes that its inputs allow, and in threads.

    The first run on some shapes checks them and chooses kernels; later ones only call those.
    """

    def __init__(self, graph: Graph, is_lowered: bool = False, is_served: bool = False) -> None:
        """A served graph has its weights as constants, and nothing else reads it."""
        if not is_lowered:
            report(lambda: f"compiling\n{render(graph)}")
            with at_once():
                graph = lower(graph, releases=is_served)
            report(lambda: f"its kernels\n{render(graph)}")
        self.graph, self._is_served = graph, is_served
        self.inputs = graph.inputs  # only those that it needs
        self._slots: list[Any] = [None] * len(graph.inputs)  # as they start, with the constants
        self._numbers: list[tuple[int, int]] = []  # slot, and position among a run's numbers
        self._weights: list[Any] = []
        self._steps: list[Instruction] = []
        self._is_rehearsed = False
        self._uploaded: dict[places.Place, list[Any]] = {}  # `_slots`, with the constants there
        self._constants: set[int] = set()  # the owners of those
        self._bindings: dict[Any, Binding] = BoundedCache(SHAPES_KEPT)
        self._latest: dict[Node, Choice] = {}

        slot_of = {value: at for at, value in enumerate(graph.inputs)}
        self._learns = [(s, slot_of[v], axis) for s, v, axis in defined_symbols(graph.inputs)]
        known, kept = {symbol for symbol, _, _ in self._learns}, set(graph.outputs)
        nodes, chains = find_chains(graph) if state.place is places.CPU else (graph.nodes, [])
        last_use = {
            x: node for node in nodes for x in (*node.outputs, *node.inputs) if type(x) is Value
        }
        slots_read: dict[Node, list[int]] = {}
        for node in nodes:
            operands = [slot_of[x] if type(x) is Value else self._add(x) for x in node.inputs]
            slots_read[node] = operands
            first = len(self._slots)
            slot_of.update({y: self._add(None) for y in node.outputs})
            if node.op is constant_op:
                self._keep_constant(first, node.attrs["value"].array)
                continue
            learns = [found for found in defined_symbols(node.outputs) if found[0] not in known]
            known.update(symbol for symbol, _, _ in learns)
            touched = {x for x in (*node.inputs, *node.outputs) if type(x) is Value}
            sizes = [(at, x) for at, x in zip(operands, node.inputs) if type(x) is not Value]
            self._steps.append(
                Instruction(
                    node,
                    _getter(operands),
                    slice(first, len(self._slots)),
                    [slot_of[x] for x in touched if last_use[x] is node and x not in kept],
                    _symbols_of(node),
                    [(at, x) for at, x in sizes if type(x) is not Number],
                    [(symbol, slot_of[value], axis) for symbol, value, axis in learns],
                    any(symbols_in(tuple(node.attrs.values()))),
                )
            )
        steps = {step.node: step for step in self._steps}
        self._chains = {c.nodes[0]: _fused(c, steps, slots_read) for c in chains}
        self._results = _getter([slot_of[value] for value in graph.outputs])
        self._depends_on_data = any(step.learns for step in self._steps)

    def _add(self, operand: Any) -> int:
        if type(operand) is Number:
            self._numbers.append((len(self._slots), operand.position))
        self._slots.append(operand)
        return len(self._slots) - 1

    def _keep_constant(self, slot: int, array: Array) -> None:
        self._slots[slot] = array
        self._weights.append(weight := wrap(array))
        mark_weight(weight)  # so that kernels pack it once

    def _slots_on(self, place: places.Place) -> list[Any]:
        if place not in self._uploaded:
            uploaded = [places.move(x, place) for x in self._slots]
            self._constants |= {owner_of(x) for x in uploaded if on_gpu(x)}
            place.device.publish()
            return self._uploaded.setdefault(place, uploaded)
        return self._uploaded[place]

    def _outputs(self, slots: list[Any], place: places.Place) -> list[Array]:
        if place is places.CPU:
            return list(self._results(slots))
        # CuPy cannot mark the constants as read-only, for whoever gets one to copy it.
        return [x.copy() if owner_of(x) in self._constants else x for x in self._results(slots)]

    def __call__(self, arrays: Sequence[Array], numbers: Mapping[int, Any] = {}) -> list[Array]:
        """The outputs for `self.inputs`. They may share memory with inputs and with each other."""
        key: Any = tuple([array.shape for array in arrays])
        place, start = place_for(arrays), self._slots
        if place is not places.CPU:
            # Random keys are counted on the host, so that their state comes back without a wait.
            keys = generator.state._data
            arrays = [x if x is keys else places.move(x, place) for x in arrays]
            key, start = (*key, *map(type, arrays), place), self._slots_on(place)
        binding = None if state.bottom.watches else self._bindings.get(key)
        slots = (binding.slots if binding else start).copy()
        slots[: len(self.inputs)] = arrays
        for slot, position in self._numbers:
            slots[slot] = numbers[position]
        with eagerly(grad_enabled=False, place=place, autocast=None):
            if binding is None:
                steps = functools.partial(self._rehearsal, [x.shape for x in arrays], start)
                with place.device.expecting(steps):
                    self._bind(key, slots, start)
                return self._outputs(slots, place)
            calls: Any = binding.calls
            if self._is_served and next(binding.runs) == REPLAYED_FROM:
                calls = _recording(binding, slots)
            try:
                for kernel, fetch, results, frees, node in calls:  # noqa: B007
                    slots[results] = kernel(*fetch(slots))
                    for slot in frees:
                        slots[slot] = None
            except Exception as error:
                _blame(error, node)
                raise
        return self._outputs(slots, place)

    def _rehearsal(self, shapes: Sequence[Any], start: list[Any]) -> Iterator[Callable[[], Any]]:
        """For a plan's first run: a call of each kind of generated kernel, on zeros."""
        if self._is_rehearsed or len(self._steps) < REHEARSED_STEPS:
            return
        self._is_rehearsed, seen = True, set()
        sizes = {symbol: shapes[slot][axis] for symbol, slot, axis in reversed(self._learns)}
        for step in self._steps:
            node = step.node
            op = node.op.first if isinstance(node.op, WithEpilogue) else node.op
            is_generated = isinstance(op, Elementwise) or state.place.device.has_kernel(op)
            if op.has_effect or not is_generated or step.symbols - sizes.keys():
                continue
            operands = [_dummy(*pair, sizes) for pair in zip(node.inputs, step.fetch(start))]
            attrs = {name: evaluate(value, sizes) for name, value in node.attrs.items()}
            key = node.op.name, repr(attrs), *[getattr(x, "shape", None) for x in operands]
            if key in seen or any(x is None for x in operands):
                continue
            seen.add(key)
            yield functools.partial(node.op.run, operands, attrs)
            if isinstance(node.op, WithEpilogue):  # that call stops at its loop
                yield functools.partial(op.run, operands[: node.op.count], attrs)

    def _choice(self, step: Instruction, slots: list[Any], sizes: dict[str, Any]) -> Choice:
        fused = self._chains.get(step.node) if state.place is places.CPU else None
        widest = fused.instruction if fused else step
        shapes = [(type(x), getattr(x, "shape", None)) for x in widest.fetch(slots)]
        own = [state.place, *shapes, *map(sizes.get, widest.symbols)]
        if (latest := self._latest.get(step.node)) and latest.sizes == own:
            return latest

        def settle(step: Instruction) -> list[tuple[int, Any]]:
            numbers = [(slot, evaluate(size, sizes)) for slot, size in step.sizes]
            for slot, number in numbers:
                slots[slot] = number
            return numbers

        if fused:
            (chain, whole), numbers = fused, settle(fused.instruction)
            if kernel := banded(chain, whole.fetch(slots), sizes):
                name = f"bands({', '.join(node.op.name for node in chain.nodes)})"
                return Choice(own, kernel, whole, name, numbers, len(chain.nodes))
        node, numbers = step.node, settle(step)
        attrs = node.attrs
        if step.has_sized_attrs:
            attrs = {name: evaluate(value, sizes) for name, value in attrs.items()}
        kernel = _kernel(node.op, step.fetch(slots), attrs)
        if not isinstance(node.op, Elementwise):
            kernel = state.place.device.deferring(kernel, node.origin.op)
        return Choice(own, kernel, step, node.op.name, numbers, 1)

    def _bind(self, key: Any, slots: list[Any], start: list[Any]) -> None:
        """Run step by step, and remember the kernels."""
        sizes: dict[str, Any] = {}
        for symbol, slot, axis in self._learns:
            sizes.setdefault(symbol, slots[slot].shape[axis])
        binding, at = Binding(start.copy(), [], itertools.count(2)), 0
        while at < len(self._steps):
            node = self._steps[at].node
            try:
                self._latest[node] = choice = self._choice(self._steps[at], slots, sizes)
                _, kernel, (node, fetch, results, frees, _, _, learns, _), name, numbers, _ = choice
                for slot, number in numbers:
                    binding.slots[slot] = slots[slot] = number
                work = functools.partial(_work, self._steps[at : at + choice.covers], sizes)
                result = state.mode.run_kernel(name, kernel, fetch(slots), work)
            except Exception as error:
                _blame(error, node)
                raise
            at += choice.covers
            if type(result) is not tuple:
                results = results.start  # type: ignore[union-attr]
            slots[results] = result
            del result
            for symbol, slot, axis in learns:
                sizes[symbol] = slots[slot].shape[axis]
            for slot in frees:
                slots[slot] = None
            if node.op is not forbid_op:
                binding.calls.append((kernel, fetch, results, frees, node))
        if not self._depends_on_data:
            self._bindings[key] = binding


def _recording(binding: Binding, slots: list[Any]) -> Iterator[Any]:
    """Its calls, each of which the device may replace just before it runs."""
    for at, (kernel, fetch, results, frees, node) in enumerate(binding.calls):
        if not node.op.has_effect:
            varying = [x is None for x in fetch(binding.slots)]
            kernel = state.place.device.replayed(kernel, fetch(slots), varying)
            binding.calls[at] = kernel, fetch, results, frees, node
        yield binding.calls[at]


def _work(steps: Sequence[Instruction], sizes: dict[str, Any]) -> int:
    return sum(multiplications(step.node, sizes) for step in steps)


def _symbols_of(node: Node) -> tuple[str, ...]:
    shapes = tuple(tuple(x.shape) for x in node.inputs if type(x) is Value)
    return tuple({*symbols_in(shapes), *used_symbols(node)})


def _dummy(x: Any, known: Any, sizes: dict[str, Any]) -> Any:
    """What stands for an operand in a rehearsal. None if it is too large for one."""
    if type(x) is not Value:
        return 1 if type(x) is Number else evaluate(x, sizes)
    if known is not None:
        return known
    shape = evaluate(tuple(x.shape), sizes)
    if not 0 <= min(shape, default=0) <= math.prod(shape) <= REHEARSED_SIZE:
        return None
    order = (0, 2, 3, 1) if len(shape) == 4 else range(len(shape))  # as images mostly lie
    return np.zeros([shape[at] for at in order], x.dtype.numpy).transpose(np.argsort(order))


def _fused(
    chain: Chain, steps: Mapping[Node, Instruction], slots_read: Mapping[Node, list[int]]
) -> Fused:
    own = [steps[node] for node in chain.nodes]
    inner = {y for node in chain.nodes for y in node.outputs}
    read = [pair for node in chain.nodes for pair in zip(node.inputs, slots_read[node])]
    outer = [slot for x, slot in read if type(x) is not Value or x not in inner]
    whole = own[-1]._replace(
        fetch=_getter(list(dict.fromkeys(outer))),  # in the order of `bands.operands_of`
        frees=[slot for step in own for slot in step.frees],
        sizes=[size for step in own for size in step.sizes],
        symbols=tuple({symbol for step in own for symbol in step.symbols}),
    )
    return Fused(chain, whole)


def place_for(arrays: Sequence[Array]) -> places.Place:
    """Where a graph runs. Scalars on the host, such as the random state, do not decide that."""
    if not places.accelerators:
        return places.CPU
    return places.common_place([x for x in arrays if x.ndim or type(x) is not np.ndarray])


def _getter(slots: Sequence[int]) -> Callable[[list[Any]], Sequence[Any]]:
    if len(slots) > 1:
        return operator.itemgetter(*slots)
    return operator.itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))


def _kernel(op: Op, operands: Sequence[Any], attrs: Attrs) -> Kernel:
    if isinstance(op, Primitive) and type(op).run is not Primitive.run:
        return functools.partial(_run, op, attrs)
    if isinstance(op, Primitive) and places.common_place(operands) is not state.place:
        device = state.place.device  # its only operand is a random key
        return device.accepting(device.primitive(op, [*map(Spec.of, operands)], attrs), operands)
    return op.kernel_for(operands, attrs)


def _run(op: Op, attrs: Attrs, *operands: Any) -> Any:
    return op.run(operands, attrs)


def _blame(error: Exception, node: Node) -> None:
    label(error, node.origin.op)
    error.add_note(f"The op was recorded at {node.origin.file}:{node.origin.line}")


def unshared(results: Sequence[Array], others: Sequence[Array]) -> list[Array]:
    """The results, with a copy in place of each that something else can see."""
    seen = {owner_of(array) for array in others}
    owned = []
    for array in results:
        if owner_of(array) in seen or not (is_writable(array) and is_dense(array)):
            array = relayout(array)
        seen.add(owner_of(array))
        owned.append(array)
    return owned
