"""Turning Python functions and layers into graphs, and saving and loading those."""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from paddle import _paths
from paddle.jit import marker
from paddle.jit.api import (
    enable_to_static,
    ignore_module,
    not_to_static,
    set_code_level,
    set_verbosity,
    to_static,
)

if _TYPE_CHECKING:
    from paddle.jit.saving import save
    from paddle.jit.translated_layer import TranslatedLayer, load

# These need the layers and the model formats, which `to_static` does not.
_DEFERRED = {"save": "saving", "load": "translated_layer", "TranslatedLayer": "translated_layer"}


def __getattr__(name: str) -> _Any:
    if name not in _DEFERRED:
        raise AttributeError(f"module 'paddle.jit' has no attribute {name!r}", name=name)
    return getattr(_importlib.import_module(f"paddle.jit.{_DEFERRED[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_DEFERRED})


_paths.complete(__name__)
