"""Compiling a function or a layer for inference."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor
from paddle import _paths
from paddle.jit import to_static
from paddle.nn import Layer


def _tensors(result: Any) -> list[Tensor]:
    if isinstance(result, Mapping):
        result = [result[key] for key in sorted(result)]
    if isinstance(result, list | tuple):
        return [x for item in result for x in _tensors(item)]
    return [result] if isinstance(result, Tensor) else []


def _for_inference(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = to_static(function)

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        owners = [
            x for x in (getattr(function, "__self__", None), *args[:1]) if isinstance(x, Layer)
        ]
        training = [layer for x in owners for layer in x.sublayers(True) if layer.training]
        for layer in training:
            layer.training = False
        try:
            with scoped(grad_enabled=False):
                tensors = _tensors(compiled(*args, **kwargs))
        finally:
            for layer in training:
                layer.training = True
        return tensors[0] if len(tensors) == 1 else tensors

    vars(run)["_is_inference_mode"] = True
    return run


def inference(
    function: Any = None,
    cache_static_model: bool = False,
    save_model_dir: str | None = None,
    memory_pool_init_size_mb: int = 1000,
    precision_mode: str = "float32",
    switch_ir_optim: bool = True,
    switch_ir_debug: bool = False,
    enable_cinn: bool = False,
    with_trt: bool = False,
    trt_precision_mode: str = "float32",
    trt_use_static: bool = False,
    collect_shape: bool = False,
    enable_new_ir: bool = False,
    exp_enable_use_cutlass: bool = False,
    delete_pass_lists: list[str] | None = None,
    skip_prune_program: bool = False,
) -> Any:
    """Compile a function, a method or a layer to run in eval mode and without gradients.

    It then returns its one tensor, or a flat list of its tensors. The options are hints: it runs
    in its own dtypes, and no model is written.
    """
    if function is None:
        return inference
    if isinstance(function, Layer):
        function.forward = _for_inference(function.forward)  # type: ignore[method-assign]
        return function
    return _for_inference(function)


def is_inference_mode(function: Any) -> bool:
    """Whether `inference` has compiled this function or layer."""
    called = function.forward if isinstance(function, Layer) else function
    return getattr(called, "_is_inference_mode", False) is True


_paths.complete(__name__)
