"""The older switch of `to_static`, and undoing it. Paddle has these in `dy2static`."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from paddle.jit import api


class ProgramTranslator:
    """`enable_to_static` as an object. Every instance shows the one switch."""

    @classmethod
    def get_instance(cls) -> ProgramTranslator:
        return cls()

    @property
    def enable_to_static(self) -> bool:
        return api._switches["enabled"]

    def enable(self, enable_to_static: bool) -> None:
        api.enable_to_static(enable_to_static)


def unwrap_decorators(func: Any) -> tuple[list[Any], Callable[..., Any]]:
    """The `to_static` wrappers around a function, from the outside in, and the function."""
    wrappers = []
    while isinstance(func, api.StaticFunction):
        wrappers.append(func)
        func = func.dygraph_function
    return wrappers, func


def func_to_source_code(function: Callable[..., Any], dedent: bool = True) -> str:
    source = inspect.getsource(function)
    return textwrap.dedent(source) if dedent else source
