"""Which public ops `auto_cast` runs in 16 bits, and which in float32."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from oarlock.core import dtypes
from oarlock.core.dtypes import DType

NARROW = frozenset(
    "matmul mm bmm linear einsum conv1d conv2d conv3d conv1d_transpose conv2d_transpose "
    "conv3d_transpose scaled_dot_product_attention flash_attention".split()
)
ALWAYS_WIDE = frozenset(["embedding", "interpolate", "upsample", "scatter"])
WIDE = ALWAYS_WIDE | frozenset(
    "acos asin atanh cosh sinh tan erfinv exp expm1 log log2 log10 pow square reciprocal rsqrt "
    "sum mean prod cumsum cumprod norm dist renorm softmax log_softmax softplus tanhshrink "
    "layer_norm group_norm cross_entropy softmax_with_cross_entropy margin_cross_entropy nll_loss "
    "log_loss hsigmoid_loss smooth_l1_loss triplet_margin_loss "
    "binary_cross_entropy_with_logits".split()
)
# Custom lists name Paddle's op types. These differ from the function's name.
FUNCTIONS = {
    "matmul_v2": "matmul mm bmm linear",
    "matmul": "matmul mm bmm linear",
    "depthwise_conv2d": "conv2d",
    "flash_attn": "scaled_dot_product_attention flash_attention",
    "lookup_table": "embedding",
    "softmax_with_cross_entropy": "softmax_with_cross_entropy cross_entropy",
    "sigmoid_cross_entropy_with_logits": "binary_cross_entropy_with_logits",
    "elementwise_sub": "subtract",
    "elementwise_mul": "multiply",
    "elementwise_div": "divide",
    "p_norm": "norm",
}


def _functions(op_types: Collection[str]) -> frozenset[str]:
    found: list[str] = []
    for name in op_types:
        name = FUNCTIONS.get(name) or FUNCTIONS.get(short := name.removesuffix("_v2"), short)
        name = name.removeprefix("reduce_").removeprefix("elementwise_")
        found += ["interpolate", "upsample"] if name.endswith("_interp") else name.split()
    return frozenset(found)


class Policy(NamedTuple):
    """What `state.autocast` holds. An op in neither set promotes its operands as usual."""

    dtype: DType
    narrow: frozenset[str]
    wide: frozenset[str]

    def __call__(self, op: str, dtype: DType) -> DType:
        if dtype is not dtypes.float32 and not dtype.is_narrow:
            return dtype
        if op in self.narrow:
            return self.dtype
        return dtypes.float32 if op in self.wide else dtype


def policy(level: str, dtype: DType, white: Collection[str], black: Collection[str]) -> Policy:
    narrow, wide = _functions(white), _functions(black)
    usual = ALWAYS_WIDE if level == "O2" else WIDE
    return Policy(dtype, (NARROW - wide) | narrow, (usual - narrow) | wide)
