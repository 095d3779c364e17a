"""Each row that real Paddle can export crosses to it and back. `make test-paddle` runs this.

A case counts if Paddle's own export gives the row's reference. Paddle 2.6 and 3.0 only send.
"""

import contextlib
import os
import pickle
import subprocess
from pathlib import Path

import pytest
from table import as_array, check_results, rows, save, saved_cases, saved_dtype, serve

pytestmark = pytest.mark.paddle
ROWS = rows()
TOLERANCE = 10  # times the row's own: Paddle's kernels are less exact


@pytest.fixture(scope="module")
def folder(request, tmp_path_factory):
    """Both sides' files, for the rows that have been selected."""
    items = [item for item in request.session.items if item.module is request.module]
    wanted = [item.callspec.params["at"] for item in items]
    folder = tmp_path_factory.mktemp("crossing")
    for at in wanted:
        for case, arrays in enumerate(saved_cases(op := ROWS[at][1])):
            with contextlib.suppress(NotImplementedError):  # Paddle then finds no file
                save(op, arrays, folder / f"{at}-{case}-ours")
    script = Path(__file__).parents[1] / "crossing.py"
    command, cores = [os.environ["PADDLE_PYTHON"], script, folder], os.cpu_count()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    halves = [
        subprocess.Popen([*command, *map(str, wanted[start::cores])], **quiet)
        for start in range(min(cores, len(wanted)))
    ]
    assert [half.wait() for half in halves] == [0] * len(halves), f"{command} fails"
    return folder


def stored(prefix):
    path = Path(f"{prefix}.result")
    return pickle.loads(path.read_bytes()) if path.exists() else None


def check(op, results, arrays):
    assert not isinstance(results, str), results
    check_results(op, saved_dtype(op), [*map(as_array, results)], arrays, TOLERANCE)


@pytest.mark.parametrize(
    "at", [pytest.param(at, id=f"{f}-{op.name}") for at, (f, op) in enumerate(ROWS)]
)
def test_a_row_crosses_both_ways(folder, at):
    op, counted, reason = ROWS[at][1], 0, ""
    for case, arrays in enumerate(saved_cases(op)):
        theirs, ours = (folder / f"{at}-{case}-{side}" for side in ("theirs", "ours"))
        try:
            check(op, stored(theirs) or "Paddle crashed on an earlier case", arrays)
        except (AssertionError, ValueError) as error:
            reason = reason or str(error).strip()[-300:]
            continue
        counted += 1
        print("case", case, "in", theirs, "and", ours)
        for results in serve(theirs, arrays):
            check(op, results, arrays)
        if (results := stored(ours)) is not None:
            check(op, results, arrays)
    if not counted:
        pytest.skip(f"Paddle cannot export it: {reason}")
