"""The op types of normalisation."""

from __future__ import annotations

import os
from typing import Any

from oarlock import ops
from oarlock.ops.define import Float64, Int64s, Native, Tensor, as_axis, native
from oarlock.ops.nn.normalization import (
    all_but,
    batch_norm_with_moments,
    group_norm_with_moments,
    normalize_over,
    rms_norm,
)
from oarlock.ops.nn.windows import layout_of, names_channels_last
from oarlock.ops.shape.reshape import with_shape


def _batch_norm(name: str, across_ranks: bool) -> Native[..., Any]:
    def body(
        x: Tensor,
        mean: Tensor,
        variance: Tensor,
        scale: Tensor | None,
        bias: Tensor | None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        data_format: str = "NCHW",
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor | None]:
        """It saves the batch's mean and inverse deviation, or zeros if it does not use them."""
        by_batch = not use_global_stats and (trainable_statistics or not is_test)
        if by_batch and across_ranks and int(os.environ.get("PADDLE_TRAINERS_NUM", 1)) > 1:
            raise NotImplementedError("this op sees only its own rank. Use nn.SyncBatchNorm.")
        if by_batch and is_test:  # it uses the batch's statistics, but a served model keeps none
            mean, variance = ops.clone(mean), ops.clone(variance)
        y, *moments = batch_norm_with_moments(
            x, mean, variance, scale, bias, by_batch, momentum, epsilon, layout_of(x, data_format)
        )
        if not moments:
            return y, mean, variance, ops.zeros_like(mean), ops.zeros_like(variance), None
        centre, spread = map(ops.ravel, moments)
        return y, mean, variance, centre, ops.rsqrt(spread + epsilon), None

    return native(
        name,
        slots={"data_format": "data_layout"},
        tensors={"momentum": "MomentumTensor"},
        results=("Y", "MeanOut", "VarianceOut", "SavedMean", "SavedVariance", "ReserveSpace"),
        inplace={"mean": "MeanOut", "variance": "VarianceOut"},
        saved=not across_ranks,
    )(body)


batch_norm_native = _batch_norm("batch_norm", across_ranks=False)
sync_batch_norm_native = _batch_norm("sync_batch_norm", across_ranks=True)


def normalize_from(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float, axis: int, center: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalise the axes from `axis` on. The mean and the variance have the axes before it."""
    axes, first = tuple(range(x.ndim)), as_axis(axis, x.ndim)
    y, mean, variance = normalize_over(x, scale, bias, axes[first:], axes[:first], epsilon, center)
    return y, with_shape(mean, x._shape[:first]), with_shape(variance, x._shape[:first])


@native(results=("Y", "Mean", "Variance"), returned=1, amp="wide")
def layer_norm_native(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    epsilon: float = 1e-05,
    begin_norm_axis: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    return normalize_from(x, scale, bias, epsilon, begin_norm_axis, center=True)


@native(slots={"x": "x", "scale": "scale"}, results=("y", "invvar"), saved=False)
def rms_norm_native(
    x: Tensor, scale: Tensor | None, normalized_shape: Int64s = [], epsilon: Float64 = 1e-05
) -> tuple[Tensor, Tensor]:
    return rms_norm(x, normalized_shape or x._shape[-1:], scale, epsilon)


@native(
    slots={"data_format": "data_layout"}, results=("Y", "Mean", "Variance"), returned=1, amp="wide"
)
def group_norm_native(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    epsilon: Float64 = 1e-05,
    groups: int = -1,
    data_format: str = "NCHW",
) -> tuple[Tensor, Tensor, Tensor]:
    layout, each = layout_of(x, data_format), (x._shape[0], groups)
    y, mean, variance = group_norm_with_moments(x, groups, epsilon, scale, bias, layout)
    return y, with_shape(mean, each), with_shape(variance, each)


@native(results=("Y", "SavedMean", "SavedVariance"), returned=1)
def instance_norm_native(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float = 1e-05
) -> tuple[Tensor, Tensor, Tensor]:
    """It saves each mean and inverse deviation."""
    if x.ndim < 2:
        raise ValueError(f"expected at least 2 axes, got shape {list(x._shape)}.")
    axes, shared = all_but(x.ndim, 0, 1), all_but(x.ndim, 1)
    y, mean, variance = normalize_over(x, scale, bias, axes, shared, epsilon)
    return y, ops.ravel(mean), ops.rsqrt(ops.ravel(variance) + epsilon)


@native(inplace=True)
def affine_channel_native(
    x: Tensor, scale: Tensor, bias: Tensor, data_layout: str = "NCHW"
) -> Tensor:
    shape = [-1] + [1] * (0 if names_channels_last(data_layout) else x.ndim - 2)
    return x * ops.reshape(scale, shape) + ops.reshape(bias, shape)
