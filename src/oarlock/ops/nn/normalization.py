"""Batch, layer, group, instance and RMS normalisation: one op over different axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.ir.sizes import Size, shapes_differ
from oarlock.ops.define import (
    REAL_FLOAT,
    Shape,
    Spec,
    Tensor,
    as_ints,
    check_choice,
    composite,
    elementwise,
    public,
    saves,
    surely,
    violated,
)
from oarlock.ops.define.checks import check_floats
from oarlock.ops.define.eval_mode import in_eval_mode
from oarlock.ops.define.fused_sum import fused_sum_op
from oarlock.ops.define.lazy_copies import without_gradient
from oarlock.ops.define.writes import update
from oarlock.ops.math.reductions import Axes, mean_op, reduced_shape
from oarlock.ops.math.statistics import squared_gap_op
from oarlock.ops.shape.reshape import with_shape

CHANNELS_FIRST, CHANNELS_LAST = ("NC", "NCL", "NCHW", "NCDHW"), ("NLC", "NHWC", "NDHWC")


@elementwise(REAL_FLOAT)
def standardize_op(x: Tensor, mean: Tensor, scale: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return (x - mean) * scale * weight + bias


@elementwise(REAL_FLOAT)
def moments_op(grad: Tensor, x: Tensor, mean: Tensor, scale: Tensor, weight: Tensor) -> Any:
    return grad * weight, grad * weight * ((x - mean) * scale)


@elementwise(REAL_FLOAT)
def project_op(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Tensor,
    level: Tensor,
    slope: Tensor,
) -> Tensor:
    return (grad * weight - level - (x - mean) * scale * slope) * scale


@composite(statistics=2)
def normalize_op(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    axes: Axes,
    shared: Axes,
    epsilon: float,
    center: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The result, mean and variance over `axes`. Weight and bias broadcast over `shared`."""
    if center:
        mean = mean_op(x, axes=axes, keepdim=True)
    else:
        mean = ops.zeros(reduced_shape(x._shape, axes, keepdim=True), x.dtype)
    (squares,) = fused_sum_op(x, mean, of=squared_gap_op, axes=axes)
    variance = squares / math.prod([x._shape[axis] for axis in axes])
    return standardize_op(x, mean, ops.rsqrt(variance + epsilon), weight, bias), mean, variance


def _gradients(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor,
    to_mean: Tensor | None = None,
    to_variance: Tensor | None = None,
    *,
    axes: Axes,
    shared: Axes,
    epsilon: float,
    center: bool,
) -> tuple[Callable[[], Tensor], Tensor, Tensor]:
    """Of the input, which is computed on request, and of the weight and the bias."""
    count, scale = math.prod([x._shape[axis] for axis in axes]), ops.rsqrt(variance + epsilon)
    to_bias, to_weight = fused_sum_op(
        grad, x, mean, scale, ops.ones([], x.dtype), of=moments_op, axes=shared
    )

    def to_x() -> Tensor:
        if shared == axes:
            level, slope = to_bias * weight, to_weight * weight
        else:
            level, slope = fused_sum_op(grad, x, mean, scale, weight, of=moments_op, axes=axes)
        if to_mean is not None:
            level = level - to_mean / scale
        if to_variance is not None:
            slope = slope - 2 * to_variance / (scale * scale)
        level = level / count if center else 0.0
        return project_op(grad, x, mean, scale, weight, level, slope / count)

    return to_x, to_weight, to_bias


@composite()
def normalize_grad_op(*operands: Tensor, **attrs: Any) -> tuple[Tensor, ...]:
    """`_gradients` at once, where each sample has statistics of its own."""
    to_x, *to_affine = _gradients(*operands, **attrs)
    return to_x(), *to_affine


@composite(inline=True)
def batch_norm_grad_op(*operands: Tensor, **attrs: Any) -> tuple[Tensor, ...]:
    """The same, where the samples share their statistics."""
    return normalize_grad_op.body(*operands, **attrs)


@normalize_op.gradient
@saves("out", "x", "weight")
def _(grads: Any, out: Any, x: Tensor, weight: Tensor, bias: Spec, **attrs: Any) -> Any:
    (grad, *to_statistics), (_, mean, variance) = grads, out
    wide = [ops.cast(each, mean.dtype) for each in (x, weight)]
    grad = ops.zeros_like(wide[0]) if grad is None else ops.cast(grad, mean.dtype)
    operands = grad, wide[0], mean, variance, wide[1]
    op = batch_norm_grad_op if 0 in attrs["axes"] else normalize_grad_op
    is_whole = op is normalize_grad_op or x._place.device.has_kernel(op)
    if not is_whole or any(part is not None for part in to_statistics):
        to_x, to_weight, to_bias = _gradients(*operands, *to_statistics, **attrs)
    else:
        found, to_weight, to_bias = op(*operands, **attrs)
        to_x = lambda: found  # noqa: E731
    return (
        lambda: ops.cast(to_x(), x.dtype),
        lambda: ops.cast(to_weight, weight.dtype),
        lambda: ops.cast(to_bias, bias.dtype),
    )


