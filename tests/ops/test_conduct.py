"""Each row aliases its inputs, and gives them gradients, as it does in real Paddle."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import unchanged
from conduct import differentiated, questions
from table import rows

pytestmark = pytest.mark.paddle

# Operands that get their true gradient here. Paddle has no rule for them, or one that gives zero.
MORE_GRADIENTS = """lerp eigvals lstsq gaussian_nll_loss setitem-mask diag_embed diagonal_scatter
    fill_diagonal_tensor fill_diagonal_tensor_ masked_fill increment variance stft clip_by_norm
    full_with_tensor memcpy_d2h memcpy_h2d copy_to view_slice gammainc gammaincc scale-by-tensor
    gelu[True]""".split()
# Paddle's gradient is wrong: of a count, NaN beside a zero, and for a value that was overwritten.
FEWER_GRADIENTS = ["vector_norm-0", "prod-zero", "assign_out_"]


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    path = tmp_path_factory.mktemp("conduct") / "answers"
    command = [os.environ["PADDLE_PYTHON"], Path(__file__).parents[1] / "conduct.py", path]
    env = os.environ | {"OMP_NUM_THREADS": "1"}  # its threads do not survive a fork
    subprocess.run(command, env=env, capture_output=True, check=True, timeout=600)
    return dict(map(json.loads, path.read_text().splitlines()))


def differences(answers, family, op):
    name = re.sub(r"\(.*", "", op.name)
    for key, (ask, arrays) in questions(op).items():
        if (theirs := answers.get(f"{family}-{op.name} {key}")) is None:
            continue
        ours = ask(op, arrays)
        if ask is differentiated and name in MORE_GRADIENTS:
            ours = [at for at in ours if at in theirs]
        if ask is differentiated and name in FEWER_GRADIENTS:
            theirs = [at for at in theirs if at in ours]
        if ours != theirs:
            yield f"{family}-{op.name} {key}: {ours} here, {theirs} in Paddle"


def test_every_row_aliases_and_differentiates_as_in_paddle(answers):
    """One test, so that Paddle starts once however many workers there are."""
    everything = [*rows(), *unchanged.ROWS]
    asked = sum(len(questions(op)) for _, op in everything)
    assert len(answers) > 0.7 * asked, "Paddle refused too many to show anything"
    found = [line for family, op in everything for line in differences(answers, family, op)]
    assert not found, "\n".join(found)
