"""Automatic casting, which Paddle does only on accelerators."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

from oarlock.ops.define import DTypeLike, as_dtype, check_choice


@contextlib.contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Collection[str] | None = None,
    custom_black_list: Collection[str] | None = None,
    level: str = "O1",
    dtype: str = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """A block in which an accelerator would compute in 16 bits. A CPU keeps each dtype."""
    check_choice("level", level.upper(), ("O0", "OD", "O1", "O2"))
    if enable:
        check_choice("dtype", dtype.lower(), ("float16", "bfloat16"))
    if both := set(custom_white_list or ()) & set(custom_black_list or ()):
        raise ValueError(f"auto_cast: {sorted(both)} are in both lists. Keep each in one.")
    yield


def autocast(
    device_type: str | None,
    dtype: DTypeLike | None = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> Any:
    """`auto_cast` with PyTorch's arguments."""
    return auto_cast(enabled, dtype=as_dtype(dtype or "float16").label)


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
    """Return the models, and the optimizers if given. On a CPU parameters keep their dtypes."""
    check_choice("level", level, ("O1", "O2"))
    check_choice("dtype", dtype, ("float16", "bfloat16"))
    return models if optimizers is None else (models, optimizers)


def is_float16_supported(device: Any = None) -> bool:
    """Whether `auto_cast` uses float16 on the device. On a CPU it does not."""
    return False


def is_bfloat16_supported(device: Any = None) -> bool:
    """Whether `auto_cast` uses bfloat16 on the device. On a CPU it does not."""
    return False


def is_autocast_enabled(device_type: str | None = None) -> bool:
    """Whether ops are being cast. On a CPU they never are."""
    return False


def get_autocast_dtype(device_type: str | None = None) -> str:
    """The default dtype of `auto_cast`, since it is never on."""
    return "float16"
