"""Ops whose gradient the program writes itself."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.autograd.nodes import Node, Output, next_order
from oarlock.autograd.saved import Saved, SavingNode
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, edge_of
from oarlock.core.trees import tree_leaves, tree_map
from oarlock.ir.sizes import shapes_differ, surely
from oarlock.ops.define.views import copy_op, detached
from oarlock.ops.define.writes import check_writable
from oarlock.ops.math.reductions import sum_to
from oarlock.ops.tensor.creation import zeros_of
from oarlock.ops.tensor.hooks import foreign


class PyLayerContext:
    """Carries values from `forward` to `backward`. Any attribute may be set on it."""

    container: tuple[Any, ...] | None = None
    non_differentiable: tuple[Tensor, ...] = ()
    not_inplace_tensors: tuple[Tensor, ...] = ()
    materialize_grads = True
    grad_in_dtype_consistent = True

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep tensors until `backward` has run. Call it once, in `forward`."""
        self.container = tensors

    def saved_tensor(self) -> tuple[Any, ...] | None:
        """Return what `save_for_backward` was given."""
        return self.container

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Let no gradient flow through these results."""
        self.non_differentiable = args

    def mark_not_inplace(self, *args: Tensor) -> None:
        """Return new tensors for these inputs, even if `forward` has written to them."""
        self.not_inplace_tensors = args

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether an unused result's gradient is zeros, which is the default, or None."""
        self.materialize_grads = value

    def set_grad_in_dtype_consistent(self, flag: bool) -> None:
        """A hint: a gradient always arrives in the dtype of its result."""
        self.grad_in_dtype_consistent = flag


