"""Decorators whose results keep the signature of the function that they wrap."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import contextmanager as signature_safe_contextmanager
from typing import Any

__all__ = ["signature_safe_contextmanager", "wrap_decorator"]

Function = Callable[..., Any]


def wrap_decorator(
    decorator_func: Callable[[Function], Function],
) -> Callable[[Function], Function]:
    return lambda function: functools.wraps(function)(decorator_func(function))
