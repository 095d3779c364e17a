"""Saving and loading. The files in fixtures/ were written by PaddlePaddle 3.3.1."""

import argparse
import collections
import io
import os
import pickle
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from http import HTTPStatus
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import pytest

import paddle

FIXTURES = Path(__file__).parents[1] / "fixtures"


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


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_data_loads_as_pickle_reads_it(protocol):
    shared, cycle = [1], ([],)
    cycle[0].append(cycle)
    value = [
        [2**80, -1.5, 1j, "é", b"\xff", b"", bytearray(b"a"), None, slice(1, 2), (1, 2, 3, 4)],
        [
            frozenset([(1, 2)]),
            collections.deque([1], 3),
            collections.Counter("aab"),
            shared,
            shared,
        ],
        [collections.OrderedDict(a=1), Fraction(3, 4), Decimal("1.5"), datetime.now(UTC), float],
        [np.array(["ab", "c"]), np.array([1, "a"], object), np.zeros(2, [("a", ">i2", 2)])],
        [np.arange(6, dtype=">f4").reshape(2, 3).T, np.arange(2, dtype="<f4"), np.dtype("i1")],
        [np.datetime64(3, "ms"), np.str_("ab"), np.str_(""), np.True_, paddle.int8, cycle],
    ]
    data = pickle.dumps(value, protocol)
    got = paddle.load(io.BytesIO(data), return_numpy=True)
    assert repr(got[:-1] + got[-1][:-1]) == repr(pickle.loads(data)[:-1] + value[-1][:-1])
    assert got[1][3] is got[1][4]


@pytest.mark.parametrize("kind", [PurePosixPath, PureWindowsPath])
def test_a_path_that_another_system_saved(kind):
    data = pickle.dumps(kind("runs/1"), 2).replace(b"Pure", b"")
    assert paddle.load(io.BytesIO(data)) == kind("runs/1")


@dataclass(slots=True)
class Slotted:
    size: int


def test_allowed_classes_keep_their_state():
    value = [Slotted(3), HTTPStatus.OK, collections.UserDict(a=1)]
    assert paddle.load(io.BytesIO(pickle.dumps(value)), allow=map(type, value)) == value


class Reduced:
    def __init__(self, *reduction):
        self.reduction = reduction

    def __reduce__(self):
        return self.reduction


def array(*state):
    return Reduced(*np.empty(0).__reduce__()[:2], state)


RECORD_PAST_ITS_END = Reduced(
    np.dtype,
    ("V8", False, True),
    (3, "|", None, ("a",), {"a": (np.dtype("f8"), 1 << 30)}, 8, 1, 16),
)
HOSTILE = {
    "endless list": Reduced(list, (range(10**12),)),
    "endless bytes": Reduced(bytearray, (10**10,)),
    "endless number": Reduced(Fraction, ("1e999999999",)),
    "missing objects": array(1, (10**6,), np.dtype(object), False, []),
    "record past its end": array(1, (1,), RECORD_PAST_ITS_END, False, bytes(8)),
    "changed dtype object": Reduced(*paddle.int8.__reduce__(), {"itemsize": 64}),
    "one list, copied often": [Reduced(list, args) for args in [([0] * 10**4,)] * 10**4],
    "changed class": b"\x80\x02cargparse\nNamespace\nN}\x8c\x01aK\x01s\x86b.",
    "deep key": b"\x80\x04})" + b"\x85" * 10**6 + b"Ns.",
    "doubling key": b"\x80\x04})" + b"q\0h\0\x86" * 99 + b"Ns.",
    "declared terabyte": b"\x80\x05\x96" + (1 << 40).to_bytes(8, "little"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_file_is_refused(tmp_path, name):
    value = HOSTILE[name]
    (tmp_path / "x").write_bytes(value if isinstance(value, bytes) else pickle.dumps(value))
    with pytest.raises(ValueError, match="x is damaged") as caught:
        paddle.load(tmp_path / "x")
    assert not isinstance(caught.value.__cause__, MemoryError)


def test_a_huge_memo_index_costs_nothing():
    assert paddle.load(io.BytesIO(b"\x80\x04K\x07r\xff\xff\xff\xff.")) == 7


def test_a_failed_background_save_is_told_at_the_exit(in_child):
    told = in_child("""
        import sys, paddle
        sys.stderr = sys.stdout
        open("taken", "w").close()
        paddle.async_save({"w": paddle.ones([2])}, "taken/state.pdparams")
    """)
    assert "Error" in told and "taken" in told


def test_pickles_of_the_first_release_find_what_has_moved():
    path = FIXTURES / "moved_names.pickle"
    stored = pickle.loads(path.read_bytes())
    assert stored["tensor"].tolist() == [1, 2] and stored["state"].current_seed() == 7
    assert stored["functions"] == [paddle.tanh, paddle.split, paddle.nn.functional.interpolate]
    assert paddle.load(str(FIXTURES / "generator_state.pdparams"))["state"] == stored["state"]
