"""Adding gradients to a Program."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from oarlock import ops
from oarlock.core.modes import within
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, is_symbolic
from oarlock.core.trees import tree_leaves
from oarlock.ir.tracer import snapshot
from paddle.static.program import Program, program_of

Names = Collection[Tensor | str] | None


class OptimizerOps(list[Any]):
    """Stands for an optimizer's ops in what `minimize` returns, and in a list of fetches."""


def _tensors(program: Any, items: Names) -> list[Tensor]:
    if not isinstance(items, list | tuple | set | None):
        raise TypeError(
            f"expected a list or a set of tensors or names, got {type(items).__name__}."
        )
    return [program.var(item) if isinstance(item, str) else item for item in items or ()]


def gradients(
    targets: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    target_gradients: Tensor | Sequence[Tensor | None] | None = None,
    no_grad_set: Names = None,
) -> list[Tensor | None]:
    """Add the targets' gradients to their Program. An input that they do not reach gets None."""
    first = targets if isinstance(targets, Tensor) else targets[0]
    program, own = program_of(first), first._data.tracer if is_symbolic(first) else state.mode
    with within(own if program is None else program._tracer):
        if program is not None:
            with scoped(grad_enabled=True):
                targets = program._tracer.retaped(tree_leaves(targets), tree_leaves(inputs))
        return ops.grad(
            targets,
            inputs,
            target_gradients,
            create_graph=True,
            allow_unused=True,
            no_grad_vars=_tensors(program, no_grad_set),
        )


def require_program(x: Tensor, function: str) -> Program:
    if not isinstance(x, Tensor) or (program := program_of(x)) is None:
        raise TypeError(
            f"{function}: expected a tensor of a static Program, outside any branch or loop, "
            f"got {x!r}."
        )
    return program


def append_backward(
    loss: Tensor,
    parameter_list: Names = None,
    no_grad_set: Names = None,
    callbacks: None = None,
    checkpoints: Any = None,
    distop_context: None = None,
) -> list[tuple[Tensor, Tensor]]:
    """Return (parameter, gradient) for each trainable parameter that the loss depends on.

    A gradient's name is its parameter's and ``@GRAD``. `checkpoints` is a hint.
    """
    if callbacks or distop_context is not None:
        raise NotImplementedError("append_backward: callbacks and distop_context are unsupported.")
    program = require_program(loss, "append_backward")
    tracer = program._tracer
    tracer.forward_end = tracer.forward_end or tracer.now()
    skipped = _tensors(program, no_grad_set)
    chosen = _tensors(program, parameter_list) if parameter_list else program.all_parameters()
    params = [p for p in dict.fromkeys(chosen) if not p.stop_gradient and p not in set(skipped)]
    pairs = []
    for param, grad in zip(params, gradients(loss, params, None, skipped) if params else ()):
        if grad is not None:
            pairs.append((param, own := snapshot(grad)))  # two parameters may get the same one
            own.name = f"{param.name}@GRAD"
            tracer.results.append(own)
    return pairs
