"""Asking for gradients: `backward`, `grad` and the switches that turn recording off."""

from __future__ import annotations

import functools
import inspect
import itertools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.autograd.nodes import Leaf, Node
from oarlock.autograd.tape import reached_from, run_backward
from oarlock.core.errors import SymbolicError
from oarlock.core.interrupts import AtomicBlock, Steps, updating
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, edge_of, is_symbolic, wrap
from oarlock.ir.graph import Value
from oarlock.ir.sizes import shapes_differ, surely
from oarlock.ops.define import as_tensors, method, public
from oarlock.ops.define.views import copy_op, detached
from oarlock.ops.tensor.creation import full_op


class GradMode(AtomicBlock):
    """Sets whether this thread records gradients, in a `with` block or as a decorator."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._outer: list[bool] = []

    def entering(self) -> Steps:
        remember = map(self._outer.append, [state.grad_enabled])
        return itertools.chain(remember, map(setattr, [state], ["grad_enabled"], [self._enabled]))

    def leaving(self) -> Steps:
        return map(setattr, [state], ["grad_enabled"], map(list.pop, [self._outer]))

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        enabled = self._enabled

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with GradMode(enabled):
                return function(*args, **kwargs)

        @functools.wraps(function)
        def generate(*args: Any, **kwargs: Any) -> Any:
            """The mode holds while the generator runs, but not between its items."""
            steps = function(*args, **kwargs)
            resume, sent = steps.send, None
            while True:
                try:
                    with GradMode(enabled):
                        item = resume(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = steps.send, (yield item)
                except BaseException as error:
                    resume, sent = steps.throw, error

        return generate if inspect.isgeneratorfunction(function) else call


def no_grad(func: Callable[..., Any] | None = None) -> Any:
    """Record no gradients in this thread: ``with no_grad():``, ``@no_grad()`` or ``@no_grad``.

    >>> with paddle.no_grad():
    ...     y = paddle.nn.Linear(2, 2)(paddle.rand([1, 2]))
    >>> y.stop_gradient
    True
    """
    return GradMode(False) if func is None else GradMode(False)(func)


def enable_grad(func: Callable[..., Any] | None = None) -> Any:
    """Record gradients again inside `no_grad`."""
    return GradMode(True) if func is None else GradMode(True)(func)


class set_grad_enabled(GradMode):
    """Switch recording on or off now. In a `with` block, the old mode returns at its end."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        self.__enter__()

    def entering(self) -> Steps:
        return iter(()) if self._outer else super().entering()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        self.__exit__()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    """Whether this thread records gradients."""
    return state.grad_enabled


__all__ = ["enable_grad", "grad", "is_grad_enabled", "no_grad", "set_grad_enabled"]


def _listed(tensors: Any) -> list[Tensor]:
    listed = [tensors] if isinstance(tensors, Tensor) else as_tensors(tensors)
    return [state.mode.lift(x) for x in listed]


def _is_one_number(x: Tensor) -> bool:
    return all(surely(size == 1) for size in x._shape)


def _seeds(outputs: Sequence[Tensor], given: Any) -> list[tuple[Node, Tensor]]:
    grads = [given] if isinstance(given, Tensor) else list(given or [None] * len(outputs))
    if len(grads) != len(outputs):
        raise ValueError(f"{len(outputs)} outputs need as many gradients, got {len(grads)}.")
    seeds = []
    for y, grad in zip(outputs, grads):
        if grad is not None and grad.ndim != y.ndim and _is_one_number(grad) and _is_one_number(y):
            grad = ops.reshape(grad, y._shape)  # older programs give a loss the shape [1]
        if grad is not None and shapes_differ(grad._shape, y._shape):
            raise ValueError(
                f"an output of shape {list(y._shape)} needs a gradient of that shape, "
                f"got {list(grad._shape)}."
            )
        if (edge := edge_of(y)) is not None:
            seeds.append((edge, _ones_like(y) if grad is None else ops.cast(grad, y.dtype)))
    return seeds


def _ones_like(y: Tensor) -> Tensor:
    if y._place is not state.place:
        with scoped(place=y._place):
            return _ones_like(y)
    return full_op(shape=y._shape, value=1, dtype=y.dtype)


def _owned(grad: Tensor, hooked: bool, taken: dict[int, Tensor]) -> Tensor:
    """The gradient, copied if anything else may see its memory. `taken` gains it, by id."""
    if grad._storage is None and is_symbolic(grad):
        return grad
    if hooked or id(grad) in taken or grad._storage is not None:
        with GradMode(edge_of(grad) is not None):
            grad = copy_op(grad)
    taken[id(grad)] = grad
    return grad


