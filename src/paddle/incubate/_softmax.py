"""Softmax with attention's masks."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.ops.nn.softmax import (
    fused_softmax_mask_native,
    fused_softmax_mask_upper_triangle_native,
)


def softmax_mask_fuse(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return ``softmax(x + mask)`` over the last axis. The mask gets no gradient."""
    return fused_softmax_mask_native(x, mask)


def softmax_mask_fuse_upper_triangle(x: Tensor) -> Tensor:
    """Return the softmax of the last axis, where row i sees only the columns up to i."""
    return fused_softmax_mask_upper_triangle_native(x)
