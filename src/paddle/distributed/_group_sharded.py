"""The model and the optimizer of the sharding levels `os_g` and `p_g_os`. See Note [Shards]."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from oarlock import ops
from oarlock.autograd.saved import Saved
from oarlock.collectives.communicator import Communicator
from oarlock.collectives.shards import Shard
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, array_of, wrap
from paddle.distributed._optimizer import ParallelOptimizer
from paddle.distributed.communication.group import Group, _alone, _ranks_of
from paddle.distributed.fleet.base.topology import model_group, pipe_group
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedStateDict, as_sharded
from paddle.distributed.parallel import DataParallel, Wrapper, sync_params_buffers
from paddle.nn import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue, Layer
from paddle.optimizer import Optimizer
from paddle.optimizer.state import SINGLE

CLIPS = (type(None), ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue)


def check_shardable(optimizer: Any) -> None:
    inner = getattr(optimizer, "_inner_opt", optimizer)
    if not isinstance(inner, Optimizer):
        raise TypeError(f"group_sharded_parallel: expected an optimizer, got {optimizer!r}.")
    clips = [group.get("grad_clip", inner._grad_clip) for group in inner._groups()]
    needs_whole = [clip for clip in clips if type(clip) not in CLIPS]
    is_wrapper = hasattr(inner, "inner_optimizer")  # whose own clipping and state are out of reach
    if needs_whole := needs_whole + [inner] * (is_wrapper or not inner._is_elementwise):
        raise NotImplementedError(
            f"group_sharded_parallel: {type(needs_whole[0]).__name__} needs whole tensors, and "
            "this level gives each rank a piece. Use level='os'."
        )


def _place_in_whole(x: Tensor, shard: Shard) -> Tensor:
    """Tell checkpoints where `x`, whose last axes are the piece's, belongs."""
    leading = x._shape[: x.ndim - len(shard.shape)]
    whole = as_sharded("", shard.param)
    offset = [a + b for a, b in zip(whole.global_offset, shard.offset)]
    vars(x)["_block"] = (*leading, *whole.global_shape), (*[0] * len(leading), *offset)
    return x


class GroupSharded(Wrapper):
    """With `keeps_weights`, only a step drops them, and otherwise the end of each layer's call."""

    def __init__(
        self, layers: Layer, group: Group | None, dp_group: Group | None, keeps_weights: bool
    ) -> None:
        ranks, replicas = _ranks_of(group), _ranks_of(dp_group or _alone())
        if isinstance(layers, DataParallel):  # the shards average the gradients instead
            if (count := _ranks_of(layers.group).size) != ranks.size * replicas.size:
                raise ValueError(
                    f"group_sharded_parallel: the model averages over {count} ranks, but `group` "
                    f"and `dp_group` cover {ranks.size * replicas.size}. Pass both."
                )
            layers._stop_averaging()
            layers = layers._layers
        super().__init__(layers)
        self.group, self._keeps_weights = group, keeps_weights
        for each in [group] if dp_group is None else [group, dp_group]:
            sync_params_buffers(layers, each, each.ranks[0] if each else 0)
        self._held: dict[Shard, None] = {}
        common = [x for x in layers.parameters() if not getattr(x, "no_sync", False)]
        self._shards = {x: Shard(x, ranks, replicas, self._held) for x in common}
        for shard in self._shards.values():
            _place_in_whole(shard.piece, shard)
            shard.watch()
        if not keeps_weights:
            for layer in layers.sublayers(include_self=True):
                layer.register_forward_post_hook(self.__after_layer)
            self._release()

    def _release(self) -> None:
        for shard in list(self._held):
            shard.keep_changes()
            shard.forget()

    def __after_layer(self, *call: Any) -> None:
        if not (state.mode.traces or state.mode.defers):
            self._release()

    def __hooks(self) -> Any:
        """The tape keeps no weight, and backward gathers each again."""
        outer_pack, outer_unpack = state.saved_hooks or (Saved, lambda x: x.restore("an op", None))

        def pack(x: Tensor) -> Any:
            return next(
                (shard for shard in self._held if shard.holds(x._data)), None
            ) or outer_pack(x)

        def unpack(saved: Any) -> Tensor:
            return wrap(saved.gathered()) if type(saved) is Shard else outer_unpack(saved)

        return pack, unpack

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        for shard in self._shards.values():
            shard.watch()
        if self._keeps_weights:
            self.get_all_parameters()
            return self._layers(*inputs, **kwargs)
        with scoped(saved_hooks=self.__hooks()):
            result = self._layers(*inputs, **kwargs)
        self.__after_layer()
        return result

    def get_all_parameters(
        self, convert2cpu: bool = False, with_freeze_param: bool = False
    ) -> None:
        """Give every rank the whole weights, until the next call or step. All ranks call this."""
        for param in self._shards:
            _ = param._data

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """The whole state. With `p_g_os` all ranks call this."""
        self.get_all_parameters()
        return super().state_dict(*args, **kwargs)

    def sharded_state_dict(self, *args: Any, **kwargs: Any) -> ShardedStateDict:
        """This rank's pieces, for a checkpoint to save or fill."""
        found = super().sharded_state_dict(*args, **kwargs)
        for key, weight in found.items():
            if shard := self._shards.get(weight.local_tensor):
                shard.keep_changes()
                found[key] = as_sharded(key, shard.piece)
                found[key]._loaded = shard.forget
        return found

    def _set_reduce_overlap(self, overlap: bool) -> None:
        """A hint."""


