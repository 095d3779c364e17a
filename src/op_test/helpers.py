"""Small functions that operator tests share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from oarlock.core.dtypes import DTypeLike, as_dtype
from oarlock.core.places import CPU, CUDAPlace, Place
from oarlock.core.tensor import Array
from op_test.utils import static_guard
from paddle import static
from paddle.device import device_count


def convert_float_to_uint16(float_list: Any, data_format: str = "NCHW") -> Array:
    """The bits of bfloat16, by truncation. The layout makes no difference."""
    return np.asarray(np.asarray(float_list, np.float32).view(np.uint32) >> 16, np.uint16)


def convert_uint16_to_float(in_list: Any) -> Array:
    """The float32 values of bfloat16 bits."""
    return np.asarray(np.asarray(in_list).astype(np.uint32) << 16).view(np.float32)


def randomize_probability(batch_size: int, class_num: int, dtype: Any = "float32") -> Array:
    """Random rows that sum to 1, with no entry near 0."""
    weights = np.random.uniform(0.1, 1.0, (batch_size, class_num)).astype(dtype)
    return weights / weights.sum(axis=1, keepdims=True)


def get_device_place() -> Place:
    return get_places()[-1]


def get_places() -> list[Place]:
    return [CPU, CUDAPlace(0)] if device_count() else [CPU]


def get_devices() -> list[str]:
    return [place.kind for place in get_places()]


def is_custom_device() -> bool:
    return False


def check_out_dtype(
    api_fn: Callable[..., paddle.Tensor],
    in_specs: Sequence[Sequence[Any]],
    expect_dtypes: Sequence[DTypeLike],
    target_index: int = 0,
    **configs: Any,
) -> None:
    """Check that the result has the dtype of one input. A spec is (shape,) or (shape, dtype)."""
    for expected in map(as_dtype, expect_dtypes):
        with static_guard(), static.program_guard(static.Program()):
            inputs = []
            for position, (shape, *dtype) in enumerate(in_specs):
                implied = expected if position == target_index else "float32"
                inputs.append(static.data(f"x{position}", shape, dtype[0] if dtype else implied))
            found = api_fn(*inputs, **configs).dtype
        if found is not expected:
            raise ValueError(f"{api_fn.__name__}: expected a result of {expected}, got {found}.")


def _set_use_system_allocator(value: bool | None = None) -> bool:
    """A hint: there is one allocator. Returns the setting from before."""
    return False
