"""Environment variables that have a type and a default."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def strtobool(val: str) -> bool:
    if val.lower() in ("y", "yes", "t", "true", "on", "1"):
        return True
    if val.lower() in ("n", "no", "f", "false", "off", "0"):
        return False
    raise ValueError(f"{val!r} is neither true nor false. Use 1 or 0.")


class EnvironmentVariable(Generic[T]):
    """A subclass says how its values are read from text and written to it."""

    def __init__(self, name: str, default: T) -> None:
        self.name, self.default = name, default

    def parse_from_string(self) -> T:
        raise NotImplementedError

    def convert_to_string(self, value: T) -> str:
        return str(value)

    def _text(self) -> str:
        return os.environ.get(self.name, self.convert_to_string(self.default))

    def get(self) -> T:
        return self.parse_from_string()

    def set(self, value: T) -> None:
        os.environ[self.name] = self.convert_to_string(value)

    def delete(self) -> None:
        os.environ.pop(self.name, None)

    def __repr__(self) -> str:
        return f"Env({self.name}={self.get()!r})"


class StringEnvironmentVariable(EnvironmentVariable[str]):
    def parse_from_string(self) -> str:
        return self._text()


class BooleanEnvironmentVariable(EnvironmentVariable[bool]):
    def parse_from_string(self) -> bool:
        return strtobool(self._text())

    def convert_to_string(self, value: bool) -> str:
        return str(value).lower()


class IntegerEnvironmentVariable(EnvironmentVariable[int]):
    def parse_from_string(self) -> int:
        return int(self._text())


class StringListEnvironmentVariable(EnvironmentVariable[list[str]]):
    def parse_from_string(self) -> list[str]:
        return [item for item in self._text().split(",") if item]

    def convert_to_string(self, value: list[str]) -> str:
        return ",".join(value)


@contextlib.contextmanager
def EnvironmentVariableGuard(variable: EnvironmentVariable[Any], value: Any) -> Iterator[None]:
    """Give the variable this value for a block."""
    before = variable.get()
    variable.set(value)
    try:
        yield
    finally:
        variable.set(before)
