"""Data parallelism: each rank trains a copy of the model on its own batches."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator
from typing import Any

from oarlock.collectives import placement
from oarlock.collectives.reducer import Reducer
from oarlock.collectives.tensors import broadcast_all
from oarlock.core import backend
from oarlock.core.state import state
from oarlock.core.tensor import Tensor
from paddle import _paths
from paddle.distributed import parallel_helper as parallel_helper
from paddle.distributed.communication._calls import member
from paddle.distributed.communication.group import Group, _ranks_of, init_parallel_env
from paddle.nn.layer.layers import Layer

__all__ = ["DataParallel", "ParallelEnv", "init_parallel_env", "sync_params_buffers"]


class ParallelEnv:
    """This process's place in the job. As in Paddle, `local_rank` is another name for `rank`."""

    device_id = dev_id = property(lambda self: backend.gpus().default(), doc="This rank's GPU.")
    device_type = "cpu"

    def __init__(self) -> None:
        place = placement.current()
        self.rank = self.local_rank = place.rank
        self.world_size = self.nranks = place.size
        self.current_endpoint = os.getenv("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = os.getenv("PADDLE_TRAINER_ENDPOINTS", "").split(",")


def _is_common(x: Tensor) -> bool:
    return not getattr(x, "no_sync", False)  # an expert's parameter is its rank's own


def sync_params_buffers(
    model: Layer,
    comm_group: Group | None = None,
    src_rank: int = 0,
    is_model_parallel: bool = False,
    fuse_params: bool = True,
) -> None:
    """Give every rank the state of rank `src_rank`, or raise on all if their models differ.

    With `is_model_parallel`, parameters that are split over the ranks stay as they are.
    """
    ranks = _ranks_of(comm_group)
    saved = set(model.state_dict().values())
    tensors = {
        name: x
        for name, x in (*model.named_parameters(), *model.named_buffers())
        if x in saved and _is_common(x)
    }
    own = [
        f"{name}, {'frozen' if x.stop_gradient else 'trainable'} {x.dtype.label} {list(x._shape)}"
        for name, x in tensors.items()
    ]
    first = ranks.drain().broadcast_object(own, 0)
    pairs = itertools.zip_longest(first, own, fillvalue="nothing more")
    difference = next((pair for pair in pairs if pair[0] != pair[1]), None)
    for at, found in enumerate(ranks.all_gather_object(difference, "the comparison of models")):
        if found:
            names = comm_group.ranks if comm_group else range(ranks.size)
            raise ValueError(
                f"the ranks' models differ: where rank {names[0]} has {found[0]}, rank {names[at]} "
                f"has {found[1]}. Build the same model on every rank."
            )
    split = [is_model_parallel and getattr(x, "is_distributed", False) for x in tensors.values()]
    common = [x for x, own_part in zip(tensors.values(), split) if not own_part]
    broadcast_all(ranks, common, member(src_rank, comm_group))


class Wrapper(Layer):
    """Runs a layer, whose state dict keeps its own keys."""

    def __init__(self, layers: Layer) -> None:
        if not isinstance(layers, Layer):
            raise TypeError(f"{type(self).__name__}: expected a Layer, got {layers!r}.")
        super().__init__(f"{layers.full_name()}_data_parallel")
        self._layers, self.training = layers, layers.training

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._layers(*inputs, **kwargs)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.state_dict(*args, **kwargs)

    def sharded_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.sharded_state_dict(*args, **kwargs)

    def set_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.set_state_dict(*args, **kwargs)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers.load_state_dict(*args, **kwargs)

    set_dict = load_dict = set_state_dict


class DataParallel(Wrapper):
    """Starts every rank from the first one's state, and averages gradients during backward.

    Gradients travel in buckets of `comm_buffer_size` MB, the last of `last_comm_buffer_size`.
    Unused parameters are always allowed for, so `find_unused_parameters` changes nothing.
    """

    def __init__(
        self,
        layers: Layer,
        strategy: Any = None,
        comm_buffer_size: float = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        super().__init__(layers)
        self.group, self.find_unused_parameters = group, find_unused_parameters
        self.grad_need_sync = True
        self._reducer: Reducer | None = None
        if (ranks := _ranks_of(group)).size > 1:
            sync_params_buffers(layers, group, group.ranks[0] if group else 0)
            self._reducer = Reducer(ranks, comm_buffer_size * 2**20, last_comm_buffer_size * 2**20)
            self.__watch()

    def __watch(self) -> None:
        if self._reducer is not None:
            self._reducer.watch([*filter(_is_common, self._layers.parameters())])
            self._reducer.enabled = self.grad_need_sync

    def _stop_averaging(self) -> None:
        if self._reducer is not None:
            self._reducer.watch([])
        self._reducer = None

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if state.grad_enabled:
            self.__watch()
        return self._layers(*inputs, **kwargs)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Gradients of backward passes in this block stay local, until the next pass outside it."""
        before, self.grad_need_sync = self.grad_need_sync, False
        self.__watch()
        try:
            yield
        finally:
            self.grad_need_sync = before
            self.__watch()

    def scale_loss(self, loss: Tensor) -> Tensor:
        """Return `loss`: backward already averages. Older scripts call this."""
        return loss

    def apply_collective_grads(self) -> None:
        """Do nothing more: backward has already averaged. Older scripts call this."""


_paths.complete(__name__)
