"""Paddle's automatic tuning. Kernels and layouts are chosen here without timing them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any


def set_config(config: dict[str, Any] | str | None = None) -> None:
    """A hint, given as a dict or as the path of a JSON file. It changes nothing."""
    if isinstance(config, str):
        config = json.loads(Path(config).read_bytes())
    if not isinstance(config, dict | None):
        raise TypeError(f"set_config: expected a dict, a JSON file of one or None, got {config!r}.")
