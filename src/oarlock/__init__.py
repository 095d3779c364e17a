"""Oarlock: the engine behind ``import paddle``.

The names in ``__all__`` are public. Every subpackage is private and may change.
"""

from typing import TYPE_CHECKING, Any

from oarlock.core import backend as _backend

if TYPE_CHECKING:
    from oarlock.ops.define.custom import elementwise

__version__ = "0.1.0"
__all__ = ["__version__", "elementwise"]

_backend.install(cpu="oarlock.cpu", gpu="oarlock.cuda.backend", gpus="oarlock.cuda.presence")


def __getattr__(name: str) -> Any:
    if name != "elementwise":
        raise AttributeError(f"module 'oarlock' has no attribute {name!r}")
    from oarlock.ops.define.custom import elementwise

    return elementwise