normalize_op.keeps_results = (False, True, True)


def _checked(given: Tensor | None, default: int, shape: Shape, x: Tensor, what: str) -> Tensor:
    """A weight, bias or statistic with as many elements as `shape`, in a dtype that suits `x`."""
    check_floats(x)
    if given is None:
        return ops.full([math.prod(shape)], default, x.dtype)
    if violated(math.prod(given._shape) != math.prod(shape)):
        raise ValueError(
            f"{what} must have {math.prod(shape)} elements for an input of shape "
            f"{list(x._shape)}, got shape {list(given._shape)}."
        )
    fits = dtypes.widened(given.dtype) is dtypes.widened(x.dtype)
    return given if fits else ops.cast(given, dtypes.widened(x.dtype))


def normalize_over(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    axes: Axes,
    shared: Axes,
    epsilon: float,
    center: bool = True,
) -> Any:
    shape = reduced_shape(x._shape, shared, keepdim=True)
    check_floats(x)
    affine = [
        ops.full(shape, default, x.dtype)
        if given is None
        else with_shape(_checked(given, default, shape, x, what), shape)
        for given, default, what in ((weight, 1, "weight"), (bias, 0, "bias"))
    ]
    return normalize_op(x, *affine, axes=axes, shared=shared, epsilon=float(epsilon), center=center)


def channel_axis(x: Tensor, data_format: str, least_rank: int = 2) -> int:
    check_choice("data_format", data_format, CHANNELS_FIRST + CHANNELS_LAST)
    if x.ndim < least_rank:
        raise ValueError(f"expected at least {least_rank} axes, got shape {list(x._shape)}.")
    return 1 if data_format in CHANNELS_FIRST else x.ndim - 1


def all_but(rank: int, *kept: int) -> Axes:
    return tuple(axis for axis in range(rank) if axis not in kept)


@elementwise(REAL_FLOAT)
def moving_average_op(old: Tensor, new: Tensor, momentum: Tensor) -> Tensor:
    return old * momentum + new * (1 - momentum)


@elementwise(REAL_FLOAT)
def norm_scale_op(variance: Tensor, weight: Tensor, epsilon: Tensor) -> Tensor:
    return weight * ops.rsqrt(variance + epsilon)


