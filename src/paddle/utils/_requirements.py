"""Checks that libraries make on versions and optional packages."""

from __future__ import annotations

import functools
import importlib
import re
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import paddle


def _parsed(version: str) -> list[int]:
    if not isinstance(version, str):
        raise TypeError(f"a version must be a string, got {version!r}.")
    if not re.fullmatch(r"\d+(\.\d+){0,3}", version):
        raise ValueError(f"a version looks like '2.5.1', got {version!r}.")
    return [*map(int, version.split(".")), 0, 0, 0][:4]


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless `paddle.__version__` lies between the two, both included."""
    own = _parsed(paddle.__version__)
    low, high = _parsed(min_version), own if max_version is None else _parsed(max_version)
    if not low <= own <= high:
        raise RuntimeError(
            f"require_version: this is Paddle's interface {paddle.__version__}, but "
            f"{min_version} to {max_version or 'any later one'} is needed."
        )


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """Import an optional module, or raise ImportError with `err_msg`."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        advice = f"{module_name} is needed here but cannot be imported. Install its package."
        raise ImportError(err_msg or advice) from error


def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Mark a function as deprecated in its docstring. At level 1 a call warns, and at 2 raises."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        message = f"{function.__module__}.{function.__name__} is deprecated"
        message += f" since {since}." if since else "."
        message += f" Use {update_to} instead." * bool(update_to) + f" {reason}" * bool(reason)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if level == 2:
                raise RuntimeError(message)
            if level == 1:
                warnings.warn(message, DeprecationWarning, stacklevel=2)
            return function(*args, **kwargs)

        call.__doc__ = f"{message}\n\n{function.__doc__ or ''}"
        return call

    return decorate