def _unshare(found: dict[Node, Tensor], edge: Node) -> None:
    """If a gradient is a view that nothing else can see any more, make it a tensor of its own."""
    data, storage = found[edge]._data, found[edge]._storage
    if storage is None or type(data) is not np.ndarray or storage.exported or storage.has_twin():
        return
    if (
        data.flags.c_contiguous
        and data.flags.writeable
        and data.size == getattr(data.base, "size", 0)
    ):
        seen = weakref.ref(storage)
        del storage
        found[edge] = wrap(data)
        found[edge]._storage = seen()


_pass = threading.local()


def backward_finishers() -> dict[Any, Any]:
    """For hooks to fill: functions to call once the outermost `backward` has succeeded."""
    return _pass.finishers


def run(
    tensors: Any,
    grad_tensors: Any,
    retain_graph: bool,
    create_graph: bool = False,
    gives_away: bool = False,
) -> None:
    """Accumulate gradients in the `grad` of every leaf that the tensors depend on.

    With `gives_away`, nothing else will use `grad_tensors`.
    """
    outputs, mode = _listed(tensors), state.mode
    is_traced = any(isinstance(vars(y).get("_data"), Value) for y in outputs)  # unless released
    if is_traced and not mode.steps:
        raise SymbolicError(
            "backward: a Program, a branch or a loop has no `grad` to fill. Use paddle.grad or "
            "paddle.static.gradients."
        )
    seeds = _seeds(outputs, grad_tensors)
    taken = {} if gives_away else {id(seed): seed for _, seed in seeds}
    if is_traced and not retain_graph:
        mode.steps.spent.update(reached_from(seeds))

    def keep(node: Node, grad: Tensor) -> None:
        if node.grad is None:
            # A result's gradient flows on, so it cannot be given away.
            node.grad = _owned(grad, bool(node.hooks or node.edges), taken)
        elif create_graph:
            node.grad = node.grad + grad
        else:
            ops.add_(node.grad, grad)  # type: ignore[attr-defined]
        if isinstance(node, Leaf) and node.after_accumulation:
            for hook in list(node.after_accumulation.values()):
                hook()

    outermost = not hasattr(_pass, "finishers")
    finishers = {} if outermost else _pass.finishers
    with updating(vars(_pass), {"finishers": finishers}):
        run_backward(seeds, retain_graph=retain_graph, create_graph=create_graph, keep=keep)
    for finish in finishers.values() if outermost else ():
        finish()


def refuse_dump(path: str | None) -> None:
    if path is not None:
        raise NotImplementedError("dump_backward_graph_path is not supported. Walk `grad_fn`.")


@method
def backward(
    self: Tensor,
    grad_tensor: Tensor | None = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    """Add the gradient of this tensor, or of its sum, to the `grad` of each leaf behind it."""
    refuse_dump(dump_backward_graph_path)
    run(self, grad_tensor, retain_graph)


@public()
def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensor | Sequence[Tensor] | None = None,
    *,
    dump_backward_graph_path: str | None = None,
) -> list[Any]:
    """Return the gradient of the outputs for each input, and leave every `grad` as it is.

    With `create_graph` the results can be differentiated again. Nothing flows past `no_grad_vars`.

    >>> x = paddle.to_tensor(2.0, stop_gradient=False)
    >>> (slope,) = paddle.grad(x**3, x, create_graph=True)
    >>> slope.item(), paddle.grad(slope, x)[0].item()
    (12.0, 12.0)
    """
    refuse_dump(dump_backward_graph_path)
    if not only_inputs:
        raise NotImplementedError("only_inputs=False is not supported. Use backward.")
    seeds = _seeds(_listed(outputs), grad_outputs)
    edges = [*map(edge_of, _listed(inputs))]
    skipped = _listed(no_grad_vars) if isinstance(no_grad_vars, Tensor) or no_grad_vars else []
    retain_graph = create_graph if retain_graph is None else retain_graph
    found = run_backward(
        seeds,
        retain_graph=retain_graph or state.mode.traces,  # a trace is differentiated later
        create_graph=create_graph,
        targets={*filter(None, edges)},
        stop={*filter(None, map(edge_of, skipped))} if skipped else (),
    )
    taken = {id(seed): seed for _, seed in seeds}
    grads: list[Tensor | None] = []
    for edge in edges:
        if edge and edge in found:
            if not (create_graph or edge.hooks):
                _unshare(found, edge)
            grads.append(_owned(found[edge], bool(edge.hooks), taken))
        elif allow_unused:
            grads.append(None)
        else:
            cause = "has stop_gradient set" if edge is None else "does not affect the outputs"
            raise ValueError(
                f"input {len(grads)} {cause}. Pass allow_unused=True to get None for it."
            )
    return grads


@method
def detach(self: Tensor) -> Tensor:
    """Return a tensor on the same memory, through which no gradient flows."""
    return detached(self)
