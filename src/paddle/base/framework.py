"""Which mode ops run in. Static mode always has Paddle's newer meaning, which it calls PIR."""

from __future__ import annotations

import contextlib

from oarlock.core.dtypes import as_dtype as convert_np_dtype_to_dtype_
from oarlock.core.interrupts import AtomicBlock, guarding, setting
from oarlock.core.modes import Mode
from oarlock.core.state import State, state
from oarlock.core.tensor import Tensor as Variable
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


convert_np_dtype_to_proto_type = convert_np_dtype_to_dtype_
use_pir_api = in_dynamic_or_pir_mode


@guarding
def mode_guard(static: bool) -> list[AtomicBlock]:
    """Turn static mode on or off for a block."""
    mode = default_main_program()._tracer if static else State.bottom
    after = None if State.mode.traces else map(getattr, [State], ["bottom"])
    return [setting(State, "mode", mode, after)]


def _dygraph_guard(tracer: object) -> contextlib.AbstractContextManager[None]:
    """Paddle's way to choose the mode for a block: no tracer means static mode."""
    return mode_guard(static=tracer is None)


def _dygraph_tracer() -> Mode | None:
    """What runs ops at once, or None in static mode."""
    return state.mode if in_dygraph_mode() else None


def grad_var_name(var_name: str) -> str:
    return f"{var_name}@GRAD"


def __getattr__(name: str) -> type:
    if name in ("EagerParamBase", "Parameter"):  # loading the layers takes a while
        from paddle.nn.parameter import Parameter

        return Parameter
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
