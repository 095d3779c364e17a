"""Arrays with the lengths of the sequences in them, as Paddle 1 had. No op takes one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.core.places import PlaceLike
from paddle.static.scope import DenseTensor


def create_lod_tensor(
    data: Any, recursive_seq_lens: Sequence[Sequence[int]], place: PlaceLike
) -> DenseTensor:
    """Return the rows of `data`, an array or a list of sequences, after checking their lengths."""
    rows = np.concatenate(data)[:, None] if isinstance(data, list) else np.asarray(data)
    counts = [*map(len, recursive_seq_lens[1:]), len(rows)][: len(recursive_seq_lens)]
    if [*map(sum, recursive_seq_lens)] != counts:
        raise ValueError(
            f"create_lod_tensor: the lengths {recursive_seq_lens} do not sum to {len(rows)} rows."
        )
    (tensor := DenseTensor()).set(rows, place)
    return tensor
