"""`oarlock bench --profile`: a model's kernels by time, beside what this machine can do."""

from __future__ import annotations

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.ops.define.observers import Cost, cost_kernels
from paddle._command.text import table

SHOWN = 20  # rows
SIDE, STREAMED = 1024, 1 << 25  # of the product, and the floats of the sum, that set the limits


class Limits(NamedTuple):
    """In each second."""

    multiplications: float
    bytes: float


def _best_time(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_limits() -> Limits:
    matrix, vector = ops.ones([SIDE, SIDE], "float32"), ops.ones([STREAMED], "float32")
    product, total = _best_time(lambda: matrix @ matrix), _best_time(lambda: ops.sum(vector))
    return Limits(SIDE**3 / product, 4 * STREAMED / total)


def _recorded(run: Callable[[], Any]) -> list[Cost]:
    costs: list[Cost] = []
    cost_kernels(costs.append)
    try:
        run()
    finally:
        cost_kernels(None)
    return costs


def _row(name: str, runs: Sequence[Sequence[Cost]], limits: Limits) -> tuple[float, list[str]]:
    seconds, costs = statistics.median(sum(c.seconds for c in run) for run in runs), runs[0]
    least = {
        "arithmetic": sum(c.multiplications for c in costs) / limits.multiplications,
        "memory": sum(c.bytes for c in costs) / limits.bytes,
    }
    bound = max(least, key=least.__getitem__)
    name = f"{name if len(name) <= 56 else name[:53] + '...'}{' *' * costs[0].is_reference}"
    return seconds, [name, f"{len(costs):5}", f"{least[bound] / seconds:4.0%} of {bound}"]


def profile(run: Callable[[], Any], runs: int) -> None:
    """Kernels of one name and one result's shape share a row."""
    grouped: dict[Any, list[list[Cost]]] = defaultdict(lambda: [[] for _ in range(runs)])
    for at in range(runs):
        for cost in _recorded(run):
            grouped[cost.name, cost.shape][at].append(cost)
    limits = measure_limits()
    print(
        f"\nThis machine: {2 * limits.multiplications / 1e9:.0f} GFLOPS in a large product, "
        f"{limits.bytes / 1e9:.0f} GB/s in a large sum"
    )
    found = [
        (*_row(key[0], [*filter(None, each)], limits), key[1]) for key, each in grouped.items()
    ]
    found.sort(key=lambda row: -row[0])
    total = sum(row[0] for row in found)

    def timed(seconds: float) -> list[str]:
        return [f"{seconds * 1000:8.3f} ms", f"{seconds / total:5.0%}"]

    rows = [["kernel", "result", "calls", f"{'time':>11}", "share", "near the limit"]]
    for seconds, (name, calls, near), shape in found[:SHOWN]:
        rows.append([name, "x".join(map(str, shape)), calls, *timed(seconds), near])
    if rest := found[SHOWN:]:
        rows.append([f"{len(rest)} more", "", "", *timed(sum(row[0] for row in rest)), ""])
    table(rows)
