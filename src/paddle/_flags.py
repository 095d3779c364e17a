"""Paddle's global switches. They tune its own kernels and allocators, so here they are hints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

# These would change what a program computes or raises, so they can only keep their defaults.
FIXED: dict[str, Any] = {"FLAGS_check_nan_inf": False, "FLAGS_set_to_1d": False}
DEFAULTS: dict[str, Any] = {
    "FLAGS_allocator_strategy": "auto_growth",
    "FLAGS_benchmark": False,
    "FLAGS_call_stack_level": 1,
    "FLAGS_check_nan_inf_level": 0,
    "FLAGS_cpu_deterministic": False,
    "FLAGS_cudnn_deterministic": False,
    "FLAGS_cudnn_exhaustive_search": False,
    "FLAGS_eager_delete_tensor_gb": 0.0,
    "FLAGS_enable_pir_api": True,
    "FLAGS_enable_pir_in_executor": False,
    "FLAGS_flash_attn_version": 2,
    "FLAGS_fraction_of_cpu_memory_to_use": 1.0,
    "FLAGS_fraction_of_gpu_memory_to_use": 0.92,
    "FLAGS_paddle_num_threads": 1,
    "FLAGS_use_accuracy_compatible_kernel": False,
    "FLAGS_use_cinn": False,
    "FLAGS_use_mkldnn": False,
    "FLAGS_use_onednn": False,
    "FLAGS_use_stride_kernel": True,
    "FLAGS_use_system_allocator": False,
}
_values = DEFAULTS | FIXED


def set_flags(flags: Mapping[str, Any]) -> None:
    """Note the values of ``FLAGS_*`` switches. They are hints, and no result depends on them.

    >>> paddle.set_flags({"FLAGS_cudnn_deterministic": True})
    >>> paddle.get_flags("FLAGS_cudnn_deterministic")
    {'FLAGS_cudnn_deterministic': True}
    """
    if not isinstance(flags, Mapping):
        raise TypeError(f"set_flags: expected a dict, got {type(flags).__name__}.")
    for name, value in flags.items():
        if not (isinstance(name, str) and name.startswith("FLAGS_")):
            raise ValueError(f"set_flags: the name of a flag starts with FLAGS_, got {name!r}.")
        if name in FIXED and value != FIXED[name]:
            raise NotImplementedError(f"set_flags: {name} can only be {FIXED[name]}.")
    _values.update(flags)


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """Return the values of common switches, and of those that `set_flags` has set."""
    if not isinstance(flags, str | list | tuple):
        raise TypeError(f"get_flags: expected a name or a list, got {type(flags).__name__}.")
    names = [flags] if isinstance(flags, str) else flags
    for name in names:
        if name not in _values:
            raise ValueError(f"get_flags: {name!r} has no value. Give it one with set_flags.")
    return {name: _values[name] for name in names}


class Flags(Mapping[str, Any]):
    """The same switches, to be read and set by subscript."""

    def __getitem__(self, name: str) -> Any:
        return _values[name]

    def __setitem__(self, name: str, value: Any) -> None:
        set_flags({name: value})

    def __iter__(self) -> Iterator[str]:
        return iter(_values)

    def __len__(self) -> int:
        return len(_values)
