"""Ops that users define."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from oarlock.core.errors import label
from oarlock.ops.define.elementwise import Elementwise
from oarlock.ops.define.promotion import SAME

PREFIX = "custom_"  # so that no table takes a user's op for one of ours


class CustomOp:
    """What `oarlock.elementwise` returns. Call it as you would the function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._name, self._signature = function.__name__, inspect.signature(function)
        self._op = Elementwise(PREFIX + self._name, SAME, function, holomorphic=False)
        self._is_used = False

    def gradient(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Decorates ``f(grad, out, *operands, **options)``, which returns each operand's gradient.

        It replaces the derived gradient, and is itself fused and differentiated.
        """
        if self._is_used:
            raise RuntimeError(f"{self._name}: set its gradient before the op is first called.")
        return self._op.gradient(function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._is_used = True
        try:
            bound = self._signature.bind(*args, **kwargs)
            bound.apply_defaults()
            return self._op(*bound.args, **bound.kwargs)
        except Exception as error:
            label(error, self._name)
            raise


def elementwise(function: Callable[..., Any]) -> CustomOp:
    """Make a formula for one element into an op: one generated kernel, and one for its gradient.

    Operands are tensors that broadcast, or numbers, and reach the formula as tensors of their
    common dtype. Keyword-only parameters are options: hashable values that it may branch on.

    >>> import oarlock
    >>> @oarlock.elementwise
    ... def swish(x, beta=1.0):
    ...     return x * paddle.sigmoid(beta * x)
    >>> x = paddle.to_tensor([0.0], stop_gradient=False)
    >>> paddle.grad(swish(x), x)[0].tolist()
    [0.5]
    """
    return CustomOp(function)
