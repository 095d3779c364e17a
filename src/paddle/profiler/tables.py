"""Events as tables."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Sequence

from paddle.profiler.events import OPERATOR, STEP, USER, Event

NANOSECONDS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}


class SortedKeys(enum.Enum):
    """The time by which a table's rows are ordered."""

    CPUTotal = 0
    CPUAvg = 1
    CPUMax = 2
    CPUMin = 3


class SummaryView(enum.Enum):
    """The tables of a summary: steps, ops, and `RecordEvent`s."""

    OverView = 1
    OperatorView = 5
    UDFView = 8


KINDS = {SummaryView.OverView: STEP, SummaryView.OperatorView: OPERATOR, SummaryView.UDFView: USER}


def _own_times(events: Sequence[Event]) -> list[tuple[Event, int]]:
    """Each event with its time outside the events that it holds."""
    ordered = sorted(events, key=lambda event: (event.thread, event.start, -event.end))
    own = [event.end - event.start for event in ordered]
    around: list[int] = []
    for at, event in enumerate(ordered):
        while around and (
            ordered[around[-1]].thread != event.thread or ordered[around[-1]].end < event.end
        ):
            around.pop()
        if around:
            own[around[-1]] -= event.end - event.start
        around.append(at)
    return list(zip(ordered, own))


def table(
    events: Sequence[Event], view: SummaryView, key: SortedKeys, by_thread: bool, unit: str
) -> str:
    """The share is of the sum of the rows' own times. Without events the table is empty."""
    groups = defaultdict(list)
    for event, own in _own_times([event for event in events if event.kind == KINDS[view]]):
        name = event.name.partition("#")[0] if event.kind == STEP else event.name
        name += " *" * event.is_reference + f" (thread {event.thread})" * by_thread
        groups[name].append((event.end - event.start, own))
    rows = []
    for name, pairs in groups.items():
        times, owns = zip(*pairs)
        spent = [sum(times), sum(times) / len(times), max(times), min(times), sum(owns)]
        rows.append((name, len(times), spent))
    rows.sort(key=lambda row: row[2][key.value], reverse=key is not SortedKeys.CPUMin)
    if not rows:
        return ""
    whole, width = sum(row[2][-1] for row in rows) or 1, max(4, *map(len, groups))
    heads = "".join(f"{head:>14}" for head in ("Total", "Avg", "Max", "Min", "Own"))
    lines = [f"{KINDS[view]} summary, in {unit}", f"{'Name':<{width}}{'Calls':>8}{heads}   Share"]
    for name, calls, spent in rows:
        cells = "".join(f"{each / NANOSECONDS[unit]:>14.3f}" for each in spent)
        lines.append(f"{name:<{width}}{calls:>8}{cells}{spent[-1] / whole:>8.1%}")
    if view is SummaryView.OperatorView and any(event.is_reference for event in events):
        lines.append("* ran its reference kernel, in NumPy or SciPy")
    return "\n".join(lines)
