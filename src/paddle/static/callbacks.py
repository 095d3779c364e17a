"""Ops of a Program that run Python: `Print`, `py_func` and `static_pylayer`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.compiler.effects import call_op
from oarlock.core.spec import Spec
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor
from oarlock.ir.sizes import Dim
from oarlock.ops.define.views import detached
from oarlock.ops.define.writes import rebind
from oarlock.ops.tensor.creation import zeros_of
from oarlock.ops.tensor.print_natives import print_native
from paddle.autograd import PyLayer


def Print(
    input: Tensor,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Tensor:
    """Print up to `summarize` elements in each of the first `first_n` runs, where -1 is all.

    It returns a copy of `input`. In the "backward" phase that copy's gradient is printed.
    """
    shown = print_tensor_name, print_tensor_type, print_tensor_shape, print_tensor_layout
    return print_native(
        input, first_n, message or "", summarize, *shown, print_tensor_lod, print_phase.upper()
    )


def _listed(tensors: Any) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors or ())


def _call(function: Callable[..., Any], inputs: Sequence[Tensor], shapes: Any) -> Any:
    return call_op(*inputs, function=function, results=tuple(shapes))


def py_func(
    func: Callable[..., Any],
    x: Tensor | Sequence[Tensor] | None,
    out: Tensor | Sequence[Tensor] | None,
    backward_func: Callable[..., Any] | None = None,
    skip_vars_in_backward_input: Tensor | Sequence[Tensor] | None = None,
) -> Any:
    """Make `out` the results of `func`, which gets `x` as arrays each time that the Program runs.

    `backward_func` gets `x` and `out`, without those to skip, and then the gradients of `out`. It
    returns the gradients of `x`.
    """
    inputs, outputs = _listed(x), _listed(out)
    skipped = set(_listed(skip_vars_in_backward_input))
    if not skipped <= {*inputs, *outputs}:
        raise ValueError("py_func: skip_vars_in_backward_input must be among x and out.")
    kept = [tensor not in skipped for tensor in (*inputs, *outputs)]
    shapes = [
        (y.dtype, tuple(None if isinstance(size, Dim) else size for size in y._shape))
        for y in outputs
    ]

    class Call(PyLayer):
        @staticmethod
        def forward(ctx: Any, *given: Tensor) -> Any:
            results = _call(func, given, shapes)
            ctx.save_for_backward(*given, *results)
            return results

        @staticmethod
        def backward(ctx: Any, *grads: Tensor) -> Any:
            assert backward_func is not None
            saved = ctx.saved_tensor()
            given, results = saved[: len(inputs)], saved[len(inputs) :]
            seeds = [zeros_of(Spec.of(y._data)) if g is None else g for y, g in zip(results, grads)]
            arguments = [*itertools.compress(saved, kept), *seeds]
            parts = _call(backward_func, arguments, [(v.dtype, v._shape) for v in given])
            return tuple(None if v.stop_gradient else part for v, part in zip(inputs, parts))

    results = Call.apply(*inputs) if backward_func and outputs else _call(func, inputs, shapes)
    with scoped(grad_enabled=True):
        for target, result in zip(outputs, results):
            rebind(target, result)
    return out


def static_pylayer(
    forward_fn: Callable[..., Any],
    inputs: Sequence[Tensor],
    backward_fn: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Any:
    """Return ``forward_fn(*inputs)``, whose gradient is `backward_fn` of the results' gradients."""
    if backward_fn is None:
        with scoped(grad_enabled=False):
            return forward_fn(*map(detached, inputs))

    class Pair(PyLayer):
        @staticmethod
        def forward(ctx: Any, *given: Tensor) -> Any:
            return forward_fn(*given)

        @staticmethod
        def backward(ctx: Any, *grads: Tensor) -> Any:
            assert backward_fn is not None
            parts = _listed(backward_fn(*grads))
            return tuple(None if x.stop_gradient else g for x, g in zip(inputs, parts, strict=True))

    return Pair.apply(*inputs)
