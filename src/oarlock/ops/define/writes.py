"""Changing a tensor in place. See Note [Views] in `ops/define/views.py`.

The new value is computed first and stored afterwards, so a refused call changes nothing, and
overlapping operands are read before they are written. If nothing else sees the tensor's memory,
storing only rebinds the handle: no copy is made, and values saved for backward stay valid.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.autograd.nodes import Function, Leaf, Node
from oarlock.core import places
from oarlock.core.arrays import is_writable, may_share, on_gpu
from oarlock.core.backend import Kernel
from oarlock.core.cache import BoundedCache
from oarlock.core.derived import forget_derived
from oarlock.core.dispatch import CACHE_SIZE
from oarlock.core.dtypes import category
from oarlock.core.errors import ArgumentTypeError, GradientError
from oarlock.core.growing import is_growing
from oarlock.core.modes import catch_up
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Array, Tensor, edge_of, is_symbolic, memory_of, storage_of, wrap
from oarlock.ir.expression import Expression
from oarlock.ir.sizes import same_shape, shapes_differ
from oarlock.ops.define.elementwise import Elementwise, cast_op
from oarlock.ops.define.primitive import Primitive
from oarlock.ops.define.update_queue import UpdateQueue
from oarlock.ops.define.views import Steps, ViewStep, copy_op, relayout, replay


def check_writable(x: Tensor) -> None:
    if state.grad_enabled and isinstance(edge_of(x), Leaf):
        raise ValueError(
            f"the leaf tensor {x.name} needs a gradient, so it cannot be changed in place. "
            "Change it under paddle.no_grad(), or change a clone()."
        )


def is_shared(x: Tensor) -> bool:
    return x._storage is not None and x._storage.shared


def rebind(x: Tensor, value: Tensor) -> None:
    """Make the handle `x` stand for `value`, which may differ in shape and dtype."""
    x, value = state.mode.lift(x), state.mode.lift(value)
    edge = edge_of(value)
    if not state.grad_enabled:
        old, new = Spec.of(x._data), Spec.of(value._data)
        x._edge, x._parked = _adapted(edge_of(x), old, new), _adapted(x._parked, old, new)
    writes = x.inplace_version + 1
    x._data, x._storage, x._view = value._data, value._storage, value._view
    x._past_writes = writes - (x._storage.version if x._storage else 0)
    if state.grad_enabled:
        x._edge, x._parked = edge, None
    elif x._view is not None:
        x._view.tracks = False


def _adapted(edge: Node | None, old: Spec, new: Spec) -> Node | None:
    """An edge for a tensor that was `old`. The op that made it takes only such a gradient."""
    fits = same_shape(old.shape, new.shape)
    if edge is None or isinstance(edge, Leaf) or (fits and old.dtype is new.dtype):
        return edge

    def backward(grad: Tensor) -> Sequence[Tensor]:
        if not fits:
            raise GradientError(
                f"a result of {edge.name} was changed from {old} to {new} without recording "
                "gradients, so none can flow through it. Change it outside no_grad, or detach it."
            )
        return [cast_op(grad, dtype=old.dtype)]

    return Function("rebind", [edge], backward)


def write(x: Tensor, value: Tensor, *, fresh: bool = False) -> None:
    """Store `value`, of the same shape and dtype, in `x`, and send the gradient of `x` to it.

    `fresh` says that nothing else will use the handle `value`. Under no_grad `x` keeps its edge.
    """
    x, value = state.mode.lift(x), state.mode.lift(value)
    _check_no_overlap(x)
    old, new = edge_of(x), edge_of(value)
    view = x._view
    if (
        type(value._data) is not type(x._data)
        and not is_symbolic(x)
        and value._place is not x._place
    ):
        value, fresh = ops.tensor.devices.moved(value, x._place), True
        new = value._edge

    if not is_shared(x):
        adopt = is_symbolic(value) or (fresh and not is_shared(value))
        writes = x.inplace_version + 1
        x._data = value._data if adopt else relayout(value._data)
        x._storage = value._storage if adopt and not is_shared(value) else None
        x._past_writes = writes - (x._storage.version if x._storage else 0)
    elif is_symbolic(x):
        assert view is not None
        with scoped(grad_enabled=False):
            view.root._data = put(view.root, view.steps, value)._data
        view.root._past_writes += 1
        storage_of(x).version += 1
    else:
        store(writable_array(x), value._data)  # type: ignore[arg-type]
        forget_derived(x)
    if state.grad_enabled and (old is not None or new is not None):
        _redirect(x, old, new)


def _redirect(x: Tensor, old: Node | None, new: Node | None) -> None:
    """After a write, send the gradient of `x`, and of that part of its root, to `new`."""
    view = x._view
    if view is not None and view.tracks and not isinstance(view.root._edge, Leaf):
        view.root._edge = _overwritten(view.root._edge, new, view.steps)
        view.root._past_writes += 1
        return
    if view is not None:
        view.tracks = False  # a write through a view leaves a leaf a leaf, as in Paddle
    x._edge, x._parked = new or _overwritten(old, None, ()), None


def store(target: Array, source: Array) -> None:
    catch_up()
    if not is_writable(target):
        raise ValueError("this tensor is on read-only memory. Change a clone() of it.")
    np.copyto(target, _apart(source, target))


def _apart(source: Array, target: Array) -> Array:
    return source.copy() if may_share(source, target) else source


class PartialWrite(Primitive):
    """A copy of its first input with a part changed. Its `vjp` needs no elements of that input."""

    def check(self, *arrays: Any, **attrs: Any) -> None:
        """Raise now whatever `change` would raise."""
        self.kernel_for(arrays, attrs)

    def change(self, *args: Any, **kwargs: Any) -> None:
        """`change(target, *operands, **attrs)`: change the array `target` in place."""
        raise NotImplementedError

    def kernel(self, x: Array, *operands: Array, **attrs: Any) -> Array:
        result = x.copy()
        self.change(result, *operands, **attrs)
        return result


def write_part(op: PartialWrite, x: Tensor, *operands: Tensor, **attrs: Any) -> None:
    """Replace `x` by `op(x, *operands)`. Eagerly that costs only the part that changes."""
    change = x._place.device.changer(op, x.dtype) if places.accelerators else op.change
    if change is None or state.mode.traces or any(map(is_symbolic, (x, *operands))):
        write(x, op(x, *operands, **attrs), fresh=True)
        return
    for a in operands:
        if type(a._data) is not type(x._data):
            operands = tuple([ops.tensor.devices.moved(each, x._place) for each in operands])
            break
    operands = tuple([copy_op(a) if may_share(a._data, x._data) else a for a in operands])
    arrays = [a._data for a in operands]
    op.check(x._data, *arrays, **attrs)
    old = edge_of(x)
    change(writable_array(x), *arrays, **attrs)
    forget_derived(x)
    if state.grad_enabled and (old is not None or any(map(edge_of, operands))):
        result = wrap(x._data)
        op.record((x, *operands), result, attrs)
        _redirect(x, old, result._edge)


def _check_no_overlap(x: Tensor) -> None:
    if x._view is not None and (op := x._view.overlapping()):
        raise ValueError(
            f"this view comes from {op.name} and may show one element several times, so a "
            "write to it has no single meaning. Change a clone() of it."
        )


def put(root: Tensor, chain: Iterable[ViewStep], value: Tensor) -> Tensor:
    """`root` with the elements that the steps show replaced by `value`, by pure ops."""
    parents, steps = [root], list(chain)
    for step in steps[:-1]:
        parents.append(replay(parents[-1], [step]))
    for parent, (op, attrs) in reversed(list(zip(parents, steps))):
        value = op.put(parent, value, **attrs)
    return value


def _overwritten(old: Node | None, new: Node | None, steps: Steps) -> Node:
    def backward(grad: Tensor) -> Sequence[Any]:
        part = replay(grad, steps)
        if steps and not is_symbolic(part):
            part = copy_op(part)  # a pure view must not outlive this function
        return old and put(grad, steps, ops.zeros_like(part)), part

    return new if new is not None and not steps else Function("write", (old, new), backward)


def apply_in_place(function: Callable[..., Tensor], x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Replace `x` by `function(x, ...)`."""
    check_writable(x)
    operands = [a for a in (x, *args, *kwargs.values()) if isinstance(a, Tensor)]
    source = x
    if state.grad_enabled and is_shared(x) and any(edge_of(a) for a in operands):
        # The gradient may need the elements that are about to be overwritten.
        def spare(a: Any) -> Any:
            return copy_op(a) if isinstance(a, Tensor) and a._storage is x._storage else a

        source, args = spare(x), tuple(map(spare, args))
        kwargs = {name: spare(value) for name, value in kwargs.items()}
    result = function(source, *args, **kwargs)
    if shapes_differ(result._shape, x._shape):
        raise ValueError(
            f"the result has shape {list(result._shape)}, which does not fit in place of "
            f"{list(x._shape)}. Use the function without the trailing underscore."
        )
    if category(result.dtype) > category(x.dtype):
        raise ArgumentTypeError(
            f"the result is {result.dtype.label}, which does not fit in place of {x.dtype.label}. "
            "Use the function without the trailing underscore."
        )
    if result.dtype is not x.dtype:
        if category(result.dtype) == category(x.dtype) and not (x._view and x._view.steps):
            rebind(x, result)  # Paddle widens the target
            return x
        result = cast_op(result, dtype=x.dtype)
    write(x, result, fresh=not any(result is a for a in operands))
    return x


