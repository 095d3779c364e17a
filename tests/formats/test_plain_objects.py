"""Objects of the program's own classes in checkpoints: rebuilt, with none of their code run."""

import argparse
import collections
import enum
import io
import pickle
import sys
import types
import typing
from dataclasses import dataclass, field

import numpy as np
import pytest

import paddle

CALLS = []


def noted(name):
    def method(self, *args):
        CALLS.append(name)
        return 0

    return method


class Mode(enum.Enum):
    FAST = "fast"
    PAIR = (1, 2)


class Stage(enum.IntFlag):
    TRAIN = 1
    TEST = 2


@dataclass
class Settings:
    rate: float
    mode: Mode
    sizes: list = field(default_factory=list)

    def __post_init__(self):
        CALLS.append("post_init")

    @dataclass(frozen=True, slots=True)
    class Size:
        width: int


@dataclass(slots=True)
class Slotted:
    value: object


class Point(typing.NamedTuple):
    x: object
    y: object


class Arguments(argparse.Namespace):
    pass


class Bag(types.SimpleNamespace):
    pass


class Options(dict):
    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setitem__(self, key, value):
        CALLS.append("setitem")
        super().__setitem__(key, value)


class Watched:
    __hash__, __index__, __len__, __iter__ = map(noted, ["hash", "index", "len", "iter"])


class Restored:
    def __setstate__(self, state):
        CALLS.append("setstate")


class Closing:
    __del__ = noted("del")


class Reduced:
    def __init__(self, *reduction):
        self.reduction = reduction

    def __reduce__(self):
        return self.reduction


def loaded(data):
    CALLS.clear()
    try:
        return paddle.load(io.BytesIO(data))
    finally:
        assert CALLS == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("protocol", [2, 4])
def test_plain_objects_come_back(protocol):
    value = [Settings(0.1, Mode.FAST, [Mode.PAIR]), Slotted(3), Point(1, 2), Arguments(a=1)]
    value += [Bag(b=2), Options(c=Options(d=3)), {Mode.FAST: Stage.TRAIN | Stage.TEST}]
    value += [np.float32, Settings, *[Settings.Size(3)] * (protocol == 4)]
    paddle.save(value, file := io.BytesIO(), protocol)
    got = loaded(file.getvalue())
    assert got == value and [*map(type, got)] == [*map(type, value)]


def test_tensors_inside_them_are_tensors():
    x = paddle.to_tensor([1.0, 2.0])
    paddle.save(
        [Settings(x, Mode.FAST), Slotted(x), Point(x, 1), Options(w=x)], file := io.BytesIO()
    )
    settings, slotted, point, options = loaded(file.getvalue())
    for got in (settings.rate, slotted.value, point.x, options.w):
        assert isinstance(got, paddle.Tensor) and got.tolist() == [1, 2]


def test_an_enum_by_its_name():
    assert loaded(pickle.dumps(Reduced(getattr, (Mode, "FAST")))) is Mode.FAST


@pytest.mark.parametrize(
    "make",
    [
        Restored,
        Closing,
        collections.UserList,
        lambda: Reduced(Settings, (0.1, None)),
        lambda: Reduced(getattr, (Settings, "__post_init__")),
        lambda: Reduced(Mode, ("other",)),
        lambda: {Watched(): 1},
        lambda: {(1, (Watched(),))},
        lambda: frozenset([Watched()]),
        lambda: Reduced(set, ([Watched()],)),
        lambda: Reduced(collections.defaultdict, (Watched,)),
        lambda: Reduced(*np.empty(0).__reduce__()[:2], (1, (0,), np.dtype("i1"), False, Watched())),
    ],
)
def test_what_would_run_a_classs_code_is_refused(make):
    with pytest.raises(ValueError, match="allow="):
        loaded(pickle.dumps(make()))


def test_nothing_is_imported_for_a_class(tmp_path, monkeypatch):
    (tmp_path / "my_settings.py").write_text("class Settings: pass")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match="import it first"):
        loaded(b"\x80\x02cmy_settings\nSettings\n)\x81.")
    assert "my_settings" not in sys.modules
