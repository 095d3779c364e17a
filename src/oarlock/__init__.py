"""Oarlock: the engine behind ``import paddle``.

The names in ``__all__`` are public. Every subpackage is private and may change.
"""

import importlib as _importlib
from typing import TYPE_CHECKING, Any

from oarlock.core import backend as _backend

if TYPE_CHECKING:
    from oarlock.ops.define.custom import elementwise
    from paddle.nn.quant.weight_only import quantize_weights

__version__ = "0.1.0"
__all__ = ["__version__", "elementwise", "quantize_weights"]
_HOMES = {
    "elementwise": "oarlock.ops.define.custom",
    "quantize_weights": "paddle.nn.quant.weight_only",
}

_backend.install(cpu="oarlock.cpu", gpu="oarlock.cuda.backend", gpus="oarlock.cuda.presence")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oarlock' has no attribute {name!r}")
    return getattr(_importlib.import_module(_HOMES[name]), name)
