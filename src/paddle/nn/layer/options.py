"""Showing a layer's options, and PyTorch's spellings of them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])


def showing(*names: str, hide_none: bool = False) -> Any:
    """An `extra_repr` that lists these attributes, without their leading underscores."""

    def extra_repr(layer: Any) -> str:
        values = {name.lstrip("_"): getattr(layer, name) for name in names}
        return ", ".join(f"{k}={v}" for k, v in values.items() if not (hide_none and v is None))

    return extra_repr


def accepting(**aliases: str) -> Callable[[Method], Method]:
    """Let a method take PyTorch's spellings of its parameters."""

    def decorate(method: Any) -> Any:
        @functools.wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            for alias in aliases.keys() & kwargs.keys() if kwargs else ():
                if (own := aliases[alias]) in kwargs:
                    raise ValueError(f"`{alias}` is another name for `{own}`. Pass only one.")
                kwargs[own] = kwargs.pop(alias)
            return method(*args, **kwargs)

        return call

    return decorate


def alias(name: str) -> property:
    """Another name of an option: PyTorch's, or the private one that Paddle has for it."""
    return property(
        lambda layer: getattr(layer, name), lambda layer, value: setattr(layer, name, value)
    )
