"""The classes of Paddle's IR, as far as libraries read a Program through them."""

from __future__ import annotations

from oarlock.core.state import state
from oarlock.core.tensor import Tensor, is_symbolic
from paddle import _paths
from paddle.static.operations import Operation
from paddle.static.program import Program

__all__ = ["Block", "Operation", "Program", "Value"]

Block = Program


class _InGraph(type):
    def __instancecheck__(cls, instance: object) -> bool:
        if not isinstance(instance, Tensor) or state.mode.defers:
            return False
        return state.mode.traces or is_symbolic(instance)


class Value(metaclass=_InGraph):
    """For `isinstance`: a tensor of a graph, or any tensor while one is being built."""

    def __new__(cls) -> Value:
        raise TypeError("a Value is the result of an op. Make an input with paddle.static.data.")


_paths.complete(__name__)
