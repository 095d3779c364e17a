"""The checks of arguments that libraries call in their own ops, and feeding from lists."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from oarlock.core.dtypes import DTypeLike, as_dtype, bfloat16
from oarlock.core.places import PlaceLike
from oarlock.core.tensor import Tensor
from paddle.static.program import Program, default_main_program, in_dynamic_mode


def convert_dtype(dtype: DTypeLike) -> str:
    """Return the name of a dtype. As in Paddle, bfloat16's is ``"uint16"``.

    >>> from paddle.common_ops_import import convert_dtype
    >>> convert_dtype(paddle.float32)
    'float32'
    """
    return "uint16" if as_dtype(dtype) is bfloat16 else as_dtype(dtype).label


def convert_float_to_uint16(data: Any, data_format: str = "NCHW") -> np.ndarray:
    """Return the bits of floats as bfloat16, cut off and not rounded."""
    return (np.asarray(data, np.float32).view(np.uint32) >> 16).astype(np.uint16)


def convert_uint16_to_float(data: Any) -> np.ndarray:
    """Return the float32 values that have these bits as bfloat16."""
    return (np.asarray(data, np.uint32) << 16).view(np.float32)


def check_type(
    input: Any, input_name: str, expected_type: Any, op_name: str, extra_message: str = ""
) -> None:
    """Raise unless `input` is of that type. As in Paddle, these checks hold only in a graph."""
    if not in_dynamic_mode() and not isinstance(input, expected_type):
        raise TypeError(
            f"{op_name}: {input_name} must be {expected_type}, got {type(input)}. {extra_message}"
        )


def check_dtype(
    input_dtype: DTypeLike,
    input_name: str,
    expected_dtype: Iterable[str],
    op_name: str,
    extra_message: str = "",
) -> None:
    if not in_dynamic_mode() and (got := convert_dtype(input_dtype)) not in expected_dtype:
        raise TypeError(
            f"{op_name}: {input_name} must be one of {expected_dtype}, got {got}. {extra_message}"
        )


def check_variable_and_dtype(
    input: Any,
    input_name: str,
    expected_dtype: Iterable[str],
    op_name: str,
    extra_message: str = "",
) -> None:
    if not in_dynamic_mode():
        check_type(input, input_name, Tensor, op_name, extra_message)
        check_dtype(input.dtype, input_name, expected_dtype, op_name, extra_message)


def check_shape(
    shape: Any,
    op_name: str,
    expected_shape_type: Any = (list, tuple, Tensor),
    expected_element_type: Any = (int, Tensor),
    expected_tensor_dtype: Iterable[str] = ("int32", "int64"),
) -> None:
    """In a graph, raise unless `shape` is a tensor of integers or a list of sizes."""
    if in_dynamic_mode():
        return
    check_type(shape, "shape", expected_shape_type, op_name)
    for size in [shape] if isinstance(shape, Tensor) else shape:
        check_type(size, "a size", (expected_element_type, Tensor), op_name)
        if isinstance(size, Tensor):
            check_dtype(size.dtype, "shape", expected_tensor_dtype, op_name)


class DataFeeder:
    """Turns a list of samples into the `feed` of `Executor.run`."""

    def __init__(
        self, feed_list: Sequence[Tensor | str], place: PlaceLike, program: Program | None = None
    ) -> None:
        program = program or default_main_program()
        self._inputs = [program.var(x) if isinstance(x, str) else x for x in feed_list]
        self.feed_names, self.place = [x.name for x in self._inputs], place

    def feed(self, iterable: Iterable[Sequence[Any]]) -> dict[str, np.ndarray]:
        samples = list(iterable)
        if wrong := [len(sample) for sample in samples if len(sample) != len(self._inputs)]:
            raise AssertionError(f"feed: a sample has {wrong[0]} fields, for {self.feed_names}.")
        feed = {}
        for x, fields in zip(self._inputs, zip(*samples)):
            array, sizes = np.array(fields, x.dtype.numpy), x._shape[1:]
            is_known = all(isinstance(size, int) for size in sizes)
            feed[x.name] = array.reshape(len(samples), *x.shape[1:]) if is_known else array
        return feed