def store_result(out: Any, result: Any, operands: Sequence[Any]) -> Any:
    """`out=`: write through if shape and dtype match, otherwise rebind."""
    if isinstance(result, tuple | list):
        pairs = list(zip(out, result)) if isinstance(out, tuple | list) else []
        if len(pairs) != len(result) or not all(isinstance(target, Tensor) for target in out):
            raise ArgumentTypeError(f"out must hold {len(result)} tensors, one for each result.")
        for target in out:
            _check_no_overlap(target)
        stored = [store_result(target, value, operands) for target, value in pairs]
        return type(result)(*stored) if hasattr(result, "_fields") else type(result)(stored)
    if not isinstance(out, Tensor):
        raise ArgumentTypeError(f"out must be a Tensor, got {type(out).__name__}.")
    if is_shared(result) or any(result is operand for operand in operands):
        result = copy_op(result)
    if out.dtype is not result.dtype or not same_shape(out._shape, result._shape):
        rebind(out, result)
        return out
    _check_no_overlap(out)
    if isinstance(out._edge, Leaf) and state.grad_enabled and edge_of(result) is not None:
        out.stop_gradient = True  # it is about to stop being a leaf
    with scoped(grad_enabled=state.grad_enabled and not isinstance(out._edge, Leaf)):
        write(out, result, fresh=True)
    return out


