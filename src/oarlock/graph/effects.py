"""Nodes that call back into Python when their graph runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.core.op import Primitive
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Array, Tensor, wrap


class Observe(Primitive):
    """Shows its inputs to a function. It has no results, and a graph keeps it all the same."""

    has_effect = True

    def infer(self, *inputs: Spec, function: Callable[..., Any]) -> tuple[()]:
        return ()

    def kernel(self, *arrays: Array, function: Callable[..., Any]) -> tuple[()]:
        with scoped(tracer=None):
            function(*[wrap(array.copy()) for array in arrays])
        return ()


observe_op = Observe()


def when_run(function: Callable[..., Any], *tensors: Tensor) -> None:
    """Call `function` with the values of the tensors: now, or each time that the graph runs."""
    if state.tracer is None or getattr(state.tracer, "lazy", False):
        function(*tensors)
    else:
        observe_op(*tensors, function=function)
