"""Pairing two sets of boxes."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.core.dtypes import int32
from oarlock.ops.define import Array, Primitive, Spec, Tensor, check_choice, native
from oarlock.ops.define.checks import check_floats
from oarlock.ops.detection.boxes import corners_of

LEAST_SIMILARITY = 1e-6


class BipartiteMatch(Primitive):
    """Each column's row or -1, and their similarity. The most similar pairs are made first."""

    runs_on_host = True
    widens = True

    def infer(
        self, similarity: Spec, *, match_type: str, dist_threshold: float
    ) -> tuple[Spec, Spec]:
        check_choice("match_type", match_type, ("bipartite", "per_prediction"))
        check_floats(similarity)
        if similarity.ndim != 2:
            raise ValueError(f"expected a matrix of similarities, got {list(similarity.shape)}.")
        shape = 1, similarity.shape[1]
        return Spec(shape, int32), Spec(shape, similarity.dtype)

    def kernel(
        self, similarity: Array, *, match_type: str, dist_threshold: float
    ) -> tuple[Array, Array]:
        usable = np.where(similarity >= LEAST_SIMILARITY, similarity, 0)
        free, rows, found = usable.copy(), np.full(usable.shape[1], -1), np.zeros(usable.shape[1])
        while free.any():
            column, row = divmod(int(free.T.argmax()), len(free))
            rows[column], found[column] = row, free[row, column]
            free[row] = free[:, column] = 0
        if match_type == "per_prediction" and usable.size:  # a row may then have more columns
            best = usable.max(0)
            late = (rows < 0) & (best > 0) & (best >= dist_threshold)
            rows[late], found[late] = usable.argmax(0)[late], best[late]
        return rows[None], found[None]


bipartite_match_op = BipartiteMatch()


@native(results=("ColToRowMatchIndices", "ColToRowMatchDist"), stands_for=bipartite_match_op)
def bipartite_match_native(
    dist_mat: Tensor, match_type: str = "bipartite", dist_threshold: float = 0.5
) -> tuple[Tensor, Tensor]:
    return bipartite_match_op(dist_mat, match_type=match_type, dist_threshold=dist_threshold)


@native(pir=False)
def iou_similarity_native(x: Tensor, y: Tensor, box_normalized: bool = True) -> Tensor:
    """Intersection over union of each pair. Boxes in pixels include their end."""
    if (x.ndim, y.ndim) != (2, 2):
        raise ValueError(f"expected rows of boxes, got {list(x._shape)} and {list(y._shape)}.")

    def area(sides: Tensor) -> Tensor:
        return sides[..., 0] * sides[..., 1]

    with ops.no_grad():
        (low, high), (start, end) = corners_of(x[:, None]), corners_of(y)
        high, end = (corner + float(not box_normalized) for corner in (high, end))
        shared = area(ops.maximum(ops.minimum(high, end) - ops.maximum(low, start), 0))
        return shared / (area(high - low) + area(end - start) - shared + 1e-10)
