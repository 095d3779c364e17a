"""Finite differences, and the tolerances with which results are compared."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.core.tensor import Array
from op_test.helpers import convert_uint16_to_float

# Op types whose float64 gradients keep the test's own step and limit.
LOOSE_IN_FLOAT64 = frozenset(
    """affine_grid bilinear_interp_v2 cholesky cholesky_solve clip conv2d conv2d_transpose conv3d
    conv3d_transpose cumprod depthwise_conv2d depthwise_conv2d_transpose eig eigh eigvalsh
    elementwise_pow grid_sampler group_norm instance_norm inverse kldiv_loss layer_norm lu lu_unpack
    matrix_power norm pool3d qr reduce_prod rnn selu softmax_with_cross_entropy solve svd
    triangular_solve unpool yolov3_loss""".split()
)


def is_narrow(array: Array) -> bool:
    return array.dtype in (np.float16, np.uint16)


def widened(value: Any) -> Array:
    """16-bit floats as float32. uint16 holds the bits of bfloat16."""
    array = np.asarray(value)
    if array.dtype == np.uint16:
        return convert_uint16_to_float(array)
    return array.astype(np.float32) if is_narrow(array) else array


def central_differences(loss: Callable[[Array], float], x: Array, step: float) -> Array:
    """The gradient of `loss` at `x`. A complex one holds the slopes along both parts."""
    is_complex = x.dtype.kind == "c"
    moved, grad = x.copy(), np.zeros(x.shape, np.complex128 if is_complex else np.float64)
    for index in np.ndindex(x.shape):
        for unit in (1, 1j) if is_complex else (1,):
            high, low = (x.dtype.type(x[index] + sign * step * unit) for sign in (1, -1))
            moved[index] = high
            rise = loss(moved)
            moved[index] = low
            grad[index] += unit * (rise - loss(moved)) / abs(high - low)  # the step after rounding
        moved[index] = x[index]
    return grad


def assert_same_shape(got: Array, want: Array, what: str) -> None:
    if got.shape != want.shape:
        raise AssertionError(f"{what} has shape {list(got.shape)}, expected {list(want.shape)}.")


def assert_output_close(
    got: Array, want: Array, what: str, *, atol: float, rtol: float, equal_nan: bool
) -> None:
    assert_same_shape(got, want, what)
    if is_narrow(got):
        least = 1e-3 if got.dtype == np.float16 else 1e-2
        atol, rtol = max(atol, least), max(rtol, least)
    elif got.dtype.kind in "biu":
        atol = rtol = 0
    np.testing.assert_allclose(
        widened(got), widened(want), rtol, atol, equal_nan, err_msg=f"{what} has wrong values."
    )


def assert_gradient_close(
    got: Array, want: Array, what: str, *, limit: float, atol: float, strict: bool
) -> None:
    """`strict` is the rule for float64, under which small gradients count too."""
    want = widened(want)
    assert_same_shape(got, want, what)
    if got.dtype == np.uint16:
        limit, atol = max(limit, 0.01), max(atol, 0.01)
        np.testing.assert_allclose(widened(got), want, limit, atol, False, f"{what} is wrong.")
        return
    scale = np.abs(want).astype(np.float64)
    if strict:
        cases = [scale < 1e-10, scale <= 1e-8, scale <= 1e-6]
        scale = np.select(cases, [1e-3, scale * 1e4, scale * 100], scale)
    else:
        scale = np.where(scale < 1e-3, 1, scale)
    with np.errstate(invalid="ignore"):
        errors = np.where(got == want, 0, np.abs(widened(got) - want) / scale)
    if not np.all(errors <= limit):  # so that NaN fails
        worst = np.unravel_index(np.argmax(errors), errors.shape)
        raise AssertionError(
            f"{what} is {got[worst]} at {[*map(int, worst)]}, expected {want[worst]}: "
            f"a relative error of {errors[worst]:.3g}, above the limit of {limit:g}."
        )
