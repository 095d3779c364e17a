"""What every op is, and what the kinds of op in `ops/define` share when they are called."""

from __future__ import annotations

import contextvars
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.core.backend import Kernel
from oarlock.core.devices import Tuned
from oarlock.core.errors import ArgumentTypeError, SymbolicError, label
from oarlock.core.state import state
from oarlock.core.tensor import Tensor, is_symbolic

Attrs = dict[str, Any]
CACHE_SIZE = 1024  # input shapes remembered for each op

# NumPy keeps its error state and its allocator in context variables. Reference kernels run in a
# copy of this context, which costs a tenth of `np.errstate`; a back end may add its memory pool.
kernel_context = contextvars.Context()
kernel_context.run(np.seterr, all="ignore")


class Op:
    """Something that the tape records and a graph holds. Tensors go by position, the rest by name.

    Attributes must be hashable, so lists become tuples before they reach an op.
    """

    name: str
    shortcuts: dict[Any, Any]  # for a back end that calls kernels without `__call__`
    tuned: Mapping[str, Tuned] = {}  # by kind of device; see `Device.tuned`
    has_effect = False  # whether a graph must run it although nothing uses its result
    never_fails = False  # whether it succeeds on any elements, once `infer` has passed

    def __call__(self, *inputs: Any, **attrs: Any) -> Any:
        return state.mode.apply(self, inputs, attrs)

    def eager(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        """Run the kernel on these tensors, and put the call on the tape."""
        raise NotImplementedError

    def operands(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """The inputs as a graph holds them."""
        for x in inputs:
            if not isinstance(x, Tensor):
                raise not_a_tensor(x)
        return inputs

    def infer(self, *args: Any, **kwargs: Any) -> Any:
        """Check the inputs' specs, and return the result's spec, or a tuple of specs."""
        raise NotImplementedError

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Any:
        """Compute the result as an array, or a tuple of arrays."""
        raise NotImplementedError

    def kernel_for(self, arrays: Sequence[Any], attrs: Attrs) -> Kernel:
        """`run` for operands of these shapes and dtypes."""
        return lambda *operands: self.run(operands, attrs)

    def record(self, inputs: Sequence[Any], result: Any, attrs: Attrs) -> None:
        """Put the call on the tape, if an input needs a gradient and the op has one."""

    def shortcut(self, inputs: Sequence[Any], attrs: Attrs) -> tuple[Kernel, Any] | None:
        """After an eager call: its kernel and `record(inputs, result)`, for like calls to reuse."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.name


def explain(error: Exception, name: str, inputs: Sequence[Any]) -> Exception:
    """The exception to raise when an op has failed on these inputs."""
    if any(isinstance(x, Tensor) and is_symbolic(x) for x in inputs):
        return SymbolicError(
            f"{name}: got a tensor of a static Program or of a finished trace while running "
            "eagerly. Use it under its own program_guard, or fetch it with Executor.run."
        )
    label(error, name)
    return error


def not_a_tensor(value: object) -> ArgumentTypeError:
    return ArgumentTypeError(
        f"expected a Tensor, got {type(value).__name__}. Convert it with paddle.to_tensor."
    )
