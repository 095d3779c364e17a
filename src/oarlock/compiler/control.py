"""Branches and loops on tensors: Python's own when the values are at hand, one node otherwise."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.autograd.nodes import Leaf
from oarlock.compiler.control_ops import cond_ops, while_ops
from oarlock.compiler.function import CompiledFunction
from oarlock.compiler.subgraph import InnerTracer, InputType, pass_sizes
from oarlock.core import dtypes
from oarlock.core.errors import NotScalarError
from oarlock.core.modes import within
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, edge_of
from oarlock.core.trees import Path, Placeholder, filler, is_container, tree_map, tree_merge
from oarlock.ir.sizes import COMPARISONS, Condition, Dim, number_type, same_shape, surely
from oarlock.ir.tracer import Tracer, current_tracer, snapshot
from oarlock.ops.define.writes import rebind, write
from oarlock.ops.tensor.array import outdated
from oarlock.ops.tensor.creation import full_op

NUMBERS = (bool, int, float, np.number, np.bool_, Dim, Condition)


class ControlFlowError(TypeError, ValueError):
    """Two paths through a graph give values that cannot be joined."""


class _Unset:
    def __repr__(self) -> str:
        return "unset"


UNSET = _Unset()  # a value that one path does not give. If another gives a tensor, it is zeros


def truth(pred: Any) -> bool | Tensor:
    """A condition as a bool, or as a 0-d bool tensor if it is not known until the graph runs."""
    tracer = state.mode
    if isinstance(pred, Dim):
        pred = pred != 0
    if isinstance(pred, Condition):
        return _as_tensor(pred)
    if not isinstance(pred, Tensor) or not tracer.traces:
        return bool(pred)
    if any(surely(size != 1) for size in pred._shape):
        raise NotScalarError(
            f"a condition needs a tensor of one element, got shape {list(pred._shape)}. "
            "Pick one, or reduce them with any or all."
        )
    if (array := tracer.read(tracer.lift(pred))) is not None:
        return bool(array.item())
    pred = pred if pred.dtype is dtypes.bool else pred != 0
    return ops.reshape(pred, []) if pred.ndim else pred


def _is_fixed(value: Any) -> bool:
    """Whether it is a tensor, other than one that holds a Python number and adapts as those do."""
    return isinstance(value, Tensor) and "_was_number" not in vars(value)


def _mark_number(x: Tensor) -> None:
    vars(x)["_was_number"] = True


def _as_tensor(value: Any, like: Spec | None = None) -> Tensor:
    """A tensor for a number. With `like`, it gets that dtype and shape, 1 for unknown sizes."""
    if isinstance(value, Tensor):
        if like is None or _is_fixed(value) or (like.dtype is value.dtype and not like.ndim):
            return value
        sizes = [1 if isinstance(n, Dim) else n for n in like.shape]
        return ops.expand(ops.cast(value, like.dtype), sizes)
    if isinstance(value, Condition):
        value = COMPARISONS[value.relation](_as_tensor(value.left), value.right)
        return value if like is None else ops.cast(value, like.dtype)
    value = value.item() if isinstance(value, np.generic) else value
    if like is not None:
        size = 0 if value is UNSET else 1
        shape = tuple(size if isinstance(n, Dim) else n for n in like.shape)
        return full_op(shape=shape, value=0 if value is UNSET else value, dtype=like.dtype)
    return full_op(shape=(), value=value, dtype=_natural(value).dtype)


def _natural(value: Any) -> Spec:
    if isinstance(value, Tensor):
        return Spec.of(value._data)
    if isinstance(value, bool | np.bool_ | Condition):
        return Spec((), dtypes.bool)
    is_float = isinstance(value, np.floating) or number_type(value) is float
    return Spec((), dtypes.default_dtype() if is_float else dtypes.int64)


def _common(a: Any, b: Any) -> Spec:
    """The spec that a number, or a value that is unset, takes to meet the other."""
    specs = [_natural(x) for x in (a, b) if x is not UNSET]
    tensors = [_natural(x) for x in (a, b) if _is_fixed(x)]
    widest = max(specs, key=lambda spec: dtypes.category(spec.dtype))
    if tensors and dtypes.category(tensors[0].dtype) == dtypes.category(widest.dtype):
        return tensors[0]
    return widest


def _is_container(item: Any) -> bool:
    return is_container(item) and not isinstance(item, Condition)


def _describe(item: Any) -> str:
    if isinstance(item, Tensor):
        return f"a {Spec.of(item._data)} tensor"
    return f"a {type(item).__name__} of {len(item)}" if _is_container(item) else repr(item)


def _mismatch(name: str, a: Any, b: Any, paths: tuple[str, str]) -> ControlFlowError:
    return ControlFlowError(
        f"{name} is {_describe(a)} {paths[0]}, but {_describe(b)} {paths[1]}. Only the elements "
        "and the sizes of tensors can depend on a tensor, so give both the same structure, "
        "dtype and number of axes."
    )


class Named(dict[str, Any]):
    """Values under the names that errors call them by."""

    def copy(self) -> Named:
        return Named(self)


def _name(root: str, tree: Any, path: Path) -> str:
    for key in path:
        root = f"`{key}`" if isinstance(tree, Named) else f"{root}[{key!r}]"
        tree = tree[key]
    return root


def _join(
    join: Callable[[Any, Any, str], Any], a: Any, b: Any, name: str, paths: tuple[str, str]
) -> Any:
    """Two trees of one structure as one, whose leaves are `join(leaf, leaf, name)`."""

    def meet(left: Any, right: Any, path: Path) -> Any:
        part = _name(name, a, path)
        if not (_is_container(left) or _is_container(right)):
            return join(left, right, part)
        if left is not UNSET and right is not UNSET:
            raise _mismatch(part, left, right, paths)
        given = right if left is UNSET else left
        unset = tree_map(lambda item: UNSET, given, _is_container)
        if left is UNSET:
            return _join(lambda y, x, name: join(x, y, name), given, unset, part, paths)
        return _join(join, given, unset, part, paths)

    return tree_merge(meet, a, b, _is_container)


def _is_numeric(item: Any) -> bool:
    return isinstance(item, (Tensor, *NUMBERS))


def _same(a: Any, b: Any) -> bool:
    plain = type(a) is type(b) and isinstance(a, int | float | str | bytes | Dim)
    return a is b or (plain and surely(a == b))


def _fill(tree: Any, tensors: Sequence[Tensor]) -> Any:
    return tree_merge(filler(tensors), tree, tree, _is_container)


def _store(target: Tensor, value: Tensor) -> None:
    """Repeat on an outer tensor what a subgraph has written to it."""
    with scoped(grad_enabled=state.grad_enabled and not isinstance(edge_of(target), Leaf)):
        fits = target.dtype is value.dtype and same_shape(target._shape, value._shape)
        (write if fits else rebind)(target, value)


def _stop_gradients(results: Sequence[Tensor], flows: Sequence[bool]) -> None:
    for y, flow in zip(results, flows):
        if not flow:
            y._edge = None


WRITTEN = "a tensor that is changed in place"
BRANCHES = ("if the condition holds", "if it does not")


def cond(pred: Any, then_fn: Callable[[], Any], else_fn: Callable[[], Any]) -> Any:
    """Return `then_fn()` if `pred` holds and `else_fn()` otherwise.

    In a graph both are traced, and only the chosen one runs. Their results may be nested, and
    numbers that differ become tensors.
    """
    pred = truth(pred)
    if not isinstance(pred, Tensor):
        return then_fn() if pred else else_fn()
    outer = current_tracer()
    tracers, trees = [InnerTracer(outer), InnerTracer(outer)], []
    for tracer, function in zip(tracers, (then_fn, else_fn)):
        with within(tracer):
            trees.append(function())
    pairs: list[list[Tensor]] = []
    numbers: list[int] = []

    def join(a: Any, b: Any, name: str) -> Any:
        if _same(a, b):
            return a
        if not all(_is_numeric(x) or x is UNSET for x in (a, b)):
            if a is UNSET or b is UNSET:
                return b if a is UNSET else a
            raise _mismatch(name, a, b, BRANCHES)
        pair = []
        for tracer, x in zip(tracers, (a, b)):
            with within(tracer):
                pair.append(tracer.lift(_as_tensor(x, _common(a, b))))
        if pair[0].dtype is not pair[1].dtype or pair[0].ndim != pair[1].ndim:
            raise _mismatch(name, a, b, BRANCHES)
        if not (_is_fixed(a) or _is_fixed(b)):
            numbers.append(len(pairs))
        pairs.append(pair)
        return Placeholder(len(pairs) - 1)

    tree = _join(join, trees[0], trees[1], "the result", BRANCHES)
    pass_sizes(tracers)
    sources = {key: c.source for tracer in tracers for key, c in tracer.captures.items()}
    inputs = [[t.capture(key, source).start for key, source in sources.items()] for t in tracers]
    changed = list(dict.fromkeys(key for tracer in tracers for key in tracer.changed()))
    first, second = (tracer.captures for tracer in tracers)
    written = [join(first[key].proxy, second[key].proxy, WRITTEN) for key in changed]
    then, otherwise = (
        CompiledFunction(tracers[side], inputs[side], [pair[side] for pair in pairs])
        for side in (0, 1)
    )
    specs = tuple(
        (a.dtype, tuple(m if surely(m == n) else None for m, n in zip(a._shape, b._shape)))
        for a, b in pairs
    )
    op = cond_ops[then.has_effect or otherwise.has_effect]
    results = op(pred, *sources.values(), then=then, otherwise=otherwise, results=specs)
    _stop_gradients(
        results, [a or b for a, b in zip(then.differentiable, otherwise.differentiable)]
    )
    for at in numbers:
        _mark_number(results[at])
    for key, slot in zip(changed, written):
        _store(sources[key], results[slot.position])
    return _fill(tree, results)


def let_vary(x: Tensor, axes: Sequence[int]) -> None:
    """Have a loop that carries `x` take these sizes as unknown from its first trace on."""
    vars(x)["_varying_axes"] = axes


def _varying_axes(x: Tensor) -> list[int]:
    """An empty axis counts too: that is how a cache starts."""
    given = vars(x).get("_varying_axes", ())
    return [at for at, n in enumerate(x._shape) if type(n) is int and (n == 0 or at in given)]


TURNS = ("before a turn of the loop", "after it")


def while_loop(
    cond_fn: Callable[..., Any], body_fn: Callable[..., Any], values: Sequence[Any]
) -> list[Any]:
    """Repeat ``values = body_fn(*values)`` while ``cond_fn(*values)`` holds, and return them.

    In a graph, numbers among the values become tensors. The body is traced again whenever it
    turns out that a size changes, or that a value gains a gradient.
    """

    def turn(*given: Any) -> list[Any]:
        result = body_fn(*given)
        is_one = not isinstance(result, list | tuple) or (len(given) == 1 and len(result) != 1)
        result = [result] if is_one else list(result)
        if len(result) != len(given):
            raise ControlFlowError(
                f"the body of a loop over {len(given)} values must return as many, "
                f"got {len(result)}."
            )
        return result

    values = list(values)
    while (pred := truth(cond_fn(*values))) is True:
        values = turn(*values)
    if pred is False:
        return values
    assert isinstance(pred, Tensor)
    loop = _Loop(current_tracer(), cond_fn, turn, values)
    while not loop.trace():
        pass
    return loop.record(pred)


class _Loop:
    """Traces a body until what it assumes of the carried values is also true after it."""

    def __init__(
        self, outer: Tracer, test: Callable[..., Any], turn: Callable[..., Any], values: list[Any]
    ) -> None:
        self.outer, self.test, self.turn = outer, test, turn
        self.firsts: list[Any] = []  # what each carried value starts as: a tensor, number or UNSET
        self.kinds: dict[Hashable, InputType] = {}  # by a carried value's slot, or a capture's key
        self.varying: set[tuple[Hashable, int]] = set()  # such a key, and an axis
        self.slots: list[Placeholder] = []
        self.adapted: set[Placeholder] = set()  # numbers that have taken the dtype of their result
        self.tree = tree_merge(
            lambda x, *_: self._carry(x) if _is_numeric(x) else x, values, values, _is_container
        )

    def _carry(self, first: Any, like: Any = None) -> Placeholder:
        slot = Placeholder(len(self.firsts))
        spec = _natural(first if like is None else like)
        if like is not None:  # its unknown sizes may be the body's own
            spec = Spec([0 if isinstance(n, Dim) else n for n in spec.shape], spec.dtype)
        for axis in _varying_axes(first) if isinstance(first, Tensor) else ():
            self.varying.add((slot, axis))
            spec = Spec([*spec.shape[:axis], Dim.fresh(), *spec.shape[axis + 1 :]], spec.dtype)
        self.firsts.append(first)
        self.slots.append(slot)
        self.kinds[slot] = InputType(spec, isinstance(first, Tensor) and edge_of(first) is not None)
        return slot

    def _widen(self, key: Hashable, kind: InputType, after: Tensor, name: str, before: Any) -> None:
        """Assume no more about a value than holds both before and after a turn."""
        if kind.spec.dtype is not after.dtype or kind.spec.ndim != after.ndim:
            raise _mismatch(name, before, after, TURNS)
        shape = list(kind.spec.shape)
        for axis, size in enumerate(after._shape):
            if (key, axis) not in self.varying and not surely(shape[axis] == size):
                self.varying.add((key, axis))
                shape[axis], self.settled = Dim.fresh(), False
        gains = edge_of(after) is not None and not kind.flows
        self.settled = self.settled and not gains
        self.kinds[key] = InputType(Spec(shape, after.dtype), kind.flows or gains)

    def _meet(self, slot: Any, after: Any, name: str) -> Any:
        if slot is UNSET and after is not UNSET:
            self.settled = False
            return self._carry(UNSET, after) if _is_numeric(after) else after
        if type(slot) is not Placeholder:
            if not _same(slot, after) and after is not UNSET:
                raise _mismatch(name, slot, after, TURNS)
            return slot
        first, kind = self.firsts[slot.position], self.kinds[slot]
        before = self.proxies[slot.position]
        if not _is_numeric(after) and after is not UNSET:
            raise _mismatch(name, first, after, TURNS)
        after = self.tracer.lift(_as_tensor(after, _common(before, after)))
        wider = dtypes.category(after.dtype) >= dtypes.category(kind.spec.dtype)
        differs = after.dtype is not kind.spec.dtype or after.ndim > kind.spec.ndim
        if not _is_fixed(first) and wider and differs and slot not in self.adapted:
            self.adapted.add(slot)  # a number becomes what the body makes of it
            shape = [1 if isinstance(size, Dim) else size for size in after._shape]
            self.kinds[slot], self.settled = InputType(Spec(shape, after.dtype), kind.flows), False
        else:
            self._widen(slot, kind, after, name, before)
        self.lasts[slot.position] = after
        return slot

    def _mark_numbers(self, tensors: Sequence[Tensor]) -> None:
        for slot, first, x in zip(self.slots, self.firsts, tensors):
            if not (_is_fixed(first) or first is UNSET or slot in self.adapted):
                _mark_number(x)

    def trace(self) -> bool:
        """Trace one turn, and say whether its assumptions held."""
        tracer = self.tracer = InnerTracer(self.outer, dict(self.kinds))
        self.proxies = [tracer.declare(self.kinds[slot]) for slot in self.slots]
        self._mark_numbers(self.proxies)
        self.starts = [snapshot(proxy) for proxy in self.proxies]
        self.lasts, self.settled = list(self.proxies), True
        with within(tracer):
            after = self.turn(*_fill(self.tree, self.proxies))
            self.pred = _as_tensor(truth(self.test(*after)))
            self.tree = _join(self._meet, self.tree, after, "loop_vars", TURNS)
        for key in tracer.changed():
            _, proxy, start = tracer.captures[key]
            kind = self.kinds.get(key) or InputType(Spec.of(start._data), start._edge is not None)
            self._widen(key, kind, proxy, WRITTEN, start)
            self.settled = self.settled and key not in tracer.folded
        return self.settled and tracer not in outdated

    def record(self, pred: Tensor) -> list[Any]:
        tracer = self.tracer
        pass_sizes([tracer])
        changed = tracer.changed()
        keys = [*self.slots, *changed]
        written = [tracer.captures[key] for key in changed]
        captures = [*written, *(c for key, c in tracer.captures.items() if key not in changed)]
        body = CompiledFunction(
            tracer,
            [*self.starts, *(capture.start for capture in captures)],
            [self.pred, *self.lasts, *(capture.proxy for capture in written)],
        )
        specs = [self.kinds[key].spec for key in keys]
        results = while_ops[body.has_effect](
            pred,
            *map(_as_tensor, self.firsts, specs),
            *(capture.source for capture in captures),
            body=body,
            results=tuple(
                (
                    s.dtype,
                    tuple(None if (k, i) in self.varying else n for i, n in enumerate(s.shape)),
                )
                for k, s in zip(keys, specs)
            ),
        )
        _stop_gradients(results, [self.kinds[key].flows for key in keys])
        for capture, result in zip(written, results[len(self.slots) :]):
            _store(capture.source, result)
        finals = list(results)
        self._mark_numbers(finals)
        for at, (first, proxy, start) in enumerate(zip(self.firsts, self.proxies, self.starts)):
            if _is_fixed(first) and self.lasts[at] is proxy:  # still the same tensor
                if proxy._data is not start._data:
                    _store(first, results[at])
                finals[at] = first
        return list(_fill(self.tree, finals))
