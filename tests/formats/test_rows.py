"""Every row of the op table is saved and loaded, and every native op has a row."""

import json

import pytest
from table import check_results, rows, run, save, saved_cases, saved_dtype, serve

from oarlock.core.modes import Mode, within
from oarlock.ops.define.native import all_natives, find

ROWS = rows()


@pytest.mark.parametrize("op", [pytest.param(op, id=f"{f}-{op.name}") for f, op in ROWS])
def test_a_saved_row_gives_its_reference(op, tmp_path):
    for at, arrays in enumerate(saved_cases(op)):
        for unknown in [False, True][: 1 + (op.unknown_dims and op.saves_unknown and not at)]:
            save(op, arrays, tmp_path / "model", unknown)
            for results in serve(tmp_path / "model", arrays):
                check_results(op, saved_dtype(op), results, arrays, 2)


class Noting(Mode):
    def __init__(self):
        self.called = set()

    def call_native(self, native, args, kwargs):
        self.called.add(native)
        return super().call_native(native, args, kwargs)


def test_every_native_op_has_a_row(tmp_path):
    """A row calls it, or is saved as it, and so compares it with its reference when loaded."""
    noting = Noting()
    for _, op in ROWS:
        arrays = saved_cases(op)[0]
        with within(noting):
            run("eager", op.call, arrays)
        save(op, arrays, tmp_path / "model")
        (block,) = json.loads((tmp_path / "model.json").read_bytes())["program"]["regions"][0][
            "blocks"
        ]
        noting.called.update(find(item["#"][2:]) for item in block["ops"])
    assert sorted(op.name for op in all_natives() if op not in noting.called) == []