class GroupShardedOptimizer(ParallelOptimizer):
    """Steps the pieces. Its state has the shapes of this rank's."""

    use_main_grad = True  # where a `MixPrecisionLayer` has made one

    def __init__(self, optimizer: Any, model: GroupSharded) -> None:
        inner = getattr(optimizer, "_inner_opt", optimizer)
        before = inner.state_dict() if inner._slots else None
        for group in inner._groups():
            pieces = [model._shards[x].piece if x in model._shards else x for x in group["params"]]
            group["params"][:] = pieces
        inner._slots.clear()
        super().__init__(optimizer, _alone(), model_group(), pipe_group())
        shards = {shard.piece: shard for shard in model._shards.values()}
        vars(self).update(_sharded=model, _shards=shards, _pieces=_ranks_of(model.group))
        if hasattr(clip := inner._grad_clip, "_global_norm"):  # from `fleet.distributed_optimizer`
            clip._global_norm = self._global_norm
        if before is not None:
            self.set_state_dict(before)

    def _norm_groups(self) -> list[Communicator]:
        return [self._model, self._pieces]

    def _copies(self, param: Tensor) -> int:
        is_cut = param in self._shards and self._shards[param].axis is not None
        return super()._copies(param) * (1 if is_cut else self._pieces.size)

    @contextlib.contextmanager
    def _stepping(self) -> Iterator[None]:
        self._sharded._release()
        with super()._stepping():
            yield
        if self._sharded._keeps_weights:
            self._sharded.get_all_parameters()

    def _spread(self) -> Iterator[tuple[str | None, str, Shard]]:
        """The section and key of each entry of the state that has a piece's shape."""
        inner = self._inner_opt
        for slots in self._own_slots():
            if (shard := self._shards.get(piece := slots.param)) is None:
                continue
            single = inner._counter_names if inner._counter_shape(piece) is SINGLE else ()
            for name, (key, x) in zip(inner._by_slot(slots), inner._named(slots).items()):
                if name not in single and x._shape[x.ndim - piece.ndim :] == piece._shape:
                    yield None, key, shard
            yield "master_weights", piece.name, shard

    def _mapped(self, state_dict: Mapping[str, Any], function: Any) -> dict[str, Any]:
        found = {k: dict(v) if k == "master_weights" else v for k, v in state_dict.items()}
        for section, key, shard in self._spread():
            if key in (owner := found if section is None else found.get(section, {})):
                owner[key] = function(owner[key], shard)
        return found

    def state_dict(self) -> dict[str, Any]:
        return self._mapped(super().state_dict(), _place_in_whole)

    def _whole_state_dict(self) -> dict[str, Any]:
        return self._mapped(self.state_dict(), lambda x, shard: wrap(shard.joined(array_of(x))))

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take this rank's pieces, or cut them from the state of whole parameters."""

        def own(x: Any, shard: Shard) -> Any:
            is_whole = tuple(x.shape[len(x.shape) - len(shard.shape) :]) == shard.shape
            return wrap(shard.cut(array_of(ops.to_tensor(x)))) if is_whole else x

        super().set_state_dict(self._mapped(state_dict, own))

    load_state_dict = set_state_dict

    def _set_broadcast_overlap(self, overlap: bool, layers: Any = None) -> None:
        """A hint."""
