"""Loggers that write to the standard error."""

from __future__ import annotations

import logging


def get_logger(log_level: int | str, name: str = "root") -> logging.Logger:
    """The logger of that name, with one handler of its own."""
    logger = logging.getLogger(name)
    logger.propagate = False
    logger.setLevel(log_level)
    if not logger.handlers:
        logger.addHandler(handler := logging.StreamHandler())
        layout = "[%(asctime)s] [%(levelname)8s] %(filename)s:%(lineno)d - %(message)s"
        handler.setFormatter(logging.Formatter(layout))
    return logger
