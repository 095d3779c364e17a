"""Drawing positions by their weights."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.state import scoped
from oarlock.ops.define import (
    Array,
    Int64,
    IntLike,
    IntScalar,
    Primitive,
    Rule,
    Size,
    Spec,
    Tensor,
    as_int,
    check_choice,
    native,
    public,
    scalar,
    truncated,
    violated,
)
from oarlock.ops.random.generator import (
    mix,
    numpy_generator,
)
from oarlock.ops.random.sampling import (
    draw_unit,
    key_of,
)
from oarlock.ops.shape.reshape import with_shape


class Multinomial(Primitive):
    runs_on_host = True

    def infer(self, key: Spec, weights: Spec, *, count: Size, replacement: bool) -> Spec:
        if weights.ndim not in (1, 2) or violated(count < 1):
            raise ValueError(
                "expected a vector or matrix of weights and at least one sample, got shape "
                f"{list(weights.shape)} and num_samples={count}."
            )
        return Spec((*weights.shape[:-1], count), dtypes.int64)

    def kernel(self, key: Array, weights: Array, *, count: int, replacement: bool) -> Array:
        rows, rng = np.atleast_2d(weights).astype(np.float64), numpy_generator(key)
        if not (valid := (rows >= 0) & (rows < np.inf)).all():
            raise ValueError(f"weights must be finite and at least 0, got {rows[~valid][0]}.")
        needed, possible = 1 if replacement else count, np.count_nonzero(rows, 1)
        if (possible < needed).any():
            raise ValueError(
                f"each row needs {needed} weights above 0, but one has {possible.min()}. "
                "Draw fewer samples, or with replacement."
            )
        found = np.empty((len(rows), count), np.int64)
        for row, chosen in zip(rows, found):
            if replacement or count == 1:
                totals = (row / row.max()).cumsum()
                chosen[:] = (totals / totals[-1]).searchsorted(rng.random(count), "right")
            else:  # the largest of the log weights plus Gumbel noise
                scores = -np.log(row) - rng.gumbel(size=len(row))
                best = scores.argpartition(count - 1)[:count]
                chosen[:] = best[scores[best].argsort()]
        return found.reshape(*weights.shape[:-1], count)


multinomial_op = Multinomial()


@public(method=True)
def multinomial(
    x: Tensor,
    num_samples: IntLike = 1,
    replacement: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Draw positions along the last axis, with chances in proportion to the weights `x`."""
    count = as_int(truncated(num_samples), "num_samples")
    return multinomial_op(key_of(), x, count=count, replacement=bool(replacement))


def _unit_of_seed(seed: Array) -> Array:
    bits = mix(mix(seed.astype(np.uint64)) + np.uint64(1))
    return (bits >> np.uint64(11)) * 2.0**-53


unit_of_seed_op = scalar("unit_of_seed", Rule("i", result=lambda _: dtypes.float64), _unit_of_seed)


@public(method=True)
def top_p_sampling(
    x: Tensor,
    ps: Tensor,
    threshold: Tensor | None = None,
    topp_seed: Tensor | None = None,
    seed: int = -1,
    k: int = 0,
    mode: str = "truncated",
    return_top: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Draw from the likeliest entries of each row of probabilities, whose total reaches `ps`.

    Entries below `threshold` are left out. In "truncated" mode the last entry counts only up to
    `ps`. `topp_seed` has a seed for each row. Returns the probabilities and positions drawn, and
    with `return_top` also those of the `k` likeliest.
    """
    check_choice("mode", mode, ("truncated", "non-truncated"))
    if x.ndim != 2:
        raise ValueError(f"expected a row of probabilities for each draw, got {list(x._shape)}.")
    column = (x._shape[0], 1)
    with scoped(grad_enabled=False):
        order = ops.argsort(x, 1, descending=True)
        chances = ops.cast(ops.take_along_axis(x, order, 1), dtypes.float64)
        totals, limit = ops.cumsum(chances, 1), with_shape(ps, column)
        kept = totals - chances < limit
        if threshold is not None:
            kept = kept & (chances >= with_shape(threshold, column))
        mass = ops.max(ops.where(kept, totals, 0), 1, keepdim=True)
        if mode == "truncated":
            mass = ops.minimum(mass, limit)
        if topp_seed is not None:
            unit = unit_of_seed_op(with_shape(topp_seed, column))
        else:
            unit = draw_unit(column, dtypes.float64, max(seed + 1, 0))
        rank = ops.sum(totals < unit * mass, 1, keepdim=True)
        drawn = ops.take_along_axis(order, rank, 1)
        found = (ops.take_along_axis(x, drawn, 1), drawn)
        return (*found, *ops.topk(x, k)) if return_top else found


# Paddle's op types.


@native()
def multinomial_native(x: Tensor, num_samples: IntScalar = 1, replacement: bool = False) -> Tensor:
    return multinomial(x, num_samples, replacement)


@native(
    slots={name: name for name in ("x", "ps", "threshold", "topp_seed")},
    results=("out", "ids", "topk_scores", "topk_ids"),
    saved=False,
)
def top_p_sampling_native(
    x: Tensor,
    ps: Tensor,
    threshold: Tensor | None,
    topp_seed: Tensor | None,
    seed: Int64 = -1,
    k: int = 0,
    mode: str = "truncated",
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    mode = "truncated" if mode == "truncate" else mode
    chance, drawn, *top = top_p_sampling(x, ps, threshold, topp_seed, seed, k, mode, k != 0)
    chances, positions = top or (chance[:, :0], drawn[:, :0])
    return chance, drawn, chances, positions


@native(pir=False)
def sampling_id_native(x: Tensor, min: float = 0.0, max: float = 1.0, seed: int = 0) -> Tensor:
    """Where each row's running total first passes an even draw from [min, max), or else its end."""
    if x.ndim != 2:
        raise ValueError(f"expected a row of probabilities for each draw, got {list(x._shape)}.")
    level = min + (max - min) * draw_unit((x._shape[0], 1), x.dtype, seed)
    return ops.minimum(ops.sum(ops.cumsum(x, 1) <= level, 1), x._shape[1] - 1)
