"""Mixed precision in Programs. It is a hint: every op keeps its dtype, and no loss is scaled."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

from paddle import _paths


@contextlib.contextmanager
def fp16_guard() -> Iterator[None]:
    """Mark the ops that may run in 16 bits."""
    yield


bf16_guard = fp16_guard


class AutoMixedPrecisionLists:
    """The op types that should, and should not, run in 16 bits."""

    def __init__(
        self,
        custom_white_list: Collection[str] | None = None,
        custom_black_list: Collection[str] | None = None,
        custom_black_varnames: Collection[str] | None = None,
        dtype: str = "float16",
    ) -> None:
        self.white_list = set(custom_white_list or ())
        self.black_list = set(custom_black_list or ())
        self.black_varnames, self.amp_dtype = custom_black_varnames, dtype
        if both := self.white_list & self.black_list:
            raise ValueError(f"AutoMixedPrecisionLists: {sorted(both)} are in both lists.")


CustomOpLists = AutoMixedPrecisionLists


class OptimizerWithMixedPrecision:
    """The optimizer that it was given, with a loss scale of 1."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = optimizer

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_optimizer"), name)

    def minimize(
        self,
        loss: Any,
        startup_program: Any = None,
        parameter_list: Any = None,
        no_grad_set: Any = None,
    ) -> Any:
        self._scaled_loss = loss
        return self._optimizer.minimize(loss, startup_program, parameter_list, no_grad_set)

    def get_scaled_loss(self) -> Any:
        return self._scaled_loss

    def get_loss_scaling(self) -> Any:
        from oarlock import ops

        return ops.ones([1], "float32")

    def amp_init(self, place: Any, *args: Any, **kwargs: Any) -> None:
        """Parameters keep their dtype, so there is nothing to cast."""


def decorate(optimizer: Any, *args: Any, **kwargs: Any) -> OptimizerWithMixedPrecision:
    """Wrap an optimizer for a Program. Its options are hints."""
    return OptimizerWithMixedPrecision(optimizer)


decorate_bf16 = decorate

_paths.complete(__name__)
