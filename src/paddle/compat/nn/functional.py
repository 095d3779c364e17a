"""Layer functions with PyTorch's arguments and layouts."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.ops.define import Tensor, as_ints, public
from oarlock.ops.nn import attention, padding, patches
from oarlock.ops.nn.torch_softmax import softmax
from oarlock.ops.nn.windows import FORMATS, Sizes
from oarlock.ops.shape.transpose import swap_axes
from paddle import _paths

__all__ = ["softmax"]


@public()
def pad(
    input: Tensor, pad: Sequence[int] | Tensor, mode: str = "constant", value: float = 0.0
) -> Tensor:
    """Pad by pairs of amounts, which start at the last axis."""
    amounts = as_ints(pad)
    count = len(amounts) // 2
    if len(amounts) % 2 or count > input.ndim or (mode != "constant" and count not in FORMATS):
        raise ValueError(
            f"expected a pair of amounts for each of the last axes of {list(input._shape)}, "
            f"got {list(amounts)}."
        )
    if mode == "constant":
        pairs = [*zip(amounts[::2], amounts[1::2]), *[(0, 0)] * (input.ndim - count)]
        return padding.pad(input, [n for pair in pairs[::-1] for n in pair], mode, value)
    kept = input._shape[: input.ndim - count]
    images = ops.reshape(input, [-1, 1, *input._shape[len(kept) :]])
    padded = padding.pad(images, list(amounts), mode, value, FORMATS[count][0])
    return ops.reshape(padded, [*kept, *padded._shape[2:]])


@public()
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return ``input @ weight.T + bias``, for a weight of [out, in]."""
    product = ops.matmul(input, weight, transpose_y=weight.ndim > 1)
    return product if bias is None else product + bias


@public()
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Attention on [batch, heads, length, size]."""
    q, k, v = (swap_axes(x, -3, -2) for x in (query, key, value))
    result = attention.scaled_dot_product_attention(
        q, k, v, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )
    return swap_axes(result, -3, -2)


@public()
def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Return each patch of the images as a column."""
    return patches.unfold(input, kernel_size, stride, padding, dilation)


_paths.complete(__name__)
