"""The hook through which a back end replaces reference kernels with its own."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, cast

if TYPE_CHECKING:
    from oarlock.core.expression import Expression
    from oarlock.core.spec import Spec

Kernel = Callable[..., Any]  # arrays in; an array or a tuple of arrays out


class Backend(Protocol):
    """Every choice is a pure function of its arguments, so results never depend on history."""

    def select(self, name: str, specs: Sequence[Spec], attrs: dict[str, Any]) -> Kernel | None:
        """A tuned kernel for the op of that name on such inputs, if there is one."""

    def has_kernel(self, name: str) -> bool:
        """Whether `select` may give a kernel for that op."""

    def elementwise(self, name: str, expression: Expression) -> Kernel:
        """A kernel that evaluates the expression over operands that broadcast."""

    def update(self, expression: Expression) -> Kernel:
        """As `elementwise`, but the results overwrite the leading operands."""


_module = ""


def install(module: str) -> None:
    """Name the back end. It is imported when the first op runs."""
    global _module
    _module = module


def current() -> Backend:
    return cast(Backend, importlib.import_module(_module))
