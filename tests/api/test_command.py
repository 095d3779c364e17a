"""The `oarlock` command, and the transcripts in its page of the manual."""

import doctest
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import paddle
from paddle._command import main, profiling
from paddle.static import InputSpec

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
EXPECTED = np.load(FIXTURES / "models" / "expected.npz")  # computed by PaddlePaddle 3.3.1


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    own = shutil.copytree(FIXTURES / "models", tmp_path / "模型 1")
    monkeypatch.chdir(own)
    np.save("x.npy", EXPECTED["x"])
    return own


@pytest.fixture
def oarlock(capsys):
    def call(line, status=0):
        got, (out, err) = main(shlex.split(line)), capsys.readouterr()
        assert got == status, out + err
        if status == 2:
            assert err.startswith("oarlock ") and err.count("\n") == 1
        return err if status == 2 else out

    return call


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def test_the_manual(oarlock):
    page = (ROOT / "docs" / "command.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    Path("train.py").write_text(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1])
    transcripts = re.findall(r"^\$ oarlock (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert {line.split()[0] for line, _ in transcripts} == set(re.findall(r"## (\w+)\n", page))
    for line, want in transcripts:
        got = oarlock(line, status=int(line.startswith("check"))).replace(os.sep, "/")
        want, got = (re.sub(r" +[\d.]+ ms", " ms", text) for text in (want, got))
        assert doctest.OutputChecker().check_output(want, got, doctest.ELLIPSIS), got


def test_a_profile_counts_the_multiplications_of_each_kind_of_product():
    class Net(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.conv, self.up = (
                paddle.nn.Conv2D(4, 8, 3, groups=2),
                paddle.nn.Conv2DTranspose(8, 2, 2),
            )
            self.attend = paddle.nn.MultiHeadAttention(6, 2)

        def forward(self, x):
            return self.attend(self.up(self.conv(x).tanh()).flatten(1, 2))

    paddle.jit.save(Net(), "counted/net", [paddle.static.InputSpec([None, 4, 7, 7])])
    predictor = paddle.inference.create_predictor(paddle.inference.Config("counted", "net"))
    costs = profiling._recorded(lambda: predictor.run([paddle.ones([1, 4, 7, 7])]))
    convolutions, projections, attention = 200 * 18 + 200 * 8, 4 * 12 * 36, 2 * 12 * 12 * 6
    assert sum(cost.multiplications for cost in costs) == convolutions + projections + attention


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("OARLOCK_CPU", "numpy", "turns the generated kernels off"),
        ("OARLOCK_CACHE_DIR", "paddle_pir.json/cache", "The cache is read-only"),
    ],
)
def test_the_doctor_finds_what_slows_an_installation(name, value, advice):
    command = [sys.executable, "-c", "from paddle._command import main; main(['doctor'])"]
    output = subprocess.check_output(command, env=os.environ | {name: value}, text=True)
    assert f"{name}={value}" in output and advice in output.partition("What is slowing it")[2]


def test_the_installed_script_with_any_encoding():
    script = os.path.join(sysconfig.get_path("scripts"), "oarlock")
    command = [script, "inspect", os.path.abspath("paddle_pir.json")]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.splitlines()[-1] == b"unsupported ops: none"


@pytest.mark.parametrize(
    "model",
    ["paddle_pir", "paddle_pir.json", "paddle_legacy.pdmodel", "paddle_legacy.pdiparams", "own"],
)
def test_each_way_to_name_a_model(oarlock, model):
    os.mkdir("own")
    shutil.copy("paddle_pir.json", "own/A.JSON")
    shutil.copy("paddle_pir.pdiparams", "own/A.PDIPARAMS")
    Path("own/config.json").write_text("{}")
    oarlock(f"run {model} x.npy -o y.npz --threads 1")
    close(*np.load("y.npz").values(), EXPECTED["y"])
    assert "unsupported ops: none" in oarlock(f"inspect {model}")


def test_inputs_by_name_and_in_any_layout(oarlock):
    paddle.jit.save(lambda a, b: (a - b, a[:0]), "two", [InputSpec([None, 2])] * 2)
    a, b = np.arange(12, dtype="f").reshape(2, 3, 2) ** 2
    np.save("a=1.npy", np.asfortranarray(a))
    np.save("b.npy", b.astype(">f4"))
    for inputs in ("a=1.npy b.npy", "b=b.npy a=1.npy", "b.npy a=a=1.npy"):
        oarlock(f"run two {inputs} -o y.npz")
        close(np.load("y.npz")["fetch_name_0"], a - b)
    oarlock("run two a=1.npy --threads 1 -o z.npz b.npy")
    close(np.load("z.npz")["fetch_name_0"], a - b)
    np.save("none.npy", a[:0])
    assert "float32[0, 2]" in oarlock("run two none.npy none.npy")


def test_unsupported_ops_are_listed_as_plain_text(oarlock):
    path = Path("paddle_pir.json")
    path.write_text(path.read_text().replace('"1.add"', '"1.new"').replace("1.matmul", r"1.\u001b"))
    assert oarlock("inspect paddle_pir", 1).endswith("unsupported ops: \\x1b, new\n")
    assert "\\x1b, new" in oarlock("run paddle_pir x.npy", 2)


def test_inspect_checkpoints(oarlock):
    state = {"net": {"w": paddle.ones([2, 3], "bfloat16")}, "epoch": 3, "losses": [0.5] * 99}
    state["loop"] = state
    paddle.save([state], "state.pdparams")
    rows = [line.split() for line in oarlock("inspect state.pdparams").splitlines()]
    assert ["0.net.w", "bfloat16[2,", "3]"] in rows and ["0.epoch", "3"] in rows
    assert " ".join(rows[-1]) == "1 tensor, 6 elements, 12 bytes"
    total = oarlock("inspect paddle_pir").partition("weights: ")[2].splitlines()[0]
    os.rename("paddle_pir.pdiparams", "alone.pdiparams")
    assert oarlock("inspect alone.pdiparams").splitlines()[-1] == total
    assert "paddle_pir.pdiparams is missing" in oarlock("inspect paddle_pir")
    oarlock("run paddle_pir x.npy --weights alone.pdiparams")


@pytest.mark.parametrize("model", ["paddle_legacy", "paddle_pir"])
def test_convert_keeps_values_and_names(oarlock, model):
    before = contents()
    oarlock(f"convert {model} out/new.json")
    oarlock(f"convert {model} {model}.onnx --opset 13")
    assert before.items() <= contents().items()
    old, new = paddle.jit.load(model), paddle.jit.load("out/new")
    close(new(EXPECTED["x"][:2]).numpy(), EXPECTED["y"][:2])
    assert new._input_spec() == old._input_spec()
    (x,), (y,) = old._input_spec(), old._output_spec()
    assert new._output_spec()[0].name == y.name
    session = onnxruntime.InferenceSession(f"{model}.onnx")
    close(*session.run([y.name], {x.name: EXPECTED["x"]}), EXPECTED["y"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect nothing", "no file, folder or model at nothing"),
        ("inspect x.npy", "x.npy is damaged or is not a checkpoint"),
        ("inspect empty", "it is empty"),
        ("inspect cut.json", "cut.json is damaged"),
        ("inspect .", "holds 4 models"),
        ("inspect code.pdparams", "could run code"),
        ("inspect paddle_pir --weights empty", "empty is damaged"),
        ("inspect link.onnx", "writes but does not read"),
        ("run code.pdparams x.npy", "holds no ops"),
        ("run paddle_pir", "takes a .npy file for each"),
        ("run paddle_pir z=x.npy", "'z' is not one of"),
        ("run paddle_pir nothing.npy", "nothing.npy: No such file"),
        ("run paddle_pir expected.npz", "is not a .npy file"),
        ("run paddle_pir empty", "is not a .npy file"),
        ("run paddle_pir objects.npy", "is not a .npy file of numbers"),
        ("run paddle_pir huge.npy", "huge.npy is damaged"),
        ("bench paddle_pir double.npy", "must be float32"),
        ("run paddle_pir x.npy -o y.txt", "must end in .npz"),
        ("run paddle_pir x.npy -o x.npy", "would replace the input x.npy"),
        ("run paddle_pir x.npy -o link.npz", "would replace the input x.npy"),
        ("convert paddle_legacy paddle_legacy.json", "would replace the input"),
        ("convert paddle_pir ./paddle_pir.JSON", "would replace the input"),
        ("convert paddle_pir link.onnx", "would replace the input"),
        ("convert paddle_pir out.pdmodel", "must end in .json or .onnx"),
        ("convert paddle_pir out.json --opset 13", "only for"),
        ("convert paddle_pir out.onnx --opset 99", "opset must be from"),
        ("convert paddle_pir x.npy/out.onnx", "x.npy"),
        ("check nothing.py", "cannot read nothing.py: No such file"),
        ("check paddle_pir.pdiparams", "cannot read"),
        ("check .", "no .py file or notebook"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(oarlock, line, message):
    Path("empty").touch()
    Path("cut.json").write_bytes(Path("paddle_pir.json").read_bytes()[:900])
    Path("code.pdparams").write_bytes(b"\x80\x02cos\ngetcwd\n)R.")
    np.save("objects.npy", np.array([{}]))
    np.save("double.npy", EXPECTED["x"].astype("d"))
    with open("huge.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    os.symlink("x.npy", "link.npz")
    os.link("paddle_pir.pdiparams", "link.onnx")
    before = contents()
    assert message in oarlock(line, 2)
    assert contents() == before


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("import paddle as P\nP.nn.functional.relu(P.ones([1]).gone)\nP.float32.name", []),
        ("import paddle\npaddle.gone.a(paddle.nn.Gone, paddle.gone.b)", ["gone", "nn.Gone"]),
        ("import paddle.nn.functional as F\ndef f(): return F.gone", ["nn.functional.gone"]),
        ("from paddle.nn import Linear, Gone as G\nLinear.gone", ["nn.Gone", "nn.Linear.gone"]),
        ("import paddle.gone.deep\nfrom paddle.other import *", ["gone", "other"]),
        ("import paddle.abs", ["abs"]),
        ("import paddle\nnn = paddle.nn\nnn.Gone", ["nn.Gone"]),
        ("from paddle import nn\ndef f(nn): nn.a\n[nn.b for nn in ()]", []),
        ("from paddle import nn\nclass A:\n nn = 1\n def f(self): nn.Gone", ["nn.Gone"]),
        ("from paddle import nn\ndef f():\n import torch.nn as nn\n nn.Gone", []),
        ("import paddleocr\nfrom .paddle import gone\npaddleocr.gone\n'paddle.gone'", []),
        ("import paddle\npaddle.Tensor.mine = 1\npaddle.Tensor.mine", []),
        ("import paddle\nif hasattr(paddle, 'gone'): paddle.gone", ["gone (optional)"]),
        ("try: from paddle import gone\nexcept ImportError: pass\ngone()", ["gone (optional)"]),
        ("import paddle\ntry: paddle.a\nexcept AttributeError: paddle.b", ["a (optional)", "b"]),
        ("import paddle.distributed.launch.__main__\nraise SystemExit(3)", []),
    ],
)
def test_check_follows_names(oarlock, script, found):
    Path("script.py").write_text(script)
    needed = [name for name in found if "optional" not in name]
    *lines, last = oarlock("check script.py", int(bool(needed))).splitlines()
    short = [line.partition(" (")[0] + " (optional)" * ("(optional" in line) for line in lines]
    assert [line.partition(": paddle.")[2] for line in short] == found
    assert last.startswith(f"{len(needed)} missing")


BOTH = "Paddle 3.3 lacks it too"


@pytest.mark.parametrize(
    ("script", "notes", "status"),
    [
        ("paddle.base.framework.IrNode", "stops the import", 1),
        ("def f(): paddle.base.framework.IrNode", "stops a call", 1),
        ("def f(): paddle.fluid\nclass A(paddle.fluid.Layer): ...", f"stops the import; {BOTH}", 1),
        ("def f(x=paddle.nn.Gone): ...", f"stops the import; {BOTH}", 1),
        ("if __name__ == '__main__': paddle.Tensor.gone", f"stops a call; {BOTH}", 1),
        ("paddle.framework.core.gone", f"stops the import; {BOTH}", 1),
        ("def f(x: paddle.gone): ...\nif TYPE_CHECKING: import paddle.lost", None, 0),
        ("isinstance(x, paddle.XPUPlace)", "not called; unavailable: Oarlock runs on", 0),
        ("from paddle import XPUPlace as X\ndef f(): X(0)", "stops a call; unavailable", 1),
        ("x.y.start_heter_trainer()", "stops a call if it is a member of Executor", 0),
        ("x.start_heter_trainer()\ndef start_heter_trainer(): ...", None, 0),
    ],
)
def test_check_says_what_a_name_stops(oarlock, script, notes, status):
    Path("script.py").write_text(f"from __future__ import annotations\nimport paddle\n{script}")
    *lines, _ = oarlock("check script.py", status).splitlines()
    assert len(lines) == (notes is not None)
    assert all(f"({notes}" in line and (BOTH in line) == (BOTH in notes) for line in lines)


@pytest.mark.parametrize("name", ["detect", "detect.models", "My_Detector"])
def test_check_finds_an_installed_package(oarlock, monkeypatch, name):
    files = {"detect/__init__.py": "raise SystemExit", "detect/models.py": "import paddle.gone"}
    files["my_detector-1.dist-info/METADATA"] = "Name: my-detector"
    files["my_detector-1.dist-info/top_level.txt"] = "detect"
    for path, text in files.items():
        Path("site", path).parent.mkdir(parents=True, exist_ok=True)
        Path("site", path).write_text(text)
    monkeypatch.syspath_prepend("site")
    assert "models.py:1: paddle.gone" in oarlock(f"check {name}", 1)
    assert "cannot read no_such_package" in oarlock("check no_such_package", 2)


@pytest.mark.paddle
def test_check_knows_what_paddle_has(in_child):
    stale = in_child(f"""
        import os, runpy
        from paddle._command.checking import _only_in_paddle
        tool = runpy.run_path({str(ROOT / "tools" / "paddle_names.py")!r})
        asked, listed = tool["only_in_paddle"](os.environ["PADDLE_PYTHON"]), _only_in_paddle()
        print([owner for owner in listed if set(asked.get(owner, ())) - listed[owner]])
    """)
    assert stale == "[]", "run `make paddle-names`"


def test_check_reads_a_folder_as_python_would(capsys):
    text = textwrap.dedent("""\
        # coding: gbk
        import paddle  # 模型
        open("ran", "w"), paddle.gone
    """)
    files = {"a/gbk.PY": text.replace("\n", "\r\n").encode("gbk"), "a/old.py": b"print 1"}
    files |= {"a/b/bom.py": "import paddle.lost".encode("utf-8-sig"), "a/env/pyvenv.cfg": b""}
    files |= dict.fromkeys(["a/env/x.py", "a/.git/x.py"], b"import paddle.unseen")
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
    assert main(["check", "a"]) == 2
    out, err = capsys.readouterr()
    out, err = out.replace(os.sep, "/"), err.replace(os.sep, "/")
    assert [re.split(r" \(|: 2", line)[0] for line in out.splitlines()] == [
        "a/gbk.PY:3: paddle.gone",
        "a/b/bom.py:1: paddle.lost",
        "2 missing names in 2 files",
    ]
    assert "cannot read a/old.py" in err and not os.path.exists("ran")


def test_check_reads_notebooks(capsys):
    sources = [
        "!pip install x \\\n  y\nimport paddle as p\nfiles = !ls\np.ones?",
        None,
        "%%bash\np.unseen (",
        "%%time\nif files:\n    %cd data\n    %time p.gone()",
        "x = (3\n  % 2)\nawait p.lost",
        "def (",
    ]
    cells = [
        {"cell_type": "code" if text else "markdown", "source": (text or "p.x").splitlines(True)}
        for text in sources
    ]
    Path("nb").mkdir()
    Path("nb/a.IPYNB").write_text(json.dumps({"cells": cells}), "utf-8-sig")
    Path("nb/old.ipynb").write_text(json.dumps({"worksheets": []}))
    assert main(["check", "nb"]) == 2
    out, err = (text.replace(os.sep, "/") for text in capsys.readouterr())
    assert [line.partition(" (")[0] for line in out.splitlines()[:2]] == [
        "nb/a.IPYNB:cell 4:4: paddle.gone",
        "nb/a.IPYNB:cell 5:3: paddle.lost",
    ]
    assert "cell 6 of nb/a.IPYNB" in err and "old.ipynb: it is not a notebook" in err


def test_an_archive_stands_for_its_model(oarlock):
    Path("zoo/net").mkdir(parents=True)
    for path in Path().glob("paddle_pir.*"):
        shutil.copy(path, "zoo/net")
    shutil.make_archive("net", "tar", "zoo")
    assert oarlock("run net.tar x.npy") == oarlock("run paddle_pir x.npy")
    assert oarlock("inspect net.tar").split()[2:] == oarlock("inspect paddle_pir").split()[2:]
    oarlock("convert net.tar new.json")
    close(paddle.jit.load("new")(EXPECTED["x"]), EXPECTED["y"])


def test_the_examples_use_only_names_that_exist(oarlock):
    assert oarlock(f"check '{ROOT / 'examples'}'").startswith("0 missing names")
