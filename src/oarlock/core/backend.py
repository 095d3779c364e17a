"""The hook through which a back end replaces reference kernels with its own."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from oarlock.core.state import state

if TYPE_CHECKING:
    from oarlock.core.spec import Spec
    from oarlock.ir.expression import Expression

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
        """Whether `select_with_epilogue` may give a kernel for that op."""

    def select_with_epilogue(
        self, name: str, specs: Sequence[Any], attrs: dict[str, Any], epilogue: Epilogue
    ) -> Kernel | None:
        """One kernel for a float32 op and its epilogue. It takes the operands of both."""


class DeviceBackend(Backend, Protocol):
    """A back end whose arrays are not NumPy's."""

    xp: Any  # its array module

    def upload(self, array: Any) -> Any:
        """A row-major copy of a NumPy array."""

    def filled(self, shape: Any, element: Any) -> Any:
        """An array of copies of a 0-d NumPy array."""

    def primitive(self, op: Any, specs: Sequence[Spec], attrs: dict[str, Any]) -> Kernel:
        """The kernel of a primitive on such inputs, tuned or not."""


_modules: dict[str, str] = {}


def install(**modules: str) -> None:
    """Name the modules behind the functions below. Each is imported when it is first needed."""
    _modules.update(modules)


@functools.cache
def cpu() -> Backend:
    return cast(Backend, importlib.import_module(_modules["cpu"]))


@functools.cache
def gpu() -> DeviceBackend:
    return cast(DeviceBackend, importlib.import_module(_modules["gpu"]))


def gpus() -> Any:
    """What can be asked before there is a GPU: `count()`, and `check(index)`, which raises."""
    return importlib.import_module(_modules["gpus"])


def current() -> Backend:
    """That of the current place, which a graph is tuned for. It still runs on the other."""
    return cpu() if state.place.kind == "cpu" else gpu()
