"""Finding the op that makes a NaN or an infinity, and counting ops by dtype."""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock.core.tensor import Array, Tensor, array_of, wrap
from oarlock.ops.define.observers import observe
from oarlock.ops.define.views import copy_op
from oarlock.ops.math.numerics import inspect_numbers
from oarlock.ops.tensor.hooks import register_hook
from paddle.amp._comparing import compare_accuracy

__all__ = [
    "DebugMode",
    "TensorCheckerConfig",
    "check_layer_numerics",
    "check_numerics",
    "collect_operator_stats",
    "compare_accuracy",
    "disable_operator_stats_collection",
    "disable_tensor_checker",
    "enable_operator_stats_collection",
    "enable_tensor_checker",
]


class DebugMode(enum.Enum):
    """Raise at a NaN or an infinity; report it; also report what overflows float16; report all."""

    CHECK_NAN_INF_AND_ABORT = 0
    CHECK_NAN_INF = 1
    CHECK_ALL_FOR_OVERFLOW = 2
    CHECK_ALL = 3


def _inspect(
    x: Tensor, op: str, name: str, mode: DebugMode, folder: str | None = None
) -> tuple[Array, Array]:
    return inspect_numbers(array_of(x), op, name, mode.value, folder)


def check_numerics(
    tensor: Tensor,
    op_type: str,
    var_name: str,
    debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
) -> tuple[Tensor, Tensor]:
    """Check a tensor. Returns its counts of NaN, infinity and 0, and its max, min and mean."""
    counts, values = _inspect(tensor, op_type, var_name, debug_mode)
    return wrap(counts), wrap(values)


def check_layer_numerics(func: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a layer's `forward`, to raise at a NaN or an infinity in what enters or leaves it.

    The first input is made to need a gradient, which is checked too.
    """

    def check(layer: Any, role: str, values: Any) -> None:
        for at, x in enumerate(values if isinstance(values, list | tuple) else [values]):
            if isinstance(x, Tensor):
                check_numerics(x, type(layer).__name__, f"{role} {at}")

    @functools.wraps(func)
    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        check(self, "input", [*args, *kwargs.values()])
        if args and isinstance(x := args[0], Tensor) and x.dtype.is_inexact:
            x.stop_gradient = False
            args = (copy_op(x), *args[1:])  # so that the hook lasts for this call only
            if not args[0].stop_gradient:
                register_hook(args[0], lambda grad: check(self, "gradient of input", grad))
        check(self, "output", result := func(self, *args, **kwargs))
        return result

    return forward


class TensorCheckerConfig:
    """Which ops to check, and in which steps: each `enable_tensor_checker` begins a step."""

    current_step_id = 0

    def __init__(
        self,
        enable: bool,
        debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
        output_dir: str | None = None,
        checked_op_list: Sequence[str] | None = None,
        skipped_op_list: Sequence[str] | None = None,
        debug_step: Sequence[int] | None = None,
        stack_height_limit: int = 1,
    ) -> None:
        if debug_step is not None and not (len(debug_step) == 2 and debug_step[0] < debug_step[1]):
            raise ValueError(f"debug_step must be a start and a later end, got {debug_step}.")
        self.enable, self.debug_mode, self.output_dir = enable, debug_mode, output_dir
        self.checked_op_list, self.skipped_op_list = checked_op_list, skipped_op_list
        self.debug_step, self.stack_height_limit = debug_step, stack_height_limit

    def update_and_check_step_id(self) -> bool:
        """Count a step, and say whether it is to be checked."""
        if not self.enable or self.debug_step is None:
            return self.enable
        TensorCheckerConfig.current_step_id += 1
        return self.debug_step[0] <= TensorCheckerConfig.current_step_id < self.debug_step[1]

    def _check(self, op: str, results: tuple[Tensor, ...]) -> None:
        if op in (self.checked_op_list or [op]) and op not in (self.skipped_op_list or ()):
            for at, x in enumerate(results):
                if x.dtype.is_inexact:
                    _inspect(x, op, f"result {at}", self.debug_mode, self.output_dir)

    def start_check_nan_inf(self) -> None:
        observe("numerics", self._check if self.enable else None)

    def stop_check_nan_inf(self) -> None:
        disable_tensor_checker()


def enable_tensor_checker(checker_config: TensorCheckerConfig) -> None:
    """Check the results of each op from now on, forward and backward."""
    if checker_config.update_and_check_step_id():
        checker_config.start_check_nan_inf()
    else:
        disable_tensor_checker()


def disable_tensor_checker() -> None:
    """Stop checking results."""
    observe("numerics", None)


_calls: dict[str, list[int]] = collections.defaultdict(lambda: [0] * 4)


def _count(op: str, results: tuple[Tensor, ...]) -> None:
    for x in results[:1]:
        _calls[op][{"float16": 0, "bfloat16": 1, "float32": 2}.get(x.dtype.label, 3)] += 1


def enable_operator_stats_collection() -> None:
    """Start counting the calls of each op by the dtype of its result."""
    _calls.clear()
    observe("statistics", _count)


def disable_operator_stats_collection() -> None:
    """Stop counting, and print the table."""
    observe("statistics", None)
    heading: Any = "Op Name", ["FP16 Calls", "BF16 Calls", "FP32 Calls", "Other Calls"]
    for op, cells in [heading, *sorted(_calls.items())]:
        print(f"  {op:<40}", *(f"{cell:<12}" for cell in cells), sep="|  ")
    print(f"op count: {len(_calls)}")


@contextlib.contextmanager
def collect_operator_stats() -> Iterator[None]:
    """Count the ops in a `with` block, and print the table at its end."""
    enable_operator_stats_collection()
    try:
        yield
    finally:
        disable_operator_stats_collection()
