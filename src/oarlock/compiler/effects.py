"""Nodes that call back into Python when their graph runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.compiler.control_ops import Control, Results
from oarlock.core.modes import untraced
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, wrap
from oarlock.ops.define.primitive import Primitive


class Observe(Primitive):
    """Shows its inputs to a function. It has no results, and a graph keeps it all the same."""

    has_effect = True

    def infer(self, *inputs: Spec, function: Callable[..., Any]) -> tuple[()]:
        return ()

    def kernel(self, *arrays: Array, function: Callable[..., Any]) -> tuple[()]:
        with untraced():
            function(*[wrap(array.copy()) for array in arrays])
        return ()


class Call(Control):
    """Computes its `results` with a function of arrays. None stands for zeros."""

    runs_on_host = True

    def kernel(self, *arrays: Array, function: Callable[..., Any], results: Results) -> Any:
        with untraced():
            found = function(*[array.copy() for array in arrays])
        found = found if isinstance(found, list | tuple) else [found]
        name = getattr(function, "__name__", "the function")
        if results and len(found) != len(results):
            raise ValueError(f"{name} must return {len(results)} arrays, got {len(found)}.")
        checked = []
        for value, (dtype, shape) in zip(found, results):
            sizes = [-1 if size is None else int(size) for size in shape]
            array = np.zeros(np.maximum(sizes, 0).astype(int)) if value is None else np.array(value)
            if array.ndim != len(sizes) or any(
                n not in (-1, m) for n, m in zip(sizes, array.shape)
            ):
                raise ValueError(f"{name} must return the shape {sizes}, got {list(array.shape)}.")
            checked.append(array.astype(dtype.numpy))
        return tuple(checked)


observe_op, call_op = Observe(), Call("py_func", has_effect=True)


def when_run(function: Callable[..., Any], *tensors: Tensor) -> None:
    """Call `function` with the values of the tensors: now, or each time that the graph runs."""
    if not state.mode.traces:
        function(*tensors)
    else:
        observe_op(*tensors, function=function)
