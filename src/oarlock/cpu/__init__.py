"""The CPU back end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.backend import Kernel
from oarlock.core.expression import Expression
from oarlock.core.spec import Spec


def select(name: str, specs: Sequence[Spec], attrs: dict[str, Any]) -> Kernel | None:
    return None


def has_kernel(name: str) -> bool:
    return False


def elementwise(name: str, expression: Expression) -> Kernel:
    return expression.reference


def update(expression: Expression) -> Kernel:
    return expression.reference_update
