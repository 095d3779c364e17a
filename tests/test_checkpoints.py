"""Saving and loading. The files in fixtures/ were written by PaddlePaddle 3.3.1."""

import argparse
import collections
import os
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest

import paddle

FIXTURES = Path(__file__).with_name("fixtures")


def test_paddles_state_dicts():
    with paddle.utils.unique_name.guard():
        layer = paddle.nn.Linear(2, 1)
    layer.set_state_dict(paddle.load(FIXTURES / "linear.pdparams"))
    assert layer.weight.tolist() == [[1], [2]]
    opt = paddle.optimizer.AdamW(
        paddle.optimizer.lr.StepDecay(0.1, 2), parameters=layer.parameters()
    )
    opt.set_state_dict(theirs := paddle.load(FIXTURES / "linear.pdopt"))
    assert list(opt.state_dict()) == list(theirs)
    assert opt.state_dict()["linear_0.w_0_beta1_pow_acc_0"].item() == pytest.approx(0.81)


def test_paddles_nested_object_and_record(tmp_path):
    narrow, empty = paddle.load(FIXTURES / "nested.pdparams")["parts"]
    assert (narrow.dtype, narrow.tolist(), empty.shape) == (paddle.bfloat16, [1, -2.5], [0, 3])
    record = paddle.load(FIXTURES / "record.pdtensor")
    assert record.tolist() == [[0, 1, 2], [3, 4, 5]]
    paddle.save(record, tmp_path / "ours", use_binary_format=True)
    assert (tmp_path / "ours").read_bytes() == (FIXTURES / "record.pdtensor").read_bytes()


@pytest.mark.parametrize("dtype", ["bool", "int64", "bfloat16", "float32"])
def test_safetensors(tmp_path, dtype):
    x = paddle.to_tensor([[1, 0, 1], [1, 1, 0]]).astype(dtype).T
    paddle.save({"x": x}, tmp_path / "x", safetensors=True)
    got = paddle.load(tmp_path / "x")["x"]
    assert (got.dtype, got.tolist()) == (x.dtype, x.tolist())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("protocol", [2, 4])
def test_inert_types(tmp_path, protocol):
    value = [
        argparse.Namespace(data=Path("a")),
        {1},
        np.float32(2),
        range(3),
        collections.defaultdict(int),
    ]
    paddle.save(value, tmp_path / "x", protocol)
    assert paddle.load(tmp_path / "x") == value


def test_other_classes_need_allowing(tmp_path):
    with pytest.warns(UserWarning, match="UserList"):
        paddle.save([collections.UserList([1])], tmp_path / "x")
    with pytest.raises(ValueError, match=r"allow=\[UserList\]"):
        paddle.load(tmp_path / "x")
    assert paddle.load(tmp_path / "x", allow=[collections.UserList]) == [[1]]


def test_loading_calls_nothing(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "x").write_bytes(pickle.dumps(Call()))
    with pytest.raises(ValueError, match="mkdir"):
        paddle.load(tmp_path / "x")
    assert os.listdir(tmp_path) == ["x"]


@pytest.mark.parametrize("name", ["linear.pdparams", "record.pdtensor"])
def test_a_file_cut_short_is_named(tmp_path, name):
    data = (FIXTURES / name).read_bytes()
    for size in range(len(data)):
        (tmp_path / name).write_bytes(data[:size])
        with pytest.raises(ValueError, match=name):
            paddle.load(tmp_path / name)


def test_failed_save_changes_nothing(tmp_path):
    paddle.async_save({"x": paddle.ones([1])}, tmp_path / "x")
    paddle.clear_async_save_task_queue()
    with pytest.raises(TypeError):
        paddle.save([paddle.zeros([1]), threading.Lock()], tmp_path / "x")
    assert (os.listdir(tmp_path), paddle.load(tmp_path / "x")["x"].item()) == (["x"], 1)
