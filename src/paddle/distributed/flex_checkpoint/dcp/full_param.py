"""Whole tensors from the ranks' pieces, one at a time, for writing in another format."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.core.tensor import Array, Tensor, array_of, wrap
from paddle.distributed.communication.group import _ranks_of
from paddle.distributed.fleet.base.topology import model_group
from paddle.distributed.flex_checkpoint.dcp._reading import Stored, assembled, held
from paddle.distributed.flex_checkpoint.dcp._rules import Tensors, rewrite
from paddle.distributed.flex_checkpoint.dcp.sharded_weight import ShardedStateDict, ShardedWeight


def _gathered(weight: ShardedWeight, group: Any) -> Stored:
    if weight.local_shape == weight.global_shape:
        return Stored(weight.global_shape, lambda: array_of(weight.local_tensor))
    ranks = _ranks_of(model_group(group))

    def read() -> Array:
        own = weight.global_offset, array_of(weight.local_tensor)
        pieces = ranks.drain().all_gather_object(own, f"the gathering of {weight.key}")
        return assembled(weight.key, weight.global_shape, {at: held(x) for at, x in pieces}).read()

    return Stored(weight.global_shape, read, ranks.size)


def full_param(
    sharded_state_dict: ShardedStateDict, aoa_config: dict[str, Any] | None = None, **kwargs: Any
) -> Iterator[tuple[str, Tensor]]:
    """Yield the name and a copy of each whole tensor that is left after the rules.

    All ranks of `h_group`, by default the tensor-parallel one, must take every item.
    """
    if (kwargs.get("num_splits") or 1) > 1:
        raise NotImplementedError("full_param: num_splits is not supported. Leave it out.")
    group = kwargs.get("h_group")
    tensors: Tensors = {key: _gathered(w, group) for key, w in sharded_state_dict.items()}
    used = rewrite(tensors, aoa_config or {}, {})
    for key, x in tensors.items():
        if x is not None and key not in used:
            yield key, wrap(np.array(x.read(), order="C"))