@elementwise(REAL_FLOAT)
def rescale_op(x: Tensor, mean: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return (x - mean) * scale + bias


@composite()
def frozen_norm_op(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    axis: int,
    epsilon: float,
) -> Tensor:
    """Batch normalisation by given statistics."""
    shape = reduced_shape(x._shape, all_but(x.ndim, axis), keepdim=True)
    mean, variance, weight, bias = (with_shape(v, shape) for v in (mean, variance, weight, bias))
    return rescale_op(x, mean, norm_scale_op(variance, weight, epsilon), bias)


def normalize_by(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
    data_format: str,
) -> Tensor:
    """Normalise each channel by given statistics, through which gradients flow too."""
    axis = channel_axis(x, data_format)
    shape = reduced_shape(x._shape, all_but(x.ndim, axis), keepdim=True)
    affine = _checked(weight, 1, shape, x, "weight"), _checked(bias, 0, shape, x, "bias")
    given = [_checked(each, 0, shape, x, "a statistic") for each in (mean, variance)]
    return frozen_norm_op(x, *given, *affine, axis=axis, epsilon=float(epsilon))


def batch_norm_with_moments(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    by_batch: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
) -> list[Tensor]:
    """The result, and if it is `by_batch`, the batch's mean and variance."""
    axes = all_but(x.ndim, channel_axis(x, data_format))
    shape = reduced_shape(x._shape, axes, keepdim=True)
    for what, running in (("running_mean", running_mean), ("running_var", running_var)):
        if shapes_differ(running._shape, [math.prod(shape)]):
            raise ValueError(
                f"{what} must have shape [{math.prod(shape)}] for an input of shape "
                f"{list(x._shape)} in {data_format}, got {list(running._shape)}."
            )

    def frozen(x: Tensor, mean: Tensor, variance: Tensor, weight: Any, bias: Any) -> Tensor:
        mean, variance = without_gradient(mean), without_gradient(variance)
        return normalize_by(x, mean, variance, weight, bias, epsilon, data_format)

    if not by_batch:
        return [frozen(x, running_mean, running_var, weight, bias)]
    result, *statistics = normalize_over(x, weight, bias, axes, axes, epsilon)
    in_eval_mode(result, frozen, x, running_mean, running_var, weight, bias)
    sizes, keep = [x._shape[axis] for axis in axes], momentum
    count = math.prod(sizes)
    if not any(surely(size != 1) for size in sizes):  # a graph learns the count when it runs
        lone = ops.full([], count, dtypes.int64) == 1
        keep = ops.where(lone, 1, ops.full([], momentum, statistics[0].dtype))
        result = in_eval_mode(ops.where(lone, x, result), lambda y: y, result)
    if not surely(count == 0):
        with ops.no_grad():
            for running, new in zip((running_mean, running_var), statistics):
                update(moving_average_op, [running], with_shape(new, running._shape), keep)
    return [result, *statistics]


@public()
def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel by the batch's statistics in training, otherwise by the running ones.

    Training moves those toward the batch's mean and biased variance, keeping `momentum` of the old.
    As in Paddle, a batch with one value for each channel passes unchanged, and moves nothing.
    """
    by_batch = training if use_global_stats is None else not use_global_stats
    given = x, running_mean, running_var, weight, bias
    return batch_norm_with_moments(*given, by_batch, momentum, epsilon, data_format)[0]


def _trailing(x: Tensor, normalized_shape: Size | Sequence[Size]) -> tuple[Axes, Axes]:
    sizes = as_ints(normalized_shape, "normalized_shape")
    first = x.ndim - len(sizes)
    if first < 0 or shapes_differ(x._shape[first:], sizes):
        raise ValueError(
            f"shape {list(x._shape)} does not end in the normalized_shape {list(sizes)}."
        )
    return tuple(range(first, x.ndim)), tuple(range(first))


@public(aliases={"eps": "epsilon"})
def layer_norm(
    x: Tensor,
    normalized_shape: Size | Sequence[Size],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """Give the trailing axes of `normalized_shape` mean 0 and variance 1, then scale and shift.

    The result has the shape of `x`. The weight and bias have one element for each of
    `normalized_shape`.

    Args:
        normalized_shape: The sizes of the last axes, over which it normalises.
        epsilon: Added to the variance.

    >>> x = paddle.to_tensor([[1.0, 2.0, 3.0]])
    >>> print(paddle.nn.functional.layer_norm(x, 3).numpy().round(2))
    [[-1.22  0.    1.22]]
    """
    return normalize_over(x, weight, bias, *_trailing(x, normalized_shape), epsilon)[0]


@composite(statistics=1)
def rms_norm_op(x: Tensor, weight: Tensor, *, rank: int, epsilon: float) -> tuple[Tensor, Tensor]:
    """Over that many trailing axes. Also the reciprocal of each root mean square."""
    shared, axes = tuple(range(x.ndim - rank)), tuple(range(x.ndim - rank, x.ndim))
    result, _, mean_square = normalize_over(x, weight, None, axes, shared, epsilon, center=False)
    return result, with_shape(ops.rsqrt(mean_square + epsilon), x._shape[: len(shared)])


def group_norm_with_moments(
    x: Tensor,
    num_groups: int,
    epsilon: float,
    weight: Tensor | None,
    bias: Tensor | None,
    data_format: str,
) -> list[Tensor]:
    axis, shape = channel_axis(x, data_format), x._shape
    if num_groups < 1 or violated(shape[axis] % num_groups != 0):
        raise ValueError(f"cannot split {shape[axis]} channels into {num_groups} equal groups.")
    split = with_shape(
        x, (*shape[:axis], num_groups, shape[axis] // num_groups, *shape[axis + 1 :])
    )
    axes, shared = all_but(split.ndim, 0, axis), all_but(split.ndim, axis, axis + 1)
    result, *moments = normalize_over(split, weight, bias, axes, shared, epsilon)
    return [with_shape(result, shape), *moments]


def _torch_order(name: str, args: Any, kwargs: Any) -> Any:
    """PyTorch's `group_norm` has the weight and bias before epsilon."""
    if len(args) > 2 and isinstance(args[2], Tensor | None):
        return None, args[:2], dict(zip(("weight", "bias", "epsilon"), args[2:])) | kwargs
    return None


@public(aliases={"eps": "epsilon"}, route=_torch_order)
def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each sample's groups of channels, then scale and shift each channel."""
    return group_norm_with_moments(x, num_groups, epsilon, weight, bias, data_format)[0]


@public()
def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Normalise each channel of each sample. As in Paddle, running statistics play no part."""
    if not use_input_stats:
        raise NotImplementedError("use_input_stats=False is not supported. Use batch_norm.")
    axis = channel_axis(x, (data_format or "NCHW").upper())
    return normalize_over(x, weight, bias, all_but(x.ndim, 0, axis), all_but(x.ndim, axis), eps)[0]


@public()
def rms_norm(
    input: Tensor,
    normalized_shape: Size | Sequence[Size],
    weight: Tensor | None = None,
    eps: float = 1e-05,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Divide by the root mean square of the trailing axes, then scale by `weight`.

    Returns that, and the reciprocal of each root mean square.
    """
    rank = len(_trailing(input, normalized_shape)[0])
    weight = _checked(weight, 1, input._shape[input.ndim - rank :], input, "weight")
    return rms_norm_op(input, weight, rank=rank, epsilon=float(eps))
