"""Operator tests import `utils` from their own folder. Where they have none, they get ours.

It is not installed under that name, where it would hide a program's `utils` folder.
"""

from __future__ import annotations

import importlib.util
from importlib.machinery import ModuleSpec
from typing import Any

from op_test import utils


class LastResort:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return (
            importlib.util.spec_from_file_location(name, utils.__file__)
            if name == "utils"
            else None
        )
