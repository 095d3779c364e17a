"""Two logs of the tensor checker, side by side in a spreadsheet."""

import collections
import math
import re
from pathlib import Path
from typing import Any

from paddle.utils import try_import

_FIGURES = "dtype numel num_nan num_inf num_zero max min mean".split()
_REPORT = re.compile(r"op=(.*?), tensor=(.*?)" + "".join(f", {n}=([^,\\s]+)" for n in _FIGURES))


def _reports(path: Any) -> dict[tuple[str, str, int], list[str]]:
    """The figures of each op's tensor, by how often it has come up."""
    logs = sorted(Path(path).glob("worker_*")) if Path(path).is_dir() else [Path(path)]
    seen: collections.Counter[tuple[str, str]] = collections.Counter()
    found = {}
    for log in logs:
        for op, tensor, *figures in _REPORT.findall(log.read_text("utf-8", "replace")):
            seen[op, tensor] += 1
            found[op, tensor, seen[op, tensor]] = figures
    if not found:
        raise ValueError(
            f"compare_accuracy: {path} has no reports. Run with a TensorCheckerConfig that has "
            "debug_mode=DebugMode.CHECK_ALL and this output_dir."
        )
    return found


def _cells(figures: list[str] | None) -> list[Any]:
    if figures is None:
        return [None] * len(_FIGURES)
    dtype, *numbers = figures
    return [dtype, *(float(text) if math.isfinite(float(text)) else text for text in numbers)]


def compare_accuracy(
    dump_path: Any,
    another_dump_path: Any,
    output_filename: Any,
    loss_scale: float = 1,
    dump_all_tensors: bool = False,
) -> None:
    """Write an Excel sheet of what the tensor checker logged in two runs. It needs xlsxwriter.

    A row has one call of an op in both runs. It is red if either has a NaN or an infinity.
    """
    if dump_all_tensors or loss_scale != 1:
        raise NotImplementedError(
            "compare_accuracy: the logs hold no elements and do not mark gradients, so "
            "dump_all_tensors and loss_scale are not supported. Leave them out."
        )
    runs = _reports(dump_path), _reports(another_dump_path)
    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with try_import("xlsxwriter").Workbook(str(output_filename), options) as book:
        sheet, red = book.add_worksheet(), book.add_format({"font_color": "red"})
        titles = [f"{name} {run}" for run in (1, 2) for name in _FIGURES]
        sheet.write_row(0, 0, ["op", "tensor", "call", *titles])
        for row, key in enumerate(runs[0] | runs[1], 1):
            if row >= sheet.xls_rowmax:
                raise ValueError("compare_accuracy: too many rows for Excel. Set a debug_step.")
            first, second = (_cells(run.get(key)) for run in runs)
            bad = any(first[2:4] + second[2:4])
            sheet.write_row(row, 0, [*key, *first, *second], red if bad else None)
