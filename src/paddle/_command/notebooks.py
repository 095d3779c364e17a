"""The Python in a Jupyter notebook."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from collections.abc import Iterator

PYTHON_CELLS = ("time", "timeit", "capture", "prun")  # cell magics whose body is Python
# IPython's own lines: `!ls`, `%cd x`, `files = !ls` and `name?`, with those that continue them.
ESCAPES = re.compile(r"^([ \t]*)(?:(?:[\w, ]+=[ \t]*)?[!%?](?:.*\\\n)*.*|[\w.]+\?\??)$", re.M)
TIMED = re.compile(r"^([ \t]*)%time[ \t]+", re.M)


def cells(data: bytes) -> Iterator[tuple[int, str]]:
    """The source of each code cell, with its number among all cells."""
    match json.loads(data):
        case {"cells": [*found]} if all(isinstance(cell, dict) for cell in found):
            for number, cell in enumerate(found, 1):
                if cell.get("cell_type") == "code":
                    yield number, "".join(map(str, cell.get("source") or ""))
        case _:
            raise ValueError("it is not a notebook of format 4")


def parse(source: str) -> list[ast.stmt]:
    """A cell's statements, on their own lines."""
    with contextlib.suppress(SyntaxError):
        return ast.parse(source).body
    if (magic := re.match(r"\s*%%(\w+)", source)) and magic[1] not in PYTHON_CELLS:
        return []
    source = TIMED.sub(r"\1", source.replace("\r\n", "\n"))
    return ast.parse(ESCAPES.sub(lambda m: m[1] + "pass" + "\n" * m[0].count("\n"), source)).body
