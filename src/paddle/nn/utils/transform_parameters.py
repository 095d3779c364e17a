"""Treating a list of parameters, or of their gradients, as one vector."""

from __future__ import annotations

import math
from collections.abc import Iterable

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ops.define import Tensor
from oarlock.ops.define.writes import write
from oarlock.ops.linalg.norms import vector_norm
from oarlock.ops.shape.reshape import with_shape


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """Return a new trainable vector that holds all the parameters' elements."""
    with ops.no_grad():
        vector = ops.concat([ops.flatten(x) for x in parameters])
    vector.stop_gradient = False
    return vector


def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Copy a vector from `parameters_to_vector` back into the parameters."""
    parameters = list(parameters)
    sizes = [math.prod(x._shape) for x in parameters]
    if vec._shape != (sum(sizes),):
        raise ValueError(
            f"vector_to_parameters: expected shape [{sum(sizes)}], got {list(vec._shape)}."
        )
    with ops.no_grad():
        for x, part in zip(parameters, ops.split(vec, sizes)):
            write(x, ops.cast(with_shape(part, x._shape), x.dtype))


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return [x.grad for x in listed if x.grad is not None]


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Returns the old norm."""
    if not (grads := _gradients(parameters)):
        return ops.zeros([], dtypes.float32)
    with ops.no_grad():
        norms = [vector_norm(ops.cast(g, dtypes.widened(g.dtype)), norm_type) for g in grads]
        total = vector_norm(ops.stack(norms), norm_type)
        if error_if_nonfinite and not ops.isfinite(total):
            raise RuntimeError(
                f"clip_grad_norm_: the gradients' norm is {float(total)}, so they cannot be "
                "clipped. Pass error_if_nonfinite=False to scale them anyway."
            )
        factor = ops.clip(max_norm / (total + 1e-6), max=1.0)
        for grad in grads:
            write(grad, grad * factor, fresh=True)
    return total


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Clip each element of the gradients to [-clip_value, clip_value]."""
    with ops.no_grad():
        for grad in _gradients(parameters):
            write(grad, ops.clip(grad, -clip_value, clip_value), fresh=True)
