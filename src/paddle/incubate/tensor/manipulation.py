"""Copies between a device and main memory. On a CPU they are plain copies, done at once."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor
from oarlock.ops.tensor.gradients import detach
from paddle import _paths


class AsyncLoad:
    """Starts copies. Each has ended when its call returns, so this is also their task."""

    def is_completed(self) -> bool:
        return True

    def wait(self) -> None:
        """Return at once."""

    cpu_wait = cuda_wait = synchronize = wait


def create_async_load() -> AsyncLoad:
    """Return a loader for `async_offload` and `async_reload`."""
    return AsyncLoad()


def async_offload(src_tensor: Tensor, async_load: AsyncLoad) -> tuple[Tensor, AsyncLoad]:
    """Return a copy of the tensor, and the task that makes it."""
    return ops.clone(detach(src_tensor)), async_load


async_reload = async_offload


def async_offload_with_offset(
    src_tensor: Tensor,
    dst_tensor: Tensor,
    src_offset: int,
    dst_offset: int,
    offload_size: int,
    async_loader: AsyncLoad,
) -> AsyncLoad:
    """Copy `offload_size` elements from one vector into another, and return the task."""
    for x, offset in (src_tensor, src_offset), (dst_tensor, dst_offset):
        if x.ndim != 1 or not 0 <= offset <= offset + offload_size <= x._shape[0]:
            raise ValueError(
                f"async_offload_with_offset: shape {list(x._shape)} is no vector with "
                f"{offload_size} elements from {offset}."
            )
    with scoped(grad_enabled=False):
        part = src_tensor[src_offset : src_offset + offload_size]
        dst_tensor[dst_offset : dst_offset + offload_size] = part
    return async_loader


def enable_activation_offload(model: Any, enable: bool = True, retry_times: int = 1) -> None:
    """A hint to move saved activations to main memory when a GPU's runs out. It has no effect."""


_paths.complete(__name__)
