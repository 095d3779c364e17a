"""PaddleFormers' Trainer gives one rank's losses on two."""

import json
import os
import sys

import numpy as np
import pytest
from jobs import RANKS, launcher, passes

SCRIPT = RANKS / "formers.py"
LAYOUTS = {
    "data": {"sharding": ""},
    "os": {"sharding": "stage1", "sharding_parallel_size": 2},
    "os_g": {"sharding": "stage2", "sharding_parallel_size": 2},
    "p_g_os": {"sharding": "stage3", "sharding_parallel_size": 2},
    "tensor": {"sharding": "", "tensor_model_parallel_size": 2},
    "sequence": {"sharding": "", "tensor_model_parallel_size": 2, "sequence_parallel": True},
}
# Over several ranks, the Trainer clips and splits parameters only with 16-bit master gradients.
PRECISIONS = {
    "float32": ({"amp_master_grad": False, "split_param": False, "max_grad_norm": 0}, 1e-4),
    "bfloat16": ({"bf16": True, "fp16_opt_level": "O2"}, 1e-2),
}


def losses(folder, ranks, options):
    command = launcher(ranks, SCRIPT) if ranks > 1 else [sys.executable, SCRIPT]
    env = {"PYTHONPATH": os.environ["FORMERS_PACKAGES"], "HF_HUB_OFFLINE": "1"}
    passes(folder, command, ranks, OPTIONS=json.dumps(options), **env)
    return json.loads((folder / "losses.json").read_text())


@pytest.fixture(scope="module", params=PRECISIONS)
def alone(request, tmp_path_factory):
    return request.param, losses(tmp_path_factory.mktemp("alone"), 1, PRECISIONS[request.param][0])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_ranks_give_the_losses_of_one(tmp_path, alone, layout):
    (options, tolerance), want = PRECISIONS[alone[0]], alone[1]
    assert want[-1] < want[0] - 0.5
    np.testing.assert_allclose(losses(tmp_path, 2, options | LAYOUTS[layout]), want, rtol=tolerance)
