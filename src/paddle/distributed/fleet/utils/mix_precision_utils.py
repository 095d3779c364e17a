"""Gradients of 16-bit parameters that accumulate in float32, as each parameter's `main_grad`."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.collectives.reducer import settled_main_grad
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor, edge_of
from oarlock.ops.define.writes import write
from oarlock.ops.tensor.undocumented import _register_backward_hook
from paddle.distributed.parallel import Wrapper
from paddle.nn import Layer


def _follow(param: Tensor) -> None:
    """Move each gradient that reaches `param` into its `main_grad`."""
    reference = weakref.ref(param)  # the parameter owns the hook

    def move() -> None:
        if (own := reference()) is not None:
            settled_main_grad(own)

    vars(param)["main_grad"] = None
    if edge_of(param) is not None:
        _register_backward_hook(param, move)


class MixPrecisionLayer(Wrapper):
    """Makes backward add to each parameter's float32 `main_grad`, and leave its `grad` None.

    That lasts even if this wrapper is dropped. Step with a `MixPrecisionOptimizer`.
    """

    def __init__(self, layers: Layer, dtype: str = "float16") -> None:
        if dtype not in ("float16", "bfloat16"):
            raise AssertionError(
                f"MixPrecisionLayer: dtype must be 'float16' or 'bfloat16', got {dtype!r}."
            )
        super().__init__(layers)
        self._dtype = dtype
        for param in layers.parameters():
            if not hasattr(param, "main_grad"):
                _follow(param)


class MixPrecisionOptimizer:
    """Stands for an optimizer, and steps with each parameter's `main_grad`."""

    def __init__(self, optimizer: Any) -> None:
        self._inner_opt = optimizer

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner_opt"), name)

    def step(self) -> None:
        """A parameter that has no `main_grad`, such as one that was thawed later, uses `grad`."""
        self.minimize(None)

    def minimize(
        self,
        loss: Tensor | None,
        startup_program: Any = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Any = None,
    ) -> tuple[list[Any], list[tuple[Tensor, Tensor]]]:
        """`step`, after ``loss.backward()``. Also returns the pairs that it used."""
        skipped, pairs = {getattr(item, "name", item) for item in no_grad_set or ()}, []
        for param in parameters or self._inner_opt._all_parameters():
            if edge_of(param) is not None and param.name not in skipped:
                main = getattr(param, "main_grad", None)
                if (grad := param.grad if main is None else main) is not None:
                    pairs.append((param, grad))
        with scoped(autocast=None):
            return self._inner_opt.apply_gradients(pairs), pairs

    def clear_grad(self, set_to_zero: bool = True) -> None:
        self._inner_opt.clear_grad(set_to_zero)
        for param in self._inner_opt._all_parameters():
            if (main := getattr(param, "main_grad", None)) is None:
                continue
            if set_to_zero:
                write(main, ops.zeros_like(main))
            else:
                param.main_grad = None

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.clear_grad(not set_to_none)


class MixPrecisionScaler:
    """Stands for a `GradScaler`, which unscales a `main_grad` by itself."""

    def __init__(self, scaler: Any) -> None:
        self._inner_scaler = scaler

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner_scaler"), name)
