"""Rank every row of the op table at a large size, forward and with its gradient, worst first.

A row's lead is PyTorch's time over ours, if PyTorch has the function, gives the same result and
does not just make a view. The others are ranked by their time for each element read or written.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from compare import Worker

HERE = Path(__file__).parent
NOISE = 30e-6  # seconds. A row that is quicker than this only makes a view.
RETIMED = 0.6  # rows with a lower lead take a second turn


def agrees(ours: list[float], theirs: list[float]) -> bool:
    scale = max(theirs[1:], default=0)
    gaps = [abs(a - b) for a, b in zip(ours[1:], theirs[1:])]
    return bool(ours) and ours[:1] == theirs[:1] and max(gaps, default=0) <= 2e-3 * scale


def leads_of(ours: Any, theirs: Any) -> dict[str, float]:
    if not (
        ours
        and theirs
        and not theirs.get("is_view")
        and agrees(ours["fingerprint"], theirs["fingerprint"])
    ):
        return {}
    parts = [part for part in ("forward", "+grad") if part in ours and part in theirs]
    return {part: theirs[part] / ours[part] for part in parts}


def measure(family: str, only: list[str], workers: list[Worker]) -> list[dict[str, Any]]:
    """What each worker says of that family's rows."""

    def ask(worker: Worker, **request: Any) -> dict[str, Any]:
        answer = worker.ask(json.dumps({"family": family, **request}))
        if "error" in answer:
            sys.exit(f"{family}: {answer['error']}")
        return answer

    ours = ask(workers[0], only=only)
    shapes = {name: row["shapes"] for name, row in ours.items() if row}
    if family.startswith("native") or not shapes:  # PyTorch has none of Paddle's op types
        return [ours, {}]
    answers = [ours, ask(workers[1], shapes=shapes)]
    leads = {name: leads_of(ours[name], answers[1][name]) for name in shapes}
    if again := {n: shapes[n] for n in shapes if min(leads[n].values(), default=1) < RETIMED}:
        for worker, rows in zip(workers, answers):
            for name, row in ask(worker, shapes=again).items():
                for part in leads[name].keys() & (row or {}).keys():
                    rows[name][part] = min(rows[name][part], row[part])
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--torch", required=True, metavar="PYTHON")
    parser.add_argument("--only", nargs="+", default=[""], metavar="PART_OF_NAME")
    parser.add_argument("--shown", type=int, default=40, help="rows of each table")
    args = parser.parse_args()
    script = HERE / "op_table_worker.py"
    workers = [Worker(sys.executable, script, "paddle"), Worker(args.torch, script, "torch")]

    paired, alone, fixed = [], [], 0
    for family in sorted(path.stem for path in (HERE.parent / "tests/rows").glob("*.py")):
        if all("/" in part and not part.startswith(f"{family}/") for part in args.only):
            continue
        ours, theirs = measure(family, args.only, workers)
        fixed += sum(row is None for row in ours.values())
        for name, row in filter(lambda item: item[1], ours.items()):
            leads = leads_of(row, theirs.get(name))
            for part in [part for part in ("forward", "+grad") if row.get(part, 0) > NOISE]:
                label = f"{family}/{name}{part.removeprefix('forward')}"
                cells = f"| {label} | {row['shapes'][0]} | {row[part] * 1e3:.2f} |"
                if part in leads:
                    paired.append((leads[part], f"{cells} {theirs[name][part] * 1e3:.2f} |"))
                else:
                    alone.append((row[part] / row["elements"] * 1e9, cells))

    print("| | First operand | Ours, ms | PyTorch | Lead |\n|---|---|--:|--:|--:|")
    for lead, cells in sorted(paired)[: args.shown]:
        print(f"{cells} {lead:.2f} |")
    print("\n| Without a peer | First operand | ms | ns for each element |\n|---|---|--:|--:|")
    for cost, cells in sorted(alone, reverse=True)[: args.shown]:
        print(f"{cells} {cost:.1f} |")
    leads = [lead for lead, _ in paired] or [1]
    print(
        f"\n{len(paired)} timings beside PyTorch: geometric mean "
        f"{statistics.geometric_mean(leads):.2f}, {sum(lead < 0.5 for lead in leads)} below 0.5. "
        f"{len(alone)} have no peer. {fixed} rows have no larger case."
    )


if __name__ == "__main__":
    main()
