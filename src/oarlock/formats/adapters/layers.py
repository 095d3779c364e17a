"""The op types of neural network layers. See `op_table.py` for the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dtypes import DType
from oarlock.core.tensor import Tensor, array_of
from oarlock.ir.sizes import dim_max
from oarlock.ops.define import as_axis, as_ints, check_choice
from oarlock.ops.math.reductions import reduced_shape
from oarlock.ops.nn import (
    activation,
    adaptive_pooling,
    convolution,
    embedding,
    interpolate,
    normalization,
    padding,
    pooling,
)
from oarlock.ops.nn import dropout as dropping
from oarlock.ops.nn.windows import FORMATS, in_format
from oarlock.ops.shape.reshape import with_shape

Ints = Sequence[Any]


def _is_last(layout: str) -> bool:
    """Files name a layout of any rank for a tensor of any other, or say "AnyLayout"."""
    return layout.endswith("C") and layout != "NC"


def _rank(x: Tensor) -> int:
    if x.ndim - 2 not in FORMATS:
        raise ValueError(f"expected 3 to 5 axes, got shape {list(x._shape)}.")
    return x.ndim - 2


def _layout(x: Tensor, layout: str) -> str:
    return FORMATS[_rank(x)][_is_last(layout)] if x.ndim > 2 else "NC"


def _padding(amounts: Ints, algorithm: str) -> Any:
    return {"SAME": "SAME", "VALID": 0}.get(algorithm, amounts)


def conv(
    x: Tensor,
    weight: Tensor,
    strides: Ints,
    paddings: Ints,
    algorithm: str,
    dilations: Ints,
    groups: int,
    layout: str,
) -> Tensor:
    geometry = strides, _padding(paddings, algorithm), dilations, groups
    return convolution.convolve(_rank(x), x, weight, None, *geometry, _layout(x, layout))


def conv_transpose(
    x: Tensor,
    weight: Tensor,
    strides: Ints,
    paddings: Ints,
    extra: Ints,
    size: Any,
    algorithm: str,
    groups: int,
    dilations: Ints,
    layout: str,
) -> Tensor:
    size = as_ints(size) or None
    return getattr(convolution, f"conv{_rank(x)}d_transpose")(
        x,
        weight,
        stride=strides,
        padding=_padding(paddings, algorithm),
        output_padding=extra if extra and not size else 0,
        groups=groups,
        dilation=dilations,
        output_size=size,
        data_format=_layout(x, layout),
    )


def pool(
    x: Tensor,
    window: Ints,
    strides: Ints,
    paddings: Ints,
    ceil_mode: bool,
    exclusive: bool,
    layout: str,
    kind: str,
    whole: bool,
    adaptive: bool,
    algorithm: str,
) -> Tensor:
    check_choice("pooling_type", kind, ("max", "avg"))
    rank, layout = _rank(x), _layout(x, layout)
    if whole or adaptive:
        function = getattr(adaptive_pooling, f"adaptive_{kind}_pool{rank}d")
        return in_format(lambda x: function(x, 1 if whole else window), x, _is_last(layout))
    options = {"exclusive": exclusive} if kind == "avg" else {}
    return getattr(pooling, f"{kind}_pool{rank}d")(
        x,
        window,
        strides,
        _padding(paddings, algorithm),
        ceil_mode=ceil_mode,
        data_format=layout,
        **options,
    )


def indexed_pool(
    x: Tensor,
    window: Ints,
    strides: Ints,
    paddings: Ints,
    whole: bool,
    adaptive: bool,
    ceil_mode: bool,
) -> Any:
    if whole or adaptive:
        function = getattr(adaptive_pooling, f"adaptive_max_pool{_rank(x)}d")
        return function(x, 1 if whole else window, True)
    return getattr(pooling, f"max_pool{_rank(x)}d")(x, window, strides, paddings, True, ceil_mode)


def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    is_test: bool,
    momentum: float,
    epsilon: float,
    layout: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> Tensor:
    training = not (use_global_stats or is_test)
    return normalization.batch_norm(
        x, mean, variance, weight, bias, training, momentum, epsilon, _layout(x, layout)
    )


def layer_norm(x: Tensor, weight: Any, bias: Any, epsilon: float, first: int) -> Tensor:
    return normalization.layer_norm(x, x._shape[first:], weight, bias, epsilon)


def group_norm(
    x: Tensor, weight: Any, bias: Any, epsilon: float, groups: int, layout: str
) -> Tensor:
    return normalization.group_norm(x, groups, epsilon, weight, bias, _layout(x, layout))


def instance_norm(x: Tensor, weight: Any, bias: Any, epsilon: float) -> Tensor:
    return normalization.instance_norm(x, weight=weight, bias=bias, eps=epsilon)


def affine_channel(x: Tensor, weight: Tensor, bias: Tensor, layout: str) -> Tensor:
    shape = [-1] + [1] * (0 if _is_last(layout) else x.ndim - 2)
    return x * ops.reshape(weight, shape) + ops.reshape(bias, shape)


def lrn(x: Tensor, size: int, k: float, alpha: float, beta: float, layout: str) -> Tensor:
    from oarlock.ops.nn.rescaling import local_response_norm

    return local_response_norm(x, size, alpha * size, beta, k, _layout(x, layout))


def unit_length(x: Tensor, axis: int, epsilon: float) -> Tensor:
    return x * ops.rsqrt(ops.sum(x * x, axis, keepdim=True) + epsilon)


def prelu(x: Tensor, slope: Tensor, layout: str, mode: str) -> Tensor:
    if mode == "element":
        return ops.where(x > 0, x, x * slope)
    return activation.prelu(x, ops.flatten(slope), "NHWC" if _is_last(layout) else "NCHW")


def dropout(x: Tensor, seed: Any, p: Any, is_test: bool, mode: str) -> Tensor:
    if mode == "upscale_in_train":
        return x if is_test else dropping.dropout(x, p)
    return dropping.dropout(x, p, training=not is_test, mode="downscale_in_infer")


def column_embedding(ids: Tensor, weight: Tensor, padding_idx: int | None) -> Tensor:
    return embedding.embedding(with_shape(ids, ids._shape[:-1]), weight, padding_idx)


def sequence_mask(x: Tensor, length: Any, dtype: DType) -> Tensor:
    return embedding.sequence_mask(x, None if type(length) is int and length < 0 else length, dtype)


def resize(
    x: Tensor,
    out_size: Any,
    size_list: Any,
    scale_input: Any,
    layout: str,
    depth: int,
    height: int,
    width: int,
    scales: Ints,
    mode: str,
    corners: bool,
    align_mode: int,
    exact_scale: bool = True,
) -> Tensor:
    rank, layout = _rank(x), _layout(x, layout)
    size = size_list or out_size
    if scale_input is not None:
        scales = array_of(scale_input).tolist() if isinstance(scale_input, Tensor) else scale_input
    factors = list(scales[-rank:]) if size is None and scales and scales[0] > 0 else None
    if size is None and factors is None:
        size = [depth, height, width][-rank:]
    rounds = corners and mode == "nearest"
    recompute = bool(factors) and not exact_scale
    result = interpolate.interpolate(
        x, size, factors, mode, corners and not rounds, align_mode, layout, recompute
    )
    if not rounds:
        return result
    for axis in range(2 - _is_last(layout), x.ndim - _is_last(layout)):
        old, gaps = x._shape[axis], dim_max(result._shape[axis] - 1, 1)
        nearest = (ops.arange(result._shape[axis]) * (2 * (old - 1)) + gaps) // (2 * gaps)
        x = ops.gather(x, nearest, axis)
    return x


def early_resize(x: Tensor, out_size: Any, size_list: Any, scale_input: Any, *rest: Any) -> Tensor:
    """The first version of the op took its step from the sizes, never from the scale."""
    return resize(x, out_size, size_list, scale_input, *rest, exact_scale=False)  # type: ignore[misc]


def pad(x: Tensor, amounts: Ints, value: Any) -> Tensor:
    return padding.pad(x, amounts, "constant", value)


def pad3d(x: Tensor, amounts: Ints, mode: str, value: float, layout: str) -> Tensor:
    return padding.pad(x, amounts, mode, value, _layout(x, layout))


def pad2d(x: Tensor, amounts: Ints, mode: str, value: float, layout: str) -> Tensor:
    top, bottom, left, right = as_ints(amounts)
    return pad3d(x, [left, right, top, bottom], mode.replace("edge", "replicate"), value, layout)


def rnn(
    x: Tensor,
    states: list[Tensor],
    weights: list[Tensor],
    lengths: Tensor | None,
    dropout_state: Any,
    dropout_rate: float,
    both_ways: bool,
    layers: int,
    mode: str,
    is_test: bool,
) -> Any:
    """All the cells' matrices come before all their biases."""
    from oarlock.ops.nn.rnn import CELLS, Weights, rnn_sequence

    check_choice("mode", mode, CELLS)
    ways = 1 + both_ways
    if len(weights) != 4 * layers * ways:
        raise ValueError(f"{layers} layers need {4 * layers * ways} weights, got {len(weights)}.")
    finals = []
    for layer in range(layers):
        if layer and not is_test:
            x = dropping.dropout(x, dropout_rate)
        outputs = []
        for cell in range(layer * ways, (layer + 1) * ways):
            own = Weights(*weights[2 * cell :][:2], *weights[2 * (layers * ways + cell) :][:2])
            first = [state[cell] for state in states]
            output, final = rnn_sequence(mode, x, first, own, lengths, cell % ways == 1)
            outputs.append(output)
            finals.append(final)
        x = ops.concat(outputs, 2) if both_ways else outputs[0]
    return x, None, [ops.stack(list(parts)) for parts in zip(*finals)]


def cross_entropy_with_softmax(
    logits: Tensor, label: Tensor, soft: bool, use_softmax: bool, ignored: int, axis: int
) -> tuple[Tensor, Tensor]:
    from oarlock.ops.nn.cross_entropy import cross_entropy, softmax_with_cross_entropy

    if use_softmax:
        return softmax_with_cross_entropy(logits, label, soft, ignored, True, True, axis)[::-1]
    loss = cross_entropy(logits, label, None, ignored, "none", soft, axis, use_softmax=False)
    return logits, with_shape(
        loss, reduced_shape(logits._shape, (as_axis(axis, logits.ndim),), True)
    )
