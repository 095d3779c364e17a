"""Automatic casting, which Paddle does only on accelerators."""

from __future__ import annotations

import threading
from collections.abc import Collection
from types import SimpleNamespace
from typing import Any

from oarlock.core import dtypes, places
from oarlock.core.interrupts import AtomicBlock, guarding, updating
from oarlock.core.state import scoped, state
from oarlock.core.trees import tree_leaves
from oarlock.ops.define import DTypeLike, as_dtype, check_choice
from oarlock.ops.define.writes import rebind
from paddle import nn
from paddle.amp._lists import policy

_innermost = threading.local()


@guarding
def auto_cast(
    enable: bool = True,
    custom_white_list: Collection[str] | None = None,
    custom_black_list: Collection[str] | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    use_promote: bool = True,
) -> list[AtomicBlock]:
    """A block in which products on a GPU run in 16 bits. A CPU keeps each dtype.

    Args:
        custom_white_list: Further ops to run in 16 bits.
        custom_black_list: Further ops to keep in float32.
        level: "O1" for products alone, or "O2" for all but a few ops.

    >>> with paddle.amp.auto_cast(dtype="bfloat16"):
    ...     y = paddle.rand([2, 2]) @ paddle.rand([2, 2])
    >>> y.dtype  # on a CPU
    paddle.float32
    """
    dtype = dtype if isinstance(dtype, str) else as_dtype(dtype).label
    check_choice("level", level.upper(), ("O0", "OD", "O1", "O2"))
    if enable:
        check_choice("dtype", dtype.lower(), ("float16", "bfloat16"))
    if both := set(custom_white_list or ()) & set(custom_black_list or ()):
        raise ValueError(f"auto_cast: {sorted(both)} are in both lists. Keep each in one.")
    chosen = None
    if enable and level.upper() != "O0" and places.accelerators:
        if level.upper() == "OD" or not use_promote:
            raise NotImplementedError("auto_cast: on a GPU use level O1 or O2, with use_promote.")
        lists = custom_white_list or (), custom_black_list or ()
        chosen = policy(level.upper(), as_dtype(dtype.lower()), *lists)
    asked = {"enable": enable, "level": level, "dtype": dtype, "use_promote": use_promote}
    asked |= {"custom_white_list": custom_white_list, "custom_black_list": custom_black_list}
    return [scoped(autocast=chosen), updating(vars(_innermost), {"arguments": asked})]


def amp_state() -> dict[str, Any] | None:
    """The arguments of the `auto_cast` that this thread is in, even where it casts nothing."""
    return vars(_innermost).get("arguments")


def amp_global_state() -> SimpleNamespace:
    """What libraries ask of mixed precision: its dtype, and that gradients have no master copy."""
    dtype = (amp_state() or {"dtype": "float32"})["dtype"]
    return SimpleNamespace(amp_dtype=dtype, use_master_grad=False, model_parameters=[])


def _in_amp_guard() -> bool:
    return state.autocast is not None and state.autocast.level == "O1"


def _in_pure_fp16_guard() -> bool:
    return state.autocast is not None and state.autocast.level == "O2"


def autocast(
    device_type: str | None,
    dtype: DTypeLike | None = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> Any:
    """`auto_cast` with PyTorch's arguments."""
    return auto_cast(enabled, dtype=as_dtype(dtype or "float16"))


def _narrow(layer: nn.Layer, dtype: str, excluded: list[Any]) -> None:
    if any(layer is x or (isinstance(x, type) and isinstance(layer, x)) for x in excluded):
        return
    if "Norm" not in type(layer).__name__:
        with scoped(grad_enabled=False, autocast=None):
            for parameter in layer.parameters(include_sublayers=False):
                if parameter.dtype is dtypes.float32:
                    rebind(parameter, parameter.astype(dtype))
    for child in layer.children():
        _narrow(child, dtype, excluded)


def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: str = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
    """Return the models, and the optimizers if given.

    At level O2, parameters on a GPU become `dtype`, except those of norms and of the excluded
    layers or classes, and optimizers keep float32 copies unless `master_weight` is False.
    """
    check_choice("level", level, ("O1", "O2"))
    check_choice("dtype", dtype, ("float16", "bfloat16"))
    layers = models if isinstance(models, list | tuple) else [models]
    if level == "O2" and any(p.is_cuda for model in layers for p in model.parameters()):
        if master_grad or save_dtype not in (None, dtype):
            raise NotImplementedError("decorate: master_grad and save_dtype are not supported.")
        for model in layers:
            _narrow(model, dtype, tree_leaves(excluded_layers or []))
        for optimizer in tree_leaves(optimizers or []):
            optimizer._multi_precision = master_weight is not False
    return models if optimizers is None else (models, optimizers)


def is_float16_supported(device: Any = None) -> bool:
    """Whether `auto_cast` uses float16 on the device. On a CPU it does not."""
    return places.as_place(device).is_gpu_place()


def is_bfloat16_supported(device: Any = None) -> bool:
    """True for a GPU and, as in Paddle, for a CPU with AVX-512, where `auto_cast` is still idle."""
    from oarlock.cpu import runtime, target

    on_gpu = places.as_place(device).is_gpu_place()
    return on_gpu or (runtime.is_available() and target.host().name == "avx512")


def is_autocast_enabled(device_type: str | None = None) -> bool:
    """Whether ops are being cast. On a CPU they never are."""
    return state.autocast is not None


def get_autocast_dtype(device_type: str | None = None) -> str:
    """The dtype of the `auto_cast` that is on, or else its default."""
    return "float16" if state.autocast is None else state.autocast.dtype.label
