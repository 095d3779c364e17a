"""Branches and loops on tensors. They work eagerly too."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock.compiler import control
from oarlock.compiler.effects import when_run
from oarlock.core.tensor import Tensor, array_of
from paddle import _paths

Branch = Callable[[], Any]


def _require_functions(op: str, *functions: Any) -> None:
    for function in functions:
        if not callable(function):
            raise TypeError(f"{op}: expected a function, got {type(function).__name__}.")


def cond(
    pred: Tensor,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
    return_names: Sequence[str] | None = None,
) -> Any:
    """Return `true_fn()` if the one element of `pred` holds, and otherwise `false_fn()`.

    The results must agree in structure, dtypes and numbers of axes. Their sizes may differ.

    >>> paddle.static.nn.cond(paddle.to_tensor(1) > 0, lambda: "yes", lambda: "no")
    'yes'
    """
    branches = [(lambda: None) if branch is None else branch for branch in (true_fn, false_fn)]
    _require_functions("cond", *branches)
    return control.cond(pred, *branches)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """Repeat ``loop_vars = body(*loop_vars)`` while ``cond(*loop_vars)`` holds, and return them."""
    _require_functions("while_loop", cond, body)
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"while_loop: loop_vars must be a list, got {type(loop_vars).__name__}.")
    if not loop_vars:
        raise ValueError("while_loop: loop_vars is empty. List what the body changes.")
    return control.while_loop(cond, body, loop_vars)


def case(
    pred_fn_pairs: Sequence[tuple[Tensor, Branch]],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """Call the first function whose condition holds, or else `default`, or else the last one."""
    pairs = list(pred_fn_pairs)
    if not (pairs or default) or not all(type(pair) is tuple and len(pair) == 2 for pair in pairs):
        raise TypeError("case: expected a list of (condition, function) tuples.")
    chosen = pairs.pop()[1] if default is None else default
    _require_functions("case", chosen, *(function for _, function in pairs))
    for pred, function in reversed(pairs):
        chosen = functools.partial(control.cond, pred, function, chosen)
    return chosen()


def switch_case(
    branch_index: Tensor,
    branch_fns: Mapping[int, Branch] | Sequence[Any],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """Call the function of that index, or else `default`, or else the one of the largest index."""
    if not isinstance(branch_index, Tensor) or not branch_index.dtype.is_integer:
        raise TypeError(f"switch_case: the index must be an integer tensor, got {branch_index!r}.")
    items = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    items = list(enumerate(items)) if all(map(callable, items)) else items
    if not all(type(item) is tuple and len(item) == 2 and type(item[0]) is int for item in items):
        raise TypeError("switch_case: expected functions, or (int, function) tuples, or a dict.")
    if len(by_index := dict(items)) < len(items):
        raise ValueError(f"switch_case: the indices {[at for at, _ in items]} are not distinct.")
    return case([(branch_index == at, by_index[at]) for at in sorted(by_index)], default)


def Assert(
    cond: Tensor, data: Sequence[Tensor] | None = None, summarize: int = 20, name: str | None = None
) -> None:
    """Raise when the Program runs unless `cond` holds, and show some elements of `data`."""

    def check(holds: Tensor, *tensors: Tensor) -> None:
        if not holds:
            shown = [array_of(x).ravel()[: None if summarize < 0 else summarize] for x in tensors]
            raise ValueError(f"Assert: the condition is false. Data: {[x.tolist() for x in shown]}")

    when_run(check, cond, *(data or ()))


_paths.complete(__name__)
