"""Functions and layers that take PyTorch's arguments and give its results."""

import importlib as _importlib
from typing import Any as _Any

from paddle import _paths
from paddle.compat._functions import *
from paddle.compat._functions import __all__ as __all__
from paddle.compat.proxy import disable_compat as disable_torch_proxy
from paddle.compat.proxy import enable_compat as enable_torch_proxy
from paddle.compat.proxy import extend_torch_proxy_blocked_modules, use_torch_proxy_guard


def __getattr__(name: str) -> _Any:
    if name != "nn":  # loading the layers takes a while
        raise AttributeError(f"module 'paddle.compat' has no attribute {name!r}", name=name)
    return _importlib.import_module("paddle.compat.nn")


_paths.complete(__name__)