def writable_array(x: Tensor) -> Array:
    """The array of the eager tensor `x`, for a kernel to change. `forget_derived` must follow."""
    catch_up()
    _check_no_overlap(x)
    storage = storage_of(x)
    is_read = storage.saves or storage.has_twin() or is_growing(x._data)
    if is_read and not storage.shared:  # leave the others the old elements
        x._data, x._storage = relayout(x._data), None
        x._past_writes += storage.version
        storage = storage_of(x)
    if not is_writable(x._data):
        raise ValueError("this tensor is on read-only memory. Change a clone() of it.")
    storage.version += 1
    return x._data  # type: ignore[return-value]


def update(op: Elementwise, targets: Sequence[Tensor], *operands: Any, **attrs: Any) -> None:
    """`targets = op(*targets, *operands)` in one pass and without gradients, as optimizers need.

    Each result is rounded to the dtype of its target.
    """
    if state.mode.traces:
        with scoped(grad_enabled=False):
            results = op(*targets, *operands, **attrs)
            for target, result in zip(targets, results if type(results) is tuple else [results]):
                write(target, ops.cast(result, target.dtype))
        return
    if (mode := state.mode).defers and _can_wait(targets, operands):
        with scoped(grad_enabled=False):
            result = ops.cast(op(*targets, *operands, **attrs), targets[0].dtype)
        mode.overwrite(targets[0], result)
        return
    arrays: list[Any] = []
    types: list[Any] = [op, *attrs.items()]
    for x in (*targets, *operands):
        if type(x) is not float:  # most operands are, and their positions are implied
            if isinstance(x, Tensor):
                x = x._data
            elif isinstance(x, np.generic):
                x = x.item()
            if type(x) is np.ndarray or on_gpu(x):
                types.append((len(arrays), type(x), x.dtype, x.ndim == 0))
            else:
                types.append((len(arrays), type(x)))
        arrays.append(x)
    if (found := _updaters.get(key := tuple(types))) is None:
        place = places.common_place(arrays)
        expression = op.variant(arrays, attrs).expression
        found = _updaters[key] = place, place.device.update(expression), expression
    place, kernel, expression = found
    if place is not places.CPU:
        places.common_place([*arrays, *(memory_of(x).reshape(-1) for x in targets if not x.ndim)])
        arrays = [places.move(x, place) for x in arrays]
        if state.updates is not None:
            kernel = functools.partial(state.updates.add, expression)
    kernel(*map(writable_array, targets), *arrays[len(targets) :])
    for target in targets:
        forget_derived(target)


@contextlib.contextmanager
def updates_together(allowed: bool = True) -> Iterator[None]:
    """A block whose `update`s a GPU may run at its end. Only those may use their targets."""
    if not (allowed and state.place.device.batches) or state.updates is not None:
        yield
        return
    queue = UpdateQueue(state.place.device)
    try:
        with scoped(updates=queue):
            yield
    finally:
        queue.run()


def _can_wait(targets: Sequence[Tensor], operands: Sequence[Any]) -> bool:
    """Whether this is a running statistic, whose update need not interrupt a recording."""
    x, *others = targets
    if others or not any(isinstance(a, Tensor) and a._pending for a in operands):
        return False
    shapes = [a._shape for a in operands if isinstance(a, Tensor)]
    return x._edge is None and not is_shared(x) and all(s in ((), x._shape) for s in shapes)


_updaters: dict[tuple[Any, ...], tuple[places.Place, Kernel, Expression]] = BoundedCache(CACHE_SIZE)
