"""Converting functions, and the functions and layers that they call."""

from __future__ import annotations

import functools
import sys
import traceback
from collections.abc import Callable
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

from oarlock.core.errors import SymbolicError, in_library
from oarlock.core.interrupts import AtomicBlock, guarding, updating
from oarlock.core.locks import new_lock
from oarlock.core.tensor import Tensor
from paddle.jit._guards import note_layer
from paddle.jit.conversion import flow
from paddle.jit.conversion.buffers import owner, written_back
from paddle.jit.conversion.builtin import REPLACEMENTS, item
from paddle.jit.conversion.jumps import RETURNED
from paddle.jit.conversion.rewrite import RUNTIME
from paddle.jit.conversion.source import converted_code
from paddle.jit.conversion.variables import held

_swapping = new_lock()


def convert(function: Any) -> Any:
    """A function that does the same, and under a tracer records control flow on tensors.

    Methods, layers and partial functions are converted too. What has no Python source, belongs
    to a library or has the attribute `_not_to_static` runs as it is.
    """
    if getattr(function, "_not_to_static", False):
        return function
    converted = _convert(function)

    @functools.wraps(function, updated=())
    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            with written_back():
                return converted(*args, **kwargs)
        except SymbolicError as error:
            flow.locate(error, reversed([*traceback.walk_tb(error.__traceback__)]))
            raise

    return run


def _convert(function: Any) -> Any:
    if isinstance(function, MethodType):
        note_layer(function.__self__)
        inner = _convert(function.__func__)
        return function if inner is function.__func__ else MethodType(inner, function.__self__)
    if isinstance(function, FunctionType):
        return function if vars(function).get("_not_to_static") else _convert_function(function)
    if type(function) is functools.partial:
        return functools.partial(_convert(function.func), *function.args, **function.keywords)
    kind = type(function)
    if isinstance(function, type) or getattr(kind, "_not_to_static", False):
        return function
    if kind.__module__.startswith("paddle.jit") and hasattr(function, "dygraph_function"):
        return _convert(function.dygraph_function)
    if hasattr(kind, "sublayers"):
        note_layer(function)
        return functools.partial(_call_layer, function)
    return _own_call(function)


def _own_call(instance: Any) -> Any:
    call = type(instance).__call__ if callable(instance) else None
    if isinstance(call, FunctionType) and (converted := _convert(call)) is not call:
        return MethodType(converted, instance)
    return instance


def _is_foreign(function: FunctionType) -> bool:
    module = function.__globals__.get("__name__") or ""
    if function.__globals__.get("_not_to_static"):  # by `ignore_module`
        return True
    return in_library(module) or module.partition(".")[0] in sys.stdlib_module_names


def _convert_function(function: FunctionType) -> FunctionType:
    code: Any = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or ()))
    if RUNTIME in cells or RETURNED in code.co_varnames:  # converted with the function around it
        return function
    if _is_foreign(function):  # such as `no_grad`, around a function of the user's
        inner = getattr(function, "__wrapped__", None)
        if not isinstance(inner, FunctionType) or (converted := _convert(inner)) is inner:
            return function
        cells = {k: CellType(converted) if held(c) is inner else c for k, c in cells.items()}
    elif (code := converted_code(code, function.__globals__)) is None:
        return function
    cells[RUNTIME] = _runtime
    closure = tuple(cells[name] for name in code.co_freevars)
    result = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(result, function)
    return result


@guarding
def _forwards_converted(layer: Any) -> list[AtomicBlock]:
    parts = [] if "_jit_converted" in vars(layer) else layer.sublayers(include_self=True)
    return [
        updating(vars(part), {"forward": _convert(part.forward), "_jit_converted": True})
        for part in parts
        if "_jit_converted" not in vars(part) and not getattr(part, "_not_to_static", 0)
    ]


def _call_layer(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Containers and hooks call `forward` themselves, so each is replaced for this call."""
    with _swapping, _forwards_converted(layer):
        return _own_call(layer)(*args, **kwargs)


def callee(function: Callable[..., Any]) -> Any:
    if type(function) is MethodType and function.__func__ is Tensor.item:
        return functools.partial(item, function.__self__)
    return REPLACEMENTS.get(id(function)) or _convert(function)


_runtime = CellType(
    SimpleNamespace(callee=callee, owner=owner, **{n: getattr(flow, n) for n in flow.__all__})
)
