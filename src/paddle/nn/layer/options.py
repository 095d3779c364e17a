"""For layers that keep their options as attributes."""

from __future__ import annotations

from typing import Any


def shown(layer: Any, *names: str) -> str:
    """Those of the options that are set, for `extra_repr`."""
    values = {name: getattr(layer, name) for name in names}
    return ", ".join(f"{name}={value}" for name, value in values.items() if value is not None)


def alias(name: str) -> property:
    """PyTorch's spelling of an option."""
    return property(
        lambda layer: getattr(layer, name), lambda layer, value: setattr(layer, name, value)
    )
