"""How much arithmetic a node stands for, whatever way its kernel finds to do it."""

from __future__ import annotations

import math
from typing import Any

from oarlock.ir.graph import Node
from oarlock.ir.sizes import evaluate
from oarlock.ops.define.fused import WithEpilogue

# By name, which the packed and integer forms of an op end in.
PRODUCTS = ("matmul", "linear")


def multiplications(node: Node, sizes: dict[str, Any]) -> int:
    """Those of a product, a convolution or attention. Other ops count as none."""
    name = (node.op.first if isinstance(node.op, WithEpilogue) else node.op).name
    if not name.endswith((*PRODUCTS, "conv", "conv_transpose", "attention")):
        return 0
    x, second, result = (
        evaluate(tuple(v.shape), sizes) for v in (*node.inputs[:2], node.outputs[0])
    )
    if name.endswith(PRODUCTS):
        return math.prod(result) * x[-2 if node.attrs.get("transpose_x") else -1]
    if name.endswith("attention"):
        return math.prod(x[:3]) * second[2] * (x[3] + result[3])
    weight = evaluate(node.attrs.get("shape", second), sizes)
    return math.prod(x if name == "conv_transpose" else result) * math.prod(weight[1:])
