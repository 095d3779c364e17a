"""What the command prints. Names come from untrusted files, so control characters are escaped."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any


def plain(text: Any) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def complain(command: str, message: str) -> None:
    print(plain(f"oarlock {command}: {' '.join(message.splitlines())}"), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def table(rows: Iterable[Sequence[Any]], indent: str = "") -> None:
    cells = [[*map(plain, row)] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells)]
    for row in cells:
        print(indent + "  ".join(map(str.ljust, row, widths)).rstrip())
