"""A whole graph comes from the code and the layers as they are now."""

import importlib
import sys
import types
import zipfile

import pytest

import paddle
from paddle import nn
from paddle.static import InputSpec

BRANCH = "def scale(x):\n    return x * {} if x.sum() > 0 else x\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("edited", None)


def exported(function, folder):
    paddle.jit.save(function, folder / "m", [InputSpec([1])])
    return paddle.jit.load(folder / "m")(paddle.ones([1])).item()


def test_export_follows_a_reload(folder):
    (folder / "edited.py").write_text(BRANCH.format(2))
    assert exported((module := importlib.import_module("edited")).scale, folder) == 2
    (folder / "edited.py").write_text(BRANCH.format(100))
    assert exported(importlib.reload(module).scale, folder) == 100


def test_export_ignores_an_edit_that_was_not_reloaded(folder):
    (folder / "edited.py").write_text("def scale(x):\n    return x * 3\n")
    module = importlib.import_module("edited")
    (folder / "edited.py").write_text("def scale(x):\n    return x + 3\n")
    with pytest.warns(UserWarning, match="has changed since scale was imported"):
        assert exported(module.scale, folder) == 3


def test_export_finds_source_in_a_zip_file(folder, monkeypatch):
    with zipfile.ZipFile(folder / "app.zip", "w") as archive:
        archive.writestr("edited.py", BRANCH.format(5))
    monkeypatch.syspath_prepend(folder / "app.zip")
    assert exported(importlib.import_module("edited").scale, folder) == 5


def test_pruning_keeps_the_branch_that_was_declared(tmp_path):
    def score(x, target, doubled=False):
        y = x * 2 if doubled else x
        return y, y - target

    x, target = InputSpec([1], name="x"), InputSpec([1], name="target")
    function = paddle.jit.to_static(score, [x, target, True], full_graph=True)
    paddle.jit.save(function, tmp_path / "m", [x, True], output_spec=[0])
    assert paddle.jit.load(tmp_path / "m")(paddle.ones([1])).item() == 2


@pytest.mark.parametrize(
    "call",
    [
        lambda flat, deep, x: flat["a"](x),
        lambda flat, deep, x: nn.functional.dropout(x, 1.0, training=flat["a"].training),
        lambda flat, deep, x: deep.parts[0]["a"](x),
        lambda flat, deep, x: deep.parts[0]["a"].forward(x),
    ],
)
def test_a_graph_follows_the_mode_of_a_layer_however_it_is_reached(call):
    layer = nn.Dropout(1.0)
    flat = {"a": layer} if "parts" not in call.__code__.co_names else {}
    deep = types.SimpleNamespace(parts=[{"a": layer}])
    run = paddle.jit.to_static(lambda x: call(flat, deep, x), full_graph=True)
    for training in (True, False, True):
        layer.train(training)
        assert run(paddle.ones([1])).item() == (not training)


def test_the_class_of_a_result_makes_tensors():
    run = paddle.jit.to_static(lambda x: (y := x * 2) + type(y)([1.0]))
    assert run(paddle.ones([1])).item() == 3


@pytest.mark.filterwarnings("error:.*has changed since")
def test_an_inner_function_is_not_taken_for_an_edit(folder):
    source = "def scale(x):\n    def doubled(y):\n        return y * 2\n    return doubled(x)\n"
    (folder / "edited.py").write_text(source)
    assert exported(importlib.import_module("edited").scale, folder) == 2
