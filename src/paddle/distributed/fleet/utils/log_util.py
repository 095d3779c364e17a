"""The logger that training libraries share."""

from __future__ import annotations

import logging
from typing import Any

from paddle.distributed.utils.log_utils import get_logger

logger = get_logger("INFO", __name__)


def set_log_level(level: int | str) -> None:
    """Set the logger's level, by number or by name."""
    logger.setLevel(level.upper() if isinstance(level, str) else level)


def get_log_level_code() -> int:
    """The logger's level as a number."""
    return logger.getEffectiveLevel()


def get_log_level_name() -> str:
    """The logger's level as a name."""
    return logging.getLevelName(get_log_level_code())


def layer_to_str(base: str, *args: Any, **kwargs: Any) -> str:
    """The text of a call of `base`."""
    parts = [*map(str, args), *(f"{name}={value}" for name, value in kwargs.items())]
    return f"{base}({', '.join(parts)})"
