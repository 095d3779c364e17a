"""The choice among kernels of attention. It is only recorded, because there is one kernel."""

import contextlib
import enum
from collections.abc import Iterator, Sequence


class SDPBackend(enum.IntEnum):
    """The kernels of attention that Paddle has."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2


_enabled = [SDPBackend.MATH]
_priority = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def _get_enabled_backends() -> list[SDPBackend]:
    return list(_enabled)


def _get_backend_priority() -> list[SDPBackend]:
    return list(_priority)


def _cur_sdpa_kernel_backends(with_priority: bool = False) -> list[SDPBackend]:
    return [each for each in _priority if each in _enabled] if with_priority else list(_enabled)


@contextlib.contextmanager
def sdpa_kernel(
    backends: SDPBackend | Sequence[SDPBackend], set_priority: bool = False
) -> Iterator[dict[str, object]]:
    """A hint that attention in this block should use one of `backends`. It changes no result."""
    global _enabled, _priority
    wanted = list(backends) if isinstance(backends, list | tuple) else [backends]
    chosen = [each for each in wanted if isinstance(each, SDPBackend)]
    if len(chosen) != len(wanted):
        raise AssertionError(f"sdpa_kernel: expected an SDPBackend or a list, got {backends!r}.")
    if not chosen:
        raise ValueError("sdpa_kernel: At least one backend must be specified.")
    before = _enabled, _priority
    _enabled = sorted(set(chosen))
    if set_priority:
        _priority = list(dict.fromkeys(chosen + _priority))
    try:
        yield {}
    finally:
        _enabled, _priority = before
