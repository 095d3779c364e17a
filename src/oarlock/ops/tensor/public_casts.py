"""`cast` and `conj` as programs get them: the result is never the input itself.

The engine's own, in `casts.py`, skip that copy.
"""

from __future__ import annotations

from oarlock.ops.define import DTypeLike, Tensor, public
from oarlock.ops.define.lazy_copies import distinct
from oarlock.ops.tensor import casts


@public(method=True, inplace="rebind")
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Convert to `dtype`. If `x` has it already, the result is a copy.

    Floats become integers by dropping their fractions.

    >>> paddle.cast(paddle.to_tensor([1.9, -1.9]), "int32").tolist()
    [1, -1]
    """
    return distinct(casts.cast(x, dtype), x)


@public(method=True)
def conj(x: Tensor, name: str | None = None) -> Tensor:
    """Return the complex conjugate, which for a real tensor is a copy."""
    return distinct(casts.conj(x), x)
