"""An optimizer whose parameters are split over ranks, or whose state is."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.collectives.communicator import Communicator
from oarlock.collectives.tensors import broadcast_all, overwrite
from oarlock.core.state import state
from oarlock.core.tensor import Tensor, array_of, edge_of
from oarlock.ops.optimizers.updates import sum_of_squares_op
from paddle.distributed.communication.group import Group, _alone, _ranks_of, get_world_size
from paddle.distributed.flex_checkpoint.dcp._optimizer_state import sharded_state
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedStateDict
from paddle.nn.clip import ClipGradBase, ClipGradByGlobalNorm, ClipGradByNorm, Pairs
from paddle.optimizer import LBFGS, Optimizer


def share_overflows(scaler: Any, groups: Sequence[Group | None]) -> Any:
    """Make a scaler skip a step on all ranks of these groups if any has an overflow."""

    def on_any_rank(holds: bool) -> bool:
        for group in groups:
            holds = any(_ranks_of(group).drain().all_gather_object(holds, "the check for overflow"))
        return holds

    if scaler is not None:
        getattr(scaler, "_inner_scaler", scaler)._on_any_rank = on_any_rank
    return scaler


class _Select(ClipGradBase):
    """Clips as one process with the whole model would, then keeps the pairs that this rank owns."""

    def __init__(self, owner: ParallelOptimizer, clip: Any) -> None:
        self.owner, self.clip = owner, clip

    def _dygraph_clip(self, params_grads: Pairs) -> Pairs:
        pairs = [(p, g) for p, g in params_grads if g is not None]
        by_norm = type(self.clip) in (ClipGradByGlobalNorm, ClipGradByNorm)
        if by_norm and (self.owner._has_split_norms or hasattr(self.clip, "_global_norm")):
            pairs = self._by_whole_norms(pairs)
        elif self.clip is not None:
            pairs = self.clip(pairs)
        self.owner._stepped.update(p for p, _ in pairs)
        return [(p, g) for p, g in pairs if self.owner._owns(p)]

    def _by_whole_norms(self, pairs: Pairs) -> Any:
        clipped = {p: g for p, g in pairs if getattr(p, "need_clip", True)}
        owner = self.owner
        own = [
            sum_of_squares_op(ops.cast(g, "float64")) / owner._copies(p) for p, g in clipped.items()
        ]
        squares = np.array(array_of(ops.stack(own)) if own else [])
        if isinstance(self.clip, ClipGradByGlobalNorm):
            counted = [getattr(p, "is_firstly_shared", True) for p in clipped]  # in one stage
            parts = [
                ops.to_tensor([x]) for x in (squares.sum(where=counted or True), np.float64(0))
            ]
            getattr(self.clip, "_global_norm", owner._global_norm)(*parts)
            squares[:] = sum(parts).item()  # type: ignore[union-attr]
        else:
            for ranks in owner._norm_groups():
                ranks.drain().all_reduce(squares)
        for (p, g), square in zip(clipped.items(), squares):
            if not (norm := math.sqrt(square)) <= self.clip.clip_norm:
                clipped[p] = g * (self.clip.clip_norm / norm)
        return [(p, clipped.get(p, g)) for p, g in pairs]


class ParallelOptimizer:
    """Stands for an optimizer on each rank.

    Each parameter has an owner in the `sharding` group, which alone keeps its state, steps it and
    sends it to the others. Norms for clipping are summed over the `model` and `pipe` groups.
    """

    def __init__(
        self, optimizer: Any, sharding: Group | None, model: Group, pipe: Group | None = None
    ) -> None:
        stepper = optimizer._stepper if isinstance(optimizer, ParallelOptimizer) else optimizer
        optimizer = getattr(optimizer, "_inner_opt", optimizer)
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"expected an optimizer, got {optimizer!r}.")
        vars(self).update(
            _inner_opt=optimizer,
            _stepper=stepper,  # that, or a wrapper of it such as `MixPrecisionOptimizer`
            _sharding=_ranks_of(sharding),
            _model=_ranks_of(model),
            _pipe=_ranks_of(pipe or _alone()),
            _stepped=set(),
            _owners={},
        )
        if isinstance(optimizer, LBFGS) and self._is_spread:
            raise NotImplementedError("LBFGS needs all its state on each rank. Use DataParallel.")
        load = [0] * self._sharding.size
        for param in sorted(optimizer._all_parameters(), key=lambda p: -math.prod(p._shape)):
            owner = self._owners[param] = load.index(min(load))
            load[owner] += math.prod(param._shape) * (edge_of(param) is not None)
        self._drop_foreign_state()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_stepper"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._inner_opt, name, value)

    @property
    def _is_spread(self) -> bool:
        is_watched = hasattr(self._inner_opt._grad_clip, "_global_norm")
        return self._sharding.size > 1 or self._has_split_norms or is_watched

    @property
    def _has_split_norms(self) -> bool:
        return any(ranks.size > 1 for ranks in (self._pipe, *self._norm_groups()))

    def _norm_groups(self) -> list[Communicator]:
        """Those over which one gradient may be spread."""
        return [self._model]

    def _global_norm(self, *squares: Tensor) -> None:
        """Sum squared norms over the whole model, in place. Trainers wrap this, to log the norm."""
        total = np.concatenate([array_of(x) for x in squares])
        for ranks in (*self._norm_groups(), self._pipe):
            ranks.drain().all_reduce(total)
        for x, part in zip(squares, np.split(total, len(squares))):
            overwrite(x, part)

    def _copies(self, param: Tensor) -> int:
        """How many ranks of those groups have the same part of its gradient."""
        return 1 if getattr(param, "is_distributed", False) else self._model.size

    def _owns(self, param: Tensor) -> bool:
        is_wrapper = hasattr(self._inner_opt, "inner_optimizer")  # which every rank steps whole
        return is_wrapper or self._owners.get(param, 0) == self._sharding.rank

    def _drop_foreign_state(self) -> None:
        for param in [p for p in self._inner_opt._slots if not self._owns(p)]:
            del self._inner_opt._slots[param]

    @contextlib.contextmanager
    def _stepping(self) -> Iterator[None]:
        if state.mode.traces and get_world_size() > 1:
            raise NotImplementedError(
                "a static Program trains on one process only. Train eagerly, or with to_static."
            )
        if not self._is_spread:
            yield
            return
        inner = self._inner_opt
        while hasattr(inner, "inner_optimizer"):  # the one that clips
            inner = inner.inner_optimizer
        places = [(vars(inner), "_grad_clip")]
        places += [(group, "grad_clip") for group in inner._groups() if "grad_clip" in group]
        for place, key in places:
            place[key] = _Select(self, place[key])
        self._stepped.clear()
        try:
            yield
        finally:
            for place, key in places:
                place[key] = place[key].clip
        changed = [p for p in inner._all_parameters() if p in self._stepped]
        for rank in range(self._sharding.size):
            own = [p for p in changed if self._owners.get(p, 0) == rank]
            broadcast_all(self._sharding, own, rank)

    def step(self, *args: Any, **kwargs: Any) -> Any:
        with self._stepping():
            return self._stepper.step(*args, **kwargs)

    def minimize(self, *args: Any, **kwargs: Any) -> Any:
        with self._stepping():
            return self._stepper.minimize(*args, **kwargs)

    def apply_gradients(self, params_grads: Pairs) -> Any:
        with self._stepping():
            return self._inner_opt.apply_gradients(params_grads)

    def _own_slots(self) -> list[Any]:
        """The state of each parameter that this rank steps, made now if it has had no step."""
        inner = self._inner_opt
        for group in [] if isinstance(inner, LBFGS) else inner._groups():
            for param in group["params"]:
                if self._owns(param) and edge_of(param) is not None and param not in inner._slots:
                    inner._slots[param] = inner._new_slots(param, group)
        for slots in inner._slots.values():
            for x in slots.targets:
                if hasattr(slots.param, "_cut") and x._shape == slots.param._shape:
                    x._cut = slots.param._cut
        return list(inner._slots.values())

    def state_dict(self) -> dict[str, Any]:
        """This rank's part of the state. It has every key before the first step too."""
        for slots in self._own_slots():
            for x in slots.targets[1:]:
                vars(x)["_has_stage_key"] = self._pipe.size > 1
        return self._inner_opt.state_dict()

    def _whole_state_dict(self) -> dict[str, Any]:
        """On the first rank, the state of all. Every rank calls this."""
        found: dict[str, Any] = {}
        for rank in range((ranks := self._sharding).size):
            own = self.state_dict() if rank == ranks.rank else None
            part = ranks.drain().broadcast_object(own, rank)
            if ranks.rank == 0:
                masters = found.get("master_weights", {}) | part.get("master_weights", {})
                found |= part | ({"master_weights": masters} if masters else {})
        return found

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take this rank's part of the state."""
        self._inner_opt.set_state_dict(state_dict)
        self._drop_foreign_state()

    load_state_dict = set_state_dict

    def sharded_state_dict(self, model_sharded_state_dict: ShardedStateDict) -> ShardedStateDict:
        """This rank's state under the model's keys. Loading a checkpoint into it sets the state."""
        return sharded_state(self._inner_opt, self._own_slots(), model_sharded_state_dict)
