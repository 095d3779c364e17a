"""What `Model` does differently when it is one of several ranks."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor
from paddle.distributed.communication.group import Group, _ranks_of, _Registry, init_parallel_env
from paddle.distributed.parallel import DataParallel, Wrapper, sync_params_buffers
from paddle.io import DistributedBatchSampler
from paddle.nn import Layer


def data_group() -> Group:
    """The ranks whose batches differ."""
    return _Registry.data_group or init_parallel_env()


def parallel(network: Layer) -> Any:
    return network if isinstance(network, Wrapper) else DataParallel(network, group=data_group())


def align(network: Layer) -> None:
    """Give all ranks the first one's running statistics, which are the ones that get saved."""
    sync_params_buffers(network, group := data_group(), group.ranks[0])


def sampler(data: Any, batch_size: int, **options: Any) -> DistributedBatchSampler:
    group = data_group()
    return DistributedBatchSampler(data, batch_size, group.nranks, group.rank, **options)


def barrier() -> None:
    _ranks_of(data_group()).drain().barrier()


class Joiner:
    """Joins the ranks' results of each batch, without the samples that only fill the last."""

    def __init__(self, samples: int) -> None:
        self.left = samples

    def __call__(self, own: list[Tensor], rows: int) -> list[Tensor]:
        found = _ranks_of(data_group()).drain().all_gather_object(own, "Model.evaluate")
        count = min(self.left, rows * len(found))
        self.left -= count

        def joined(parts: Any) -> Tensor:
            if not parts[0].ndim:  # such as a loss that the network computes
                return ops.mean(ops.stack(parts))
            whole = ops.concat(parts)
            return whole[: whole._shape[0] * count // (rows * len(found))]

        return [joined(parts) for parts in zip(*found)]