class PyLayer(PyLayerContext):
    """An op with a gradient of your own: define `forward` and `backward`, and call `apply`.

    >>> class Round(paddle.autograd.PyLayer):
    ...     forward = staticmethod(lambda ctx, x: paddle.floor(x + 0.5))
    ...     backward = staticmethod(lambda ctx, grad: grad)
    >>> x = paddle.to_tensor([0.7], stop_gradient=False)
    >>> paddle.grad(Round.apply(x) * 3, x)[0].tolist()
    [3.0]
    """

    @staticmethod
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        """Compute the results. No gradient is recorded in here."""
        raise NotImplementedError("a PyLayer must define forward.")

    @staticmethod
    def backward(ctx: Any, *args: Any) -> Any:
        """From a gradient for each result of `forward`, give one for each tensor that it took."""
        raise NotImplementedError("a PyLayer must define backward.")

    @classmethod
    def name(cls) -> str:
        return cls.__name__

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record `backward` as its gradient."""
        slots = [found for arg in (*args, *kwargs.values()) if (found := _tensors_in(arg))]
        inputs = [_lifted(x) for slot in slots for x in slot]
        node = _PyLayerNode(cls, inputs, [*map(len, slots)])
        versions = {id(x): x.inplace_version for x in inputs}
        ctx = node.ctx
        with scoped(grad_enabled=False):
            result = cls.forward(ctx, *args, **kwargs)
        if not _tensors_in(result):
            raise ValueError(f"{cls.__name__}.forward must return a Tensor, got {result!r}.")
        if not (state.grad_enabled and any(node.edges)):
            return result
        constant, kept_apart = (
            {id(_lifted(x)) for x in _tensors_in(marked)}
            for marked in (ctx.non_differentiable, ctx.not_inplace_tensors)
        )
        node.order = next_order()
        positions: dict[int, int] = {}  # of the results that have gradients

        def connect(y: Tensor) -> Tensor:
            y, position = _lifted(y), len(node.results)
            node.results.append(Spec.of(y._data))
            key = id(y)
            written = versions.get(key, y.inplace_version) != y.inplace_version
            flows = y.dtype.is_inexact and key not in constant
            if written and key not in kept_apart and key not in positions:
                check_writable(y)
            elif key in versions or y._view is not None or y._edge is not None:
                y = detached(y)
            if flows:
                y._edge = Output(node, position)
                if y._view is not None:
                    y._view.own_edge(y._edge)
                if written or key not in versions:
                    positions.setdefault(key, position)
            return y

        result = _mapped(connect, result)
        grouped = result if isinstance(result, tuple | list) else [result]
        node.layout = [_mapped(lambda y: ..., item) for item in grouped if _tensors_in(item)]
        node.keep(positions, versions)
        return result


def _lifted(x: Tensor) -> Tensor:
    return state.mode.lift(x)


def _tensors_in(value: Any) -> list[Tensor]:
    leaves = tree_leaves(value) if isinstance(value, tuple | list) else [value]
    return [x for x in leaves if isinstance(x, Tensor)]


def _mapped(function: Callable[[Tensor], Any], value: Any) -> Any:
    return tree_map(lambda x: function(x) if isinstance(x, Tensor) else x, value)


@dataclass
class _Kept:
    """A saved tensor. A result is known by its position, so that it does not keep itself alive."""

    value: Saved
    edge: Node | int | None
    handle: Tensor | None  # an input, which is given back itself if it is unchanged


class _PyLayerNode(SavingNode):
    def __init__(self, layer: type[PyLayer], inputs: Sequence[Tensor], groups: list[int]) -> None:
        self.layer, self.name, self.ctx = layer, layer.__name__, PyLayerContext()
        self.edges = [edge_of(x) for x in inputs]
        self.inputs = [Spec.of(x._data) for x in inputs]
        self.groups = groups  # how many tensors each argument holds
        self.results: list[Spec] = []
        self.layout: list[Any] = []  # the arguments of `backward`, with ... for each gradient

    def keep(self, positions: dict[int, int], inputs: dict[int, int]) -> None:
        """Move the saved tensors from the context to the tape."""
        saved: list[Any] = []

        def save(x: Tensor) -> _Kept:
            x = _lifted(x)
            saved.append(value := Saved(x))
            own = id(x) in inputs and id(x) not in positions and value.unpack is None
            return _Kept(value, positions.get(id(x), edge_of(x)), x if own else None)

        ctx = self.ctx
        self.saved, self.container = saved, _mapped(save, ctx.container)
        ctx.container, ctx.non_differentiable, ctx.not_inplace_tensors = None, (), ()

    def _restore(self, item: Any) -> Any:
        if not isinstance(item, _Kept):
            return item
        edge = Output(self, item.edge) if isinstance(item.edge, int) else item.edge
        x, handle = item.value.restore(self.name, edge), item.handle
        unchanged = handle is not None and handle._data is x._data and edge_of(handle) is edge
        return handle if unchanged else x

    def release(self) -> None:
        super().release()
        if self.saved is None:
            self.container = None

    def backward(self, grad: Any, needs: Sequence[bool]) -> Sequence[Any]:
        self.take_saved()
        ctx = self.ctx
        missing = zeros_of if ctx.materialize_grads else lambda spec: None
        # Copies, because other branches may hold the same tensors and `backward` may write to them.
        grads = iter(
            copy_op(grad[at]) if at in grad else missing(spec)
            for at, spec in enumerate(self.results)
        )
        arguments = tree_map(lambda item: next(grads) if item is ... else item, self.layout)
        ctx.container = tree_map(self._restore, self.container)
        try:
            returned = self.layer.backward(ctx, *arguments)
        finally:
            ctx.container = None
        parts = self._aligned(returned)
        return [
            self._fitted(part, spec) if need and part is not None else None
            for part, spec, need in zip(parts, self.inputs, needs)
        ]

    def _aligned(self, returned: Any) -> list[Any]:
        """A gradient for each input. Those that need none may all have been left out."""
        listed = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(listed) == len(self.groups):
            listed = [[None] * n if part is None else part for part, n in zip(listed, self.groups)]
        parts = tree_leaves(listed)
        if len(parts) == len(self.edges):
            return parts
        if len(parts) == sum(edge is not None for edge in self.edges):
            return [edge and parts.pop(0) for edge in self.edges]
        raise ValueError(
            f"{self.name}.backward must return a gradient or None for each of the "
            f"{len(self.edges)} tensors that forward took, got {len(parts)}."
        )

    def _fitted(self, grad: Any, spec: Spec) -> Tensor:
        if not isinstance(grad, Tensor):
            raise ValueError(f"{self.name}.backward must return tensors or None, got {grad!r}.")
        grad = foreign(grad, spec)
        pairs = zip(reversed(grad._shape), reversed(spec.shape))
        if grad.ndim >= spec.ndim and all(surely(n == 1) or surely(n == m) for m, n in pairs):
            return sum_to(grad, spec.shape)  # the input was broadcast, if they differ
        if shapes_differ(grad._shape, spec.shape):
            raise ValueError(
                f"{self.name}.backward returned a gradient of shape {list(grad._shape)} for an "
                f"input of shape {list(spec.shape)}."
            )
        return grad


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a `backward` in which no gradient is to be recorded."""

    @functools.wraps(backward)
    def call(ctx: PyLayerContext, *args: Any) -> Any:
        with scoped(grad_enabled=False):
            return backward(ctx, *args)

    return call
