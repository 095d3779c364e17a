"""Native ops as programs call them, in place too."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from oarlock.core.dtypes import as_dtype
from oarlock.core.errors import ArgumentTypeError
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves
from oarlock.ir.sizes import same_shape
from oarlock.ops.define.native import Native, Parameter, by_name, find
from oarlock.ops.define.public import explained
from oarlock.ops.define.views import copy_op
from oarlock.ops.define.writes import check_writable, is_shared, rebind, write


def names() -> list[str]:
    twins = [f"{name}_" for name, op in by_name().items() if op.inplace and name[-1] != "_"]
    return sorted({*by_name(), *twins})


def _dtype(value: Any) -> Any:
    is_undefined = value is None or str(value).lower().endswith("undefined")
    return None if is_undefined else as_dtype(value)


def _number(parameter: Parameter, text: str) -> float:
    """As in Paddle, only an attribute that a model may compute can be spelt out."""
    if not (parameter.kind.is_mutable and parameter.kind.element == "float64"):
        raise ArgumentTypeError(
            f"{parameter.name} must be of type {parameter.kind.element}, got the text {text!r}."
        )
    return float(text)


def _store(target: Tensor, value: Tensor) -> None:
    if target.dtype is value.dtype and same_shape(target._shape, value._shape):
        write(target, value)
    else:
        rebind(target, value)


def _in_place(op: Native[..., Any], arguments: dict[str, Any]) -> list[Any]:
    """A type that works only in place changes state, such as an optimizer's, off the tape."""
    if op.inplace == "rebind":
        check_writable(x := arguments[op.parameters[0].name])
        view, *rest = op.listed(op(**arguments))
        rebind(x, view)
        return [x, *rest]
    targets = {name: arguments[name] for name in op.overwritten if arguments[name] is not None}
    is_state = op.name.endswith("_")
    with scoped(grad_enabled=False) if is_state else scoped():
        if op.inplace is True and isinstance(x := arguments[op.parameters[0].name], Tensor):
            check_writable(x)
            if is_shared(x):  # the gradient may need the old elements
                arguments[op.parameters[0].name] = copy_op(x)
        results = op.listed(op(**arguments))
        for name, target in targets.items():
            at = op.overwritten[name]
            if op.result_kinds[at].element == "array":
                target[:] = results[at]
            elif results[at] is not None:
                for x, y in zip(tree_leaves(target), tree_leaves(results[at]), strict=True):
                    if y is not x:
                        _store(x, y)
            results[at] = target
    return results


def function_of(name: str) -> Callable[..., Any] | None:
    if (op := find(name)) is None:
        return None
    dtypes = [p.name for p in op.parameters if p.kind.element == "dtype"]
    not_text = [p for p in op.parameters if p.kind.element not in ("string", "dtype", "place")]

    @functools.wraps(op.body)
    def public_call(*args: Any, **kwargs: Any) -> Any:
        try:
            arguments = op.bind(args, {k: v for k, v in kwargs.items() if k != "name"})
            arguments.update({key: _dtype(arguments[key]) for key in dtypes})
            for p in not_text:
                if type(arguments[p.name]) is str:
                    arguments[p.name] = _number(p, arguments[p.name])
            results = _in_place(op, arguments) if name[-1] == "_" else op.listed(op(**arguments))
            results = results[op.skipped :]
            return tuple(results[: op.returned]) if op.returned > 1 else results[0]
        except Exception as error:
            raise explained(error, name, args, kwargs) from error.__cause__

    public_call.__name__ = public_call.__qualname__ = name
    public_call.__module__ = "paddle._C_ops"
    return public_call
