"""What goes to other packages: curves of training, and a sheet of two runs."""

import sys
from unittest import mock

import numpy as np
import pytest

import paddle
from paddle.amp import debugging

SAMPLES = [(np.full(2, n, "float32"), np.array([n % 2])) for n in range(4)]
# What Paddle logs for this run.
CURVE = [("train", 1, 0.693147), ("train", 2, 0.676247), ("eval", 0, 0.673087)]


def fit(callback):
    network = paddle.nn.Linear(2, 2)
    network.weight.set_value(np.eye(2, dtype="float32"))
    model, optimizer = paddle.Model(network), paddle.optimizer.SGD(0.1, network.parameters())
    model.prepare(optimizer, paddle.nn.CrossEntropyLoss())
    data = paddle.io.Subset(SAMPLES, range(4))
    model.fit(data, data, 2, verbose=0, shuffle=False, callbacks=callback)


def test_visualdl(monkeypatch):
    monkeypatch.setitem(sys.modules, "visualdl", package := mock.Mock())
    fit(paddle.callbacks.VisualDL("logs"))
    package.LogWriter.assert_called_once_with("logs")
    assert package.LogWriter().mock_calls == [
        *(
            mock.call.add_scalar(tag=f"{m}/loss", step=s, value=pytest.approx(v, 1e-5))
            for m, s, v in CURVE
        ),
        mock.call.close(),
    ]


def test_wandb(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", package := mock.Mock(run=None))
    fit(paddle.callbacks.WandbCallback("mine", tags=["a"]))
    assert package.init.call_args.kwargs.items() >= {"project": "mine"}.items()
    axes = {"train": "train/step", "eval": "epoch"}
    assert package.init().mock_calls[4:] == [
        *(mock.call.log({axes[m]: s, f"{m}/loss": pytest.approx(v, 1e-5)}) for m, s, v in CURVE),
        mock.call.finish(),
    ]


def test_two_runs_side_by_side(tmp_path):
    pytest.importorskip("xlsxwriter")
    openpyxl = pytest.importorskip("openpyxl")
    for dtype in ("float32", "float16"):
        x = paddle.to_tensor([0, 12], dtype)
        config = debugging.TensorCheckerConfig(
            True, debugging.DebugMode.CHECK_ALL, tmp_path / dtype
        )
        debugging.enable_tensor_checker(config)
        try:
            paddle.exp(x)
        finally:
            debugging.disable_tensor_checker()
    debugging.compare_accuracy(tmp_path / "float32", tmp_path / "float16", tmp_path / "both.xlsx")
    row = dict(zip(*openpyxl.load_workbook(tmp_path / "both.xlsx").active.values, strict=True))
    assert [row[key] for key in ("op", "num_inf 1", "num_inf 2", "max 2")] == ["exp", 0, 1, "inf"]
    assert row["max 1"] == pytest.approx(np.exp(12))
    with pytest.raises(ValueError, match="CHECK_ALL"):
        debugging.compare_accuracy(tmp_path, tmp_path, tmp_path / "none.xlsx")
