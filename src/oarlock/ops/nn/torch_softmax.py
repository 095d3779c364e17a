"""`paddle.softmax` and `Tensor.softmax`, which follow PyTorch and not `paddle.nn.functional`."""

from __future__ import annotations

from oarlock.ops.define import DTypeLike, Tensor, public
from oarlock.ops.nn.softmax import softmax as along_axis


@public(method=True, aliases={"x": "input", "axis": "dim"})
def softmax(
    input: Tensor,
    dim: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the softmax along `dim`: by default 0 for a rank of 0, 1 or 3, and otherwise 1."""
    return along_axis(input, int(input.ndim not in (0, 1, 3)) if dim is None else dim, dtype)
