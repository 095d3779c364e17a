"""Copies that cost nothing until one side is changed.

Note [Lazy copies]
Where Paddle copies and there is nothing to compute, the result reads the array of its source, under
a storage of its own. Such storages are twins, and their array never changes: a tensor with a living
twin takes a real copy before it is written in place or viewed. Memory that is shared already may be
written through any alias, so that is copied at once.
"""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, is_symbolic, storage_of, wrap
from oarlock.ops.define.views import copy_op
from oarlock.ops.define.writes import is_shared


def lazy_copy(x: Tensor) -> Tensor:
    """A copy through which gradients flow. A graph gets no node for it, as values never change."""
    if isinstance(x, ops.sparse.tensor.SparseTensor):
        return x.clone()
    if state.mode.defers:
        return copy_op(x)
    x = state.mode.lift(x)
    result = wrap(x._data)
    if not is_symbolic(x):
        if is_shared(x):
            return copy_op(x)
        result._storage = storage_of(x).twin()
    if state.grad_enabled:
        copy_op.record((x,), result, {})
    return result


def distinct(result: Tensor, x: Tensor) -> Tensor:
    """`result`, or a copy if it is `x` itself."""
    return lazy_copy(x) if result is x else result


def without_gradient(x: Any) -> Any:
    """`x` as an operand that gets no gradient, such as a label. Anything but a tensor passes."""
    if not isinstance(x, Tensor) or x.stop_gradient:
        return x
    with scoped(grad_enabled=False):
        return lazy_copy(x)
