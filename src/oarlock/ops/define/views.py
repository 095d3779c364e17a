"""Tensors that share memory.

Note [Views]
When a tensor is first viewed, its array and gradient edge move to a hidden root, and it becomes a
view of that root with no steps. Every alias is then a root plus a list of steps. A write through
one alias changes the root; the others replay their steps when they are next used. In a graph that
replay gives the new value, and eagerly, where memory is really shared, the new gradient edge.

Note [Hidden layouts]
A kernel may lay its result out in any order of axes, such as channels-last. Programs never see
that: a tensor is laid out in row-major order before its memory is first shared.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.autograd.nodes import Node
from oarlock.core.arrays import may_share, module_of, on_gpu
from oarlock.core.dispatch import Attrs
from oarlock.core.growing import is_growing
from oarlock.core.modes import EAGER, at_once, catch_up, owning
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, Storage, Tensor, is_symbolic, memory_of, storage_of, wrap
from oarlock.ir.sizes import evaluate
from oarlock.ops.define.primitive import Primitive, saves

ViewStep = tuple["ViewOp", Attrs]
MERGE_FROM = 4  # steps, after which like ones are merged so that replaying stays cheap


class Chain:
    """The steps of a view. It refers to the earlier ones, so that adding one copies nothing."""

    __slots__ = ("before", "count", "last", "may_overlap")
    before: Steps
    count: int
    last: ViewStep
    may_overlap: bool

    def __init__(self, before: Steps, op: ViewOp, attrs: Attrs) -> None:
        self.count, self.may_overlap = 1, op.may_overlap
        if before:
            self.count, self.may_overlap = before.count + 1, before.may_overlap or op.may_overlap
            is_alike = before.count >= MERGE_FROM and before.last[0] is op
            if is_alike and (both := op.merged(before.last[1], attrs)) is not None:
                self.count, before, attrs = before.count, before.before, both
        self.before, self.last = before, (op, attrs)

    def __iter__(self) -> Iterator[ViewStep]:
        steps = []
        link: Steps = self
        while link:
            steps.append(link.last)
            link = link.before
        return reversed(steps)


Steps = Chain | tuple[()]


class View:
    __slots__ = ("root", "seen", "steps", "tracks")

    def __init__(self, root: Tensor, steps: Steps, tracks: bool) -> None:
        self.root, self.steps = root, steps
        self.tracks = tracks  # whether its gradient follows the root's
        self.seen = root._past_writes  # on a root, this counts the changes that aliases must replay

    def refresh(self, x: Tensor) -> None:
        root = self.root
        if self.seen == root._past_writes:
            return
        self.seen = root._past_writes
        with owning(root, grad_enabled=self.tracks):
            fresh = replay(root, self.steps)
        if is_symbolic(root):
            x._data = fresh._data
        if self.tracks:
            x._edge = fresh._edge

    def overlapping(self) -> ViewOp | None:
        """The step, if any, that may make this view show one element several times."""
        if not (self.steps and self.steps.may_overlap):
            return None
        spec = Spec.of(self.root._data)
        for op, attrs in self.steps:
            if op.may_overlap and op.overlaps(spec, **attrs):
                return op
            spec = op.infer(spec, **attrs)
        return None

    def own_edge(self, edge: Node | None) -> None:
        """Note that the program has set this alias's `stop_gradient`."""
        if self.steps or not self.tracks:
            self.tracks = False
        else:
            self.root._edge = edge


def replay(x: Tensor, steps: Iterable[ViewStep]) -> Tensor:
    """Apply the steps as pure ops: the result is not registered as an alias."""
    with at_once():
        for op, attrs in steps:
            x = Primitive.__call__(op, x, **attrs)
    return x


def share(x: Tensor) -> Storage:
    """Prepare for another tensor or library to see the memory of `x`. See Note [Hidden layouts]."""
    storage = storage_of(x)
    if not storage.shared:
        data: Any = x._data
        if not is_symbolic(x) and (
            storage.has_twin() or not data.flags.c_contiguous or is_growing(data)
        ):
            x._data = relayout(x._data)
            x._past_writes += storage.version
            storage = x._storage = Storage()
        storage.shared, storage.whole = True, x._data
    return storage


def export(x: Tensor) -> None:
    """Prepare for another library to see, and perhaps change, the memory of `x`."""
    catch_up()
    share(x).exported = True


def view_of(x: Tensor) -> View:
    """An eager view whose gradient has left its root's becomes a root when it is viewed in turn."""
    view = x._view
    if view is not None and (
        view.tracks or not state.grad_enabled or is_symbolic(x) or view.overlapping()
    ):
        return view
    storage = share(x)
    root = wrap(x._data)
    root._storage, root._edge = storage, x._edge
    x._view = View(root, (), tracks=True)
    return x._view


def detached(x: Tensor) -> Tensor:
    """An alias of `x` through which no gradient flows."""
    x = state.mode.lift(x)
    storage = share(x)
    alias = wrap(x._data)
    alias._storage = storage
    if is_symbolic(x):
        view = view_of(x)
        alias._view = View(view.root, view.steps, tracks=False)
    return alias


