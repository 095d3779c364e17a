"""Decorators for test methods."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from paddle.static import Program, program_guard


def prog_scope() -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give each call its own default Programs."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with program_guard(Program(), Program()):
                return function(*args, **kwargs)

        return call

    return decorate
