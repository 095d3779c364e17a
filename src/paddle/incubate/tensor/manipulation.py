"""Copies between a device and main memory. On a CPU they are plain copies, done at once."""

from __future__ import annotations

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.ops.tensor.gradients import detach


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
