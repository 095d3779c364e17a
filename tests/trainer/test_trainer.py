"""PaddleFormers' Trainer gives one rank's losses on two."""

import json
import sys

import numpy as np
import pytest
from jobs import RANKS, launcher, passes

SCRIPT = RANKS / "formers.py"
LAYOUTS = {
    "data": {},
    "os": {"sharding": "stage1", "sharding_parallel_size": 2},
    "os_g": {"sharding": "stage2", "sharding_parallel_size": 2},
    "p_g_os": {"sharding": "stage3", "sharding_parallel_size": 2},
    "tensor": {"tensor_model_parallel_size": 2},
    "sequence": {"tensor_model_parallel_size": 2, "sequence_parallel": True},
}


def losses(folder, ranks, options):
    command = launcher(ranks, SCRIPT) if ranks > 1 else [sys.executable, SCRIPT]
    passes(folder, command, ranks, OPTIONS=json.dumps(options), HF_HUB_OFFLINE="1")
    return json.loads((folder / "losses.json").read_text())


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return losses(tmp_path_factory.mktemp("alone"), 1, {})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_ranks_give_the_losses_of_one(tmp_path, alone, layout):
    assert alone[-1] < alone[0] - 0.3
    np.testing.assert_allclose(losses(tmp_path, 2, LAYOUTS[layout]), alone, rtol=1e-4)
