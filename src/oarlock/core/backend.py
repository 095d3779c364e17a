"""The hook through which a back end replaces reference kernels with its own."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

if TYPE_CHECKING:
    from oarlock.core.expression import Expression
    from oarlock.core.spec import Spec

Kernel = Callable[..., Any]  # arrays in; an array or a tuple of arrays out


class Epilogue(NamedTuple):
    """A loop to run on an op's result, which is its input at `position`."""

    expression: Expression
    position: int
    others: Sequence[Spec | None]  # its other operands, with None for a Python number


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

    def can_fuse(self, expression: Expression) -> bool:
        """Whether the expression can be one generated loop. Such a loop never fails."""

    def takes_epilogue(self, name: str) -> bool:
        """Whether `select_finished` may give a kernel for that op."""

    def select_finished(
        self, name: str, specs: Sequence[Any], attrs: dict[str, Any], epilogue: Epilogue
    ) -> Kernel | None:
        """One kernel for a float32 op and its epilogue. It takes the operands of both."""


_module = ""


def install(module: str) -> None:
    """Name the back end. It is imported when the first op runs."""
    global _module
    _module = module


def current() -> Backend:
    return cast(Backend, importlib.import_module(_module))
