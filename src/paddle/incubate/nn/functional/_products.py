"""Matrix products and lookups with their biases, activations and gradients."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from oarlock import ops
from oarlock.core.dtypes import widened
from oarlock.core.state import scoped
from oarlock.ops.define import Tensor, as_ints, check_choice, violated
from oarlock.ops.define.writes import write
from oarlock.ops.nn.activation import gelu, halves, relu
from oarlock.ops.nn.fused_natives import fused_bias_act_native
from oarlock.ops.nn.linear import linear
from oarlock.ops.shape.slice import along
from oarlock.ops.tensor.creation import positions


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return ``matmul(x, y) + bias``."""
    if y.ndim == 2 and not (transpose_x or transpose_y):
        return linear(x, y, bias)
    product = ops.matmul(x, y, transpose_x, transpose_y)
    return product if bias is None else product + bias


def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return ``x @ weight + bias``."""
    return fused_matmul_bias(x, weight, bias, False, transpose_weight)


def fused_linear_activation(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None,
    trans_x: bool = False,
    trans_y: bool = False,
    activation: str | None = None,
) -> Tensor:
    """Return ``activation(matmul(x, y) + bias)``. ``"gelu"`` is the form with tanh."""
    check_choice("activation", activation, (None, "none", "relu", "gelu"))
    result = fused_matmul_bias(x, y, bias, trans_x, trans_y)
    if activation == "gelu":
        return gelu(result, True)
    return relu(result) if activation == "relu" else result


def fused_bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    dequant_scales: Tensor | None = None,
    shift: Tensor | None = None,
    smooth: Tensor | None = None,
    act_method: str = "gelu",
    compute_dtype: str = "default",
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> Tensor:
    """Return ``(act(x * dequant_scales + bias) + shift) * smooth``.

    ``"swiglu"`` and ``"geglu"`` halve the last axis. A positive `quant_scale` gives int8.
    """
    rounding = quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    return fused_bias_act_native(
        x, bias, dequant_scales, shift, smooth, act_method, compute_dtype, *rounding
    )


def batched_gemm(
    lhs: Tensor,
    rhs: Tensor,
    batch_sizes: Sequence[int],
    trans_lhs: bool = False,
    trans_rhs: bool = False,
) -> Tensor:
    """Multiply each run of `batch_sizes` rows of `lhs` by its own matrix of `rhs`.

    With `trans_lhs`, `rhs` is cut into runs too, and the products of the runs are stacked.
    """
    sizes = as_ints(batch_sizes, "each batch size")
    runs = [(start, size, 1) for start, size in zip(itertools.accumulate([0, *sizes]), sizes)]
    first = lhs._shape[0] if trans_lhs else len(sizes)
    if (
        (lhs.ndim, rhs.ndim) != (2, 2 if trans_lhs else 3)
        or violated(sum(sizes) != lhs._shape[0])
        or violated(rhs._shape[0] != first)
        or (trans_lhs and trans_rhs)
    ):
        raise ValueError(
            f"batched_gemm: shapes {list(lhs._shape)} and {list(rhs._shape)} do not fit runs of "
            f"{list(sizes)} rows with trans_lhs={trans_lhs} and trans_rhs={trans_rhs}."
        )
    rows = [along(lhs, 0, run) for run in runs]
    if trans_lhs:
        return ops.stack([ops.matmul(x, along(rhs, 0, run), True) for x, run in zip(rows, runs)])
    return ops.concat([ops.matmul(x, y, False, trans_rhs) for x, y in zip(rows, ops.unbind(rhs))])


def embedding_grad_add_to_(
    token_indices: Tensor, main_grad_: Tensor, out_grad: Tensor, name: str | None = None
) -> Tensor:
    """Add each row of `out_grad` to its token's row of `main_grad_`, in place."""
    with scoped(grad_enabled=False):
        rows = ops.cast(ops.reshape(out_grad, [-1, main_grad_._shape[1]]), main_grad_.dtype)
        write(main_grad_, ops.index_add(main_grad_, ops.ravel(token_indices), 0, rows))
    return main_grad_


def cross_entropy_with_softmax_bwd_w_downcast(
    label: Tensor, softmax: Tensor, loss_grad: Tensor, name: str | None = None
) -> Tensor:
    """Return the gradient of cross entropy for its logits, in bfloat16. Label -100 is ignored."""
    label, loss_grad = (ops.reshape(x, [*softmax._shape[:-1], 1]) for x in (label, loss_grad))
    hits = ops.cast(positions(softmax._shape, softmax.ndim - 1) == label, softmax.dtype)
    return ops.cast(ops.where(label == -100, 0, (softmax - hits) * loss_grad), "bfloat16")


def fused_swiglu_weighted_bwd(
    o1: Tensor, do2_s: Tensor, unzipped_probs: Tensor, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """For ``y = swiglu(o1) * probs`` and its gradient, return those of `o1` and `probs`, and y."""
    wide = widened(o1.dtype)
    (gate, value), grad = halves(ops.cast(o1, wide), -1), ops.cast(do2_s, wide)
    probs, opening = ops.reshape(unzipped_probs, [*o1._shape[:-1], 1]), ops.sigmoid(gate)
    active, weighted = gate * opening, grad * probs
    slope = opening + active * (1 - opening)
    return (
        ops.cast(ops.concat([weighted * value * slope, weighted * active], -1), o1.dtype),
        ops.ravel(ops.sum(grad * active * value, -1)),
        ops.cast(active * value * probs, o1.dtype),
    )