class ViewOp(Primitive):
    """A primitive of one input whose kernel returns a NumPy view."""

    may_copy = False  # whether some strides leave the kernel no choice but to copy
    may_overlap = False  # whether some attributes make it show one element twice

    def put(self, *args: Any, **kwargs: Any) -> Tensor:
        """`put(x, value, **attrs)`: a pure op giving `x` with the viewed elements replaced."""
        raise NotImplementedError

    def overlaps(self, *args: Any, **kwargs: Any) -> bool:
        """`overlaps(spec, **attrs)`: whether these are such attributes."""
        return self.may_overlap

    def merged(self, first: Attrs, second: Attrs) -> Attrs | None:
        """The attributes of one call that does what these two do in turn, if they are known."""
        return None

    def __call__(self, x: Tensor, **attrs: Any) -> Tensor:
        if (mode := state.mode) is not EAGER and isinstance(x, Tensor):
            if mode.defers and x._pending:
                return mode.apply(self, (x,), attrs)
            if mode.defers:  # a view of real memory is made at once, so that it really shares it
                with at_once():
                    return self(x, **attrs)
            x = mode.lift(x)
        view = view_of(x)
        data = x._data
        aliases = type(data) is np.ndarray and (not self.may_copy or data.flags.c_contiguous)
        if aliases and (
            kernel := self._kernels.get(
                (*attrs, *attrs.values(), data.shape, data.dtype, np.ndarray)
            )
        ):
            return self.viewed(x, view, kernel(data), attrs)
        result = Primitive.__call__(self, x, **attrs)
        steps = Chain(view.steps, self, attrs)
        plain = not view.steps if is_symbolic(x) else memory_of(x).flags.c_contiguous
        if plain or not self.may_copy or _aliases(view.root, steps, result):
            result._storage = x._storage
            result._view = View(view.root, steps, view.tracks and state.grad_enabled)
        return result

    def viewed(self, x: Tensor, view: View, array: Any, attrs: Attrs) -> Tensor:
        """An eager call whose checked result is at hand. `view` is `view_of(x)`."""
        result = wrap(array)
        result._storage = x._storage
        enabled = state.grad_enabled
        if enabled and (x._edge is not None or view.root._edge is not None):
            self.record((x,), result, attrs)
        result._view = View(view.root, Chain(view.steps, self, attrs), view.tracks and enabled)
        return result

    def reference(self, specs: Sequence[Spec], attrs: Attrs, result: Any) -> Any:
        return functools.partial(self.kernel, **attrs)


def _aliases(root: Tensor, steps: Iterable[ViewStep], result: Tensor) -> bool:
    """Whether the steps share the root's memory, or would if the graph ran eagerly."""
    if is_symbolic(root):
        return _rehearse(root, steps) is not None
    return may_share(root._data, result._data) or not result._data.size


def is_contiguous(x: Tensor) -> bool:
    """Whether the elements lie in row-major order without gaps."""
    if not is_symbolic(x):  # see Note [Hidden layouts]
        return x._storage is None or not x._storage.shared or memory_of(x).flags.c_contiguous
    if x._view is None or not x._view.steps:
        return True
    array = _rehearse(x._view.root, x._view.steps)
    return array is not None and array.flags.c_contiguous


def _rehearse(root: Tensor, steps: Iterable[ViewStep]) -> Any:
    """An array with the strides that the steps would give eagerly, or None if they would copy."""
    sizes: dict[str, int] = defaultdict(lambda: 60)  # a typical size with many divisors
    try:
        shape, first = evaluate(root._shape, sizes), np.empty(1, root.dtype.numpy)
        strides = [math.prod(shape[axis + 1 :]) * first.itemsize for axis in range(len(shape))]
        array = restride(first, shape, strides)  # never read
        for op, attrs in steps:
            values = {name: evaluate(value, sizes) for name, value in attrs.items()}
            array = op.kernel(array, **values, **({"copy": False} if op.may_copy else {}))
    except (ValueError, IndexError):
        return None
    return array


def restride(array: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """NumPy's unchecked `as_strided`, which by itself loses the dtypes that NumPy lacks."""
    if on_gpu(array):
        return module_of(array).lib.stride_tricks.as_strided(array, tuple(shape), tuple(strides))
    raw = array.view(f"V{array.itemsize}")
    return np.lib.stride_tricks.as_strided(raw, shape, strides).view(array.dtype)


class Copy(Primitive):
    """A row-major copy."""

    never_fails = True

    def infer(self, x: Spec) -> Spec:
        return x

    def kernel(self, x: Any) -> Any:
        return x.copy(order="C")

    @saves()
    def vjp(self, grad: Tensor, out: Spec, x: Spec) -> Tensor:
        return grad


copy_op = Copy()


def relayout(array: Any) -> Any:
    return copy_op.run([array], {})
