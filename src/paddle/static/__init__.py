"""Static graphs: build a Program once, then run it with an Executor."""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from oarlock.core.tensor import Tensor as Variable
from paddle import _paths
from paddle.static.backward import append_backward, gradients
from paddle.static.executor import Executor
from paddle.static.models import *
from paddle.static.options import (
    BuildStrategy,
    CompiledProgram,
    cpu_places,
    cuda_places,
    device_guard,
    name_scope,
)
from paddle.static.program import (
    Program,
    data,
    default_main_program,
    default_startup_program,
    program_guard,
)
from paddle.static.scope import Scope, global_scope, scope_guard
from paddle.static.specs import InputSpec

if _TYPE_CHECKING:
    from paddle.nn.parameter import WeightNormParamAttr, create_parameter
    from paddle.static import nn
    from paddle.static.callbacks import Print, py_func
    from paddle.static.metrics import accuracy, auc
    from paddle.static.state import (
        ExponentialMovingAverage,
        create_global_var,
        load,
        load_program_state,
        save,
        set_program_state,
    )

# These need the layers, which in turn need the names above.
_DEFERRED = {
    **dict.fromkeys(["WeightNormParamAttr", "create_parameter"], "paddle.nn.parameter"),
    **dict.fromkeys(["Print", "py_func"], "paddle.static.callbacks"),
    **dict.fromkeys(["accuracy", "auc"], "paddle.static.metrics"),
    **dict.fromkeys(["ExponentialMovingAverage", "create_global_var"], "paddle.static.state"),
    **dict.fromkeys(
        ["load", "load_program_state", "save", "set_program_state"], "paddle.static.state"
    ),
}


def __getattr__(name: str) -> _Any:
    if name in ("amp", "nn"):
        return _importlib.import_module(f"paddle.static.{name}")
    if name not in _DEFERRED:
        raise AttributeError(f"module 'paddle.static' has no attribute {name!r}", name=name)
    return getattr(_importlib.import_module(_DEFERRED[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_DEFERRED, "amp", "nn"})


_paths.complete(__name__)
