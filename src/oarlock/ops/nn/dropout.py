"""Dropping random elements or channels in training."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dispatch import not_a_tensor
from oarlock.ops.define import (
    ArgumentTypeError,
    FloatScalar,
    Int32s,
    Rule,
    Tensor,
    as_axes,
    check_choice,
    elementwise,
    native,
    public,
)
from oarlock.ops.define.eval_mode import in_eval_mode
from oarlock.ops.define.lazy_copies import lazy_copy
from oarlock.ops.define.writes import apply_in_place
from oarlock.ops.nn.windows import is_channels_last
from oarlock.ops.random.generator import first_key, generator, uniform_op

MASKED = Rule("f", conditions=1)
SELU_FLOOR = -1.0507009873554805 * 1.6732632423543772


@elementwise(MASKED)
def dropout_op(kept: Tensor, x: Tensor, scale: Tensor) -> Tensor:
    return ops.where(kept, x * scale, 0)


@elementwise(MASKED)
def alpha_dropout_op(kept: Tensor, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return ops.where(kept, x, SELU_FLOOR) * scale + shift


def _check(x: Tensor, p: Any) -> None:
    if not isinstance(x, Tensor):
        raise not_a_tensor(x)
    if not isinstance(p, int | float | np.integer | np.floating | Tensor):
        raise ArgumentTypeError(f"p must be a number, got {p!r}.")
    if not isinstance(p, Tensor) and not 0 <= p <= 1:
        raise ValueError(f"p must be from 0 to 1, got {p}.")


def key_for(seed: Tensor | int | None) -> Tensor:
    """The key of an op with a seed of its own, or for None the next of the common stream."""
    if isinstance(seed, Tensor):
        return ops.cast(ops.sum(seed), dtypes.int64)
    return generator.next_key() if seed is None else ops.full([], int(first_key(seed)), "int64")


def _kept(x: Tensor, p: Any, axes: Any, seed: Tensor | int | None = None) -> Tensor:
    """One choice for each position along `axes`, shared over the others."""
    own = as_axes(axes, x.ndim)
    shape = tuple([size if axis in own else 1 for axis, size in enumerate(x._shape)])
    return uniform_op(key_for(seed), shape=shape, dtype=dtypes.float32) >= p


def _rate(x: Tensor, p: Any) -> Any:
    if isinstance(p, Tensor):
        return ops.cast(ops.reshape(p, []), dtypes.widened(x.dtype))
    return float(p)


def _drop(x: Tensor, kept: Tensor, p: Any, upscale: bool) -> Tensor:
    result = dropout_op(kept, x, 1 / (1 - p + (p == 1)) if upscale else 1.0)
    return in_eval_mode(result, lambda x: x if upscale else x * (1 - p), x)


@public()
def dropout(
    x: Tensor,
    p: float | Tensor = 0.5,
    axis: int | Sequence[int] | None = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Zero each element with chance `p`, or each slice whose position is given by `axis`.

    The mean is kept by scaling up in training, or with "downscale_in_infer" down in inference.

    Args:
        p: The chance that each element or slice is dropped.
        axis: The axes that get their own draws. By default all do.
        training: False turns dropout off.
        mode: "upscale_in_train", or "downscale_in_infer" to scale in eval mode instead.

    >>> sorted(set(paddle.nn.functional.dropout(paddle.ones([100]), 0.5).tolist()))
    [0.0, 2.0]
    """
    if isinstance(inplace, str):  # `mode` had this position before Paddle 3.3
        inplace, mode = False, inplace
    _check(x, p)
    check_choice("mode", mode, ("upscale_in_train", "downscale_in_infer"))
    upscale = mode == "upscale_in_train"
    if not isinstance(p, Tensor) and p == 0:
        return x
    if upscale and not training:  # Paddle copies only where it calls its dropout op
        return x if inplace or axis is not None else lazy_copy(x)
    rate = _rate(x, p)

    def dropped(x: Tensor) -> Tensor:
        return _drop(x, _kept(x, rate, axis), rate, upscale) if training else x * (1 - rate)

    return apply_in_place(dropped, x) if inplace else dropped(x)


@public()
def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero whole channels of [batch, channels, length] or [channels, length]."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"expected 2 or 3 axes, got shape {list(input._shape)}.")
    return dropout(input, p, list(range(input.ndim - 1)), training, inplace)


