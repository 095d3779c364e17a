"""Which mode ops run in. Static mode always has Paddle's newer meaning, which it calls PIR."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dtypes import DTypeLike, as_dtype
from oarlock.core.interrupts import AtomicBlock, guarding, setting
from oarlock.core.places import Place, PlaceLike, as_place, on, set_current
from oarlock.core.state import State, state
from oarlock.core.tensor import Tensor as Variable
from paddle import _paths
from paddle._flags import get_flags, set_flags
from paddle.base.tracer import Tracer
from paddle.static.program import (
    Program,
    default_main_program,
    default_startup_program,
    program_guard,
)
from paddle.static.program import in_dynamic_mode as in_dygraph_mode

__all__ = [
    "Program",
    "Variable",
    "convert_np_dtype_to_dtype_",
    "default_main_program",
    "default_startup_program",
    "in_dygraph_mode",
    "in_dynamic_or_pir_mode",
    "in_pir_mode",
    "program_guard",
    "use_pir_api",
]


def in_pir_mode() -> bool:
    """Whether ops are recorded in a graph."""
    return not in_dygraph_mode()


def in_dynamic_or_pir_mode() -> bool:
    """True: there is no legacy graph mode."""
    return True


convert_np_dtype_to_dtype_ = convert_np_dtype_to_proto_type = convert_to_proto_type = as_dtype
use_pir_api = in_pir_executor_mode = in_dynamic_or_pir_mode


@guarding
def mode_guard(static: bool) -> list[AtomicBlock]:
    """Turn static mode on or off for a block."""
    mode = default_main_program()._tracer if static else State.bottom
    after = None if State.mode.traces else map(getattr, [State], ["bottom"])
    return [setting(State, "mode", mode, after)]


def _dygraph_guard(tracer: object) -> contextlib.AbstractContextManager[None]:
    """Paddle's way to choose the mode for a block: no tracer means static mode."""
    return mode_guard(static=tracer is None)


def _dygraph_tracer() -> Tracer | None:
    """The switches of eager mode, or None in static mode. `to_static` has them too."""
    return None if State.mode.traces else Tracer()


def _current_expected_place() -> Place:
    """Where new tensors go."""
    return state.place


_current_expected_place_ = _current_expected_place
_get_paddle_place, _set_expected_place, _dygraph_place_guard = as_place, set_current, on


def _get_paddle_place_list(places: Sequence[PlaceLike]) -> list[Place]:
    return [*map(as_place, places)]


def _only(holds: Callable[[], bool], advice: str) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if not holds():
                raise AssertionError(f"{function.__name__} {advice}.")
            return function(*args, **kwargs)

        return checked

    return decorate


_NEEDS_EAGER = "runs only eagerly. Call paddle.disable_static()"
dygraph_only = _only(in_dygraph_mode, _NEEDS_EAGER)
non_static_only = _only(lambda: not State.mode.traces, _NEEDS_EAGER)  # `to_static` may trace it
static_only = _only(in_pir_mode, "needs a Program. Call paddle.enable_static()")
dygraph_not_support = static_only


@contextlib.contextmanager
def _no_check_dy2st_diff() -> Iterator[None]:
    """A hint: a write through a view means the same in a graph as it does eagerly."""
    yield


_stride_in_no_check_dy2st_diff = _no_check_dy2st_diff


@contextlib.contextmanager
def flag_guard(flag_name: str, flag_value: Any) -> Iterator[None]:
    """Set a ``FLAGS_*`` switch for a block."""
    before = get_flags(flag_name)
    set_flags({flag_name: flag_value})
    try:
        yield
    finally:
        set_flags(before)


def _manual_program_seed(seed: int) -> None:
    default_main_program().random_seed = default_startup_program().random_seed = seed


def dtype_is_floating(dtype: DTypeLike) -> bool:
    return as_dtype(dtype).is_floating_point


def _create_tensor(
    type: Any = None,
    name: str | None = None,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    persistable: bool | None = None,
    **kwargs: Any,
) -> Variable:
    """A tensor for an op to write its result to."""
    x = ops.zeros([] if shape is None else shape, dtype or "float32")
    x.name, x.persistable = name or x.name, bool(persistable)
    return x


def grad_var_name(var_name: str) -> str:
    return f"{var_name}@GRAD"


def __getattr__(name: str) -> type:
    if name != "EagerParamBase":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
    return importlib.import_module("paddle.nn.parameter").Parameter  # the layers load slowly


Block = Program  # it is its own one block
GRAD_VAR_SUFFIX = grad_var_name("")


_paths.complete(__name__)
