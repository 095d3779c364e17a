"""Exported models in real Paddle's predictor as it starts: with oneDNN and its passes on."""

import os
import subprocess

import numpy as np
import pytest

import paddle

pytestmark = pytest.mark.paddle
WITH_ONEDNN = """
import sys, numpy as np
from paddle import inference

predictor = inference.create_predictor(inference.Config("m.json", "m.pdiparams"))
for name in sys.argv[1:]:
    predictor.get_input_handle("x").copy_from_cpu(np.load(name))
    predictor.run()
    np.save(name, predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu())
"""


def test_a_loop_leaves_its_start_alone_from_run_to_run_with_onednn(tmp_path):
    def grown(x):
        y = start = x + 1 if x.mean() > 0 else x * 0.5
        while abs(y).sum() < 200:
            y = y * 2
        return y + start

    class Model(paddle.nn.Linear):
        def forward(self, x):
            return grown(x + self.bias)  # which is zeros

    paddle.jit.save(Model(4, 4), tmp_path / "m", [paddle.static.InputSpec([None, 4], name="x")])
    inputs = {f"{n}.npy": np.full([n, 4], x, "float32") for n, x in ((1, 1), (5, -9), (2, 5000))}
    for name, x in inputs.items():
        np.save(tmp_path / name, x)
    command = [os.environ["PADDLE_PYTHON"], "-c", WITH_ONEDNN, *inputs]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    for name, x in inputs.items():
        np.testing.assert_array_equal(np.load(tmp_path / name), grown(x))
