"""Dropping random elements or channels in training."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.dispatch import not_a_tensor
from oarlock.ops.define import (
    ArgumentTypeError,
    FloatScalar,
    Rule,
    Tensor,
    as_axes,
    check_choice,
    elementwise,
    native,
    public,
)
from oarlock.ops.define.eval_mode import in_eval_mode
from oarlock.ops.define.writes import apply_in_place
from oarlock.ops.nn.windows import is_channels_last
from oarlock.ops.random.generator import rand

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
    if not isinstance(p, int | float | Tensor):
        raise ArgumentTypeError(f"p must be a number, got {p!r}.")
    if not isinstance(p, Tensor) and not 0 <= p <= 1:
        raise ValueError(f"p must be from 0 to 1, got {p}.")


def _kept(x: Tensor, p: Any, axes: Any) -> Tensor:
    """One choice for each position along `axes`, shared over the others."""
    own = as_axes(axes, x.ndim)
    shape = [size if axis in own else 1 for axis, size in enumerate(x._shape)]
    return rand(shape, dtypes.float32) >= p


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
    """
    if isinstance(inplace, str):  # `mode` had this position before Paddle 3.3
        inplace, mode = False, inplace
    _check(x, p)
    check_choice("mode", mode, ("upscale_in_train", "downscale_in_infer"))
    upscale = mode == "upscale_in_train"
    if (upscale and not training) or (not isinstance(p, Tensor) and p == 0):
        return x
    if isinstance(p, Tensor):
        p = ops.cast(ops.reshape(p, []), dtypes.widened(x.dtype))

    def dropped(x: Tensor) -> Tensor:
        if not training:
            return x * (1 - p)
        result = dropout_op(_kept(x, p, axis), x, 1 / (1 - p + (p == 1)) if upscale else 1.0)
        return in_eval_mode(result, lambda x: x if upscale else x * (1 - p), x)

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
    """Zero whole channels of images."""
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
    if not training or p == 0:
        return x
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


@native(
    slots={"seed_tensor": "Seed", "p": "dropout_prob", "mode": "dropout_implementation"},
    spare=1,
    inplace=True,
    hints="rng_name",
)
def dropout_native(
    x: Tensor,
    seed_tensor: Tensor | None,
    p: FloatScalar = 0.5,
    is_test: bool = False,
    mode: str = "downgrade_in_infer",
    seed: int = 0,
    fix_seed: bool = False,
) -> Tensor:
    if mode == "upscale_in_train":
        return x if is_test else dropout(x, p)
    return dropout(x, p, training=not is_test, mode="downscale_in_infer")