@public()
def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Zero whole channels of images.

    The input is [N, C, H, W].

    Args:
        p: The chance that each channel is dropped.
        training: False turns dropout off.
        data_format: Where the channels are: second, as by default, or last, as in "NHWC".

    >>> y = paddle.nn.functional.dropout2d(paddle.ones([1, 100, 2, 2]), 0.5)
    >>> sorted(set(y.mean([2, 3])[0].tolist()))
    [0.0, 2.0]
    """
    return dropout(x, p, [0, -1 if is_channels_last(x, 2, data_format) else 1], training)


@public()
def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Zero whole channels of volumes."""
    return dropout(x, p, [0, -1 if is_channels_last(x, 3, data_format) else 1], training)


def _alpha_dropout(x: Tensor, p: float, training: bool, axes: Any) -> Tensor:
    _check(x, p)
    if not training:
        return x
    if p == 0:
        return lazy_copy(x)
    scale = 0.0 if p == 1 else ((1 - p) * (1 + p * SELU_FLOOR**2)) ** -0.5
    result = alpha_dropout_op(_kept(x, p, axes), x, scale, -scale * SELU_FLOOR * p)
    return in_eval_mode(result, lambda x: x, x)


@public()
def alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Dropout for `selu` networks, which keeps a mean of 0 and a variance of 1."""
    return _alpha_dropout(x, p, training, None)


@public()
def feature_alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return _alpha_dropout(x, p, training, [0, 1])


# Paddle's op types.


def dropout_with_mask(
    x: Tensor, p: Any, is_test: bool, mode: str, seed: Tensor | int | None, axes: Any = None
) -> tuple[Tensor, Tensor | None]:
    """The mask holds 1 for what is kept. Inference has none."""
    check_choice("mode", mode, ("upscale_in_train", "downgrade_in_infer", "downscale_in_infer"))
    _check(x, p)
    upscale = mode == "upscale_in_train"
    if is_test:
        return lazy_copy(x) if upscale else x * (1 - _rate(x, p)), None
    kept = _kept(x, p := _rate(x, p), axes, seed)
    return _drop(x, kept, p, upscale), ops.cast(kept, dtypes.uint8)


def seed_of(seed_tensor: Tensor | None, seed: int, fix_seed: bool) -> Tensor | int | None:
    return seed_tensor if seed_tensor is not None else seed if fix_seed else None


SLOTS = {"seed_tensor": "Seed", "p": "dropout_prob", "mode": "dropout_implementation"}


@native(slots=SLOTS, results=("Out", "Mask"), returned=1, inplace=True, hints="rng_name")
def dropout_native(
    x: Tensor,
    seed_tensor: Tensor | None,
    p: FloatScalar = 0.5,
    is_test: bool = False,
    mode: str = "downgrade_in_infer",
    seed: int = 0,
    fix_seed: bool = False,
) -> tuple[Tensor, Tensor | None]:
    return dropout_with_mask(x, p, is_test, mode, seed_of(seed_tensor, seed, fix_seed))


@native(pir=False, slots=SLOTS, results=("Out", "Mask"), returned=1)
def dropout_nd_native(
    x: Tensor,
    seed_tensor: Tensor | None,
    p: float = 0.5,
    is_test: bool = False,
    mode: str = "downgrade_in_infer",
    axis: Int32s = [],
    seed: int = 0,
    fix_seed: bool = False,
) -> tuple[Tensor, Tensor | None]:
    own = seed_of(seed_tensor, seed, fix_seed)
    return dropout_with_mask(x, p, is_test, mode, own, axis or None)


@native(
    slots={"x": "x", "y": "y", "seed_tensor": "seed_tensor"},
    tensors={"p": "PTensor"},
    results=("out", "seed_offset"),
    saved=False,
)
def fused_dropout_add_native(
    x: Tensor,
    y: Tensor,
    seed_tensor: Tensor | None,
    p: float,
    is_test: bool,
    mode: str,
    seed: int = 0,
    fix_seed: bool = False,
) -> tuple[Tensor, Tensor | None]:
    return dropout_with_mask(x, p, is_test, mode, seed_of(seed_tensor, seed, fix_seed))[0] + y, None
