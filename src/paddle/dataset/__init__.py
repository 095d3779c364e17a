"""Published data sets as readers: functions that yield samples. Older programs use these."""

import importlib as _importlib
import importlib.util as _finder
from typing import Any as _Any

from paddle.dataset import common


def __getattr__(name: str) -> _Any:
    if not (name.isidentifier() and _finder.find_spec(f"{__name__}.{name}")):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
    return _importlib.import_module(f"{__name__}.{name}")
