"""The older paths of Programs, places and modes, which tests and early model code import."""

import importlib as _importlib
from typing import Any as _Any

from oarlock.core.places import CPUPlace
from paddle import _paths
from paddle._flags import get_flags, set_flags
from paddle.base import (
    backward,
    core,
    data_feeder,
    dygraph,
    executor,
    framework,
    layer_helper,
    wrapped_decorator,
)
from paddle.base.core import CUDAPlace, Scope, is_compiled_with_cuda, is_compiled_with_rocm
from paddle.base.framework import Variable, in_dygraph_mode, in_dynamic_or_pir_mode, in_pir_mode
from paddle.base.lod_tensor import create_lod_tensor
from paddle.static import (
    BuildStrategy,
    CompiledProgram,
    Executor,
    Program,
    cpu_places,
    default_main_program,
    default_startup_program,
    global_scope,
    gradients,
    name_scope,
    program_guard,
    scope_guard,
)


def __getattr__(name: str) -> _Any:
    if name not in ("param_attr", "ParamAttr"):
        raise AttributeError(f"module 'paddle.base' has no attribute {name!r}", name=name)
    module = _importlib.import_module("paddle.base.param_attr")  # loading the layers takes a while
    return module.ParamAttr if name == "ParamAttr" else module


_paths.complete(__name__)
