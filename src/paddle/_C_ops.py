"""Paddle's op types as functions: inputs, then attributes, by position.

Each comes from its declaration. See Note [Native ops] in `oarlock/ops/define/native.py`.
"""

from typing import Any as _Any

from oarlock.ops.define import native_calls as _calls
from paddle import _gradient_ops


def __getattr__(name: str) -> _Any:
    if name == "__all__":
        return _calls.names()
    if name in _gradient_ops.__all__:
        return getattr(_gradient_ops, name)
    if name.startswith("_") or (function := _calls.function_of(name)) is None:
        raise AttributeError(f"module 'paddle._C_ops' has no attribute {name!r}", name=name)
    return globals().setdefault(name, function)


def __dir__() -> list[str]:
    return _calls.names()
