"""What differs between systems and ways of shipping a program. It is quick enough for wine."""

import json
import os
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import paddle
from paddle import inference, nn
from paddle.static import InputSpec

PROJECT = Path(__file__).parents[1]
X = np.random.default_rng(0).standard_normal([5, 4], np.float32)


def python(*words, cwd, **env):
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, timeout=900)


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "模型 é").mkdir()
    return path


def export(stem):
    layer = nn.Linear(4, 3)
    paddle.jit.save(layer, str(stem), [InputSpec([None, 4], "float32", "x")])
    return X @ layer.weight.numpy() + layer.bias.numpy()


def test_a_network_trains_on_generated_kernels_and_two_threads(in_child):
    said = in_child(
        """
        import numpy as np, paddle
        from oarlock.cpu import threads
        from paddle import nn

        threads.set_count(2)
        paddle.seed(0)
        net = nn.Sequential(nn.Conv2D(3, 16, 3), nn.BatchNorm2D(16), nn.ReLU(), nn.MaxPool2D(2))
        net.extend([nn.Flatten(), nn.Linear(3600, 4)])
        x, labels = paddle.randn([16, 3, 32, 32]), paddle.arange(16) % 4
        adam = paddle.optimizer.Adam(parameters=net.parameters())
        for _ in range(15):
            nn.functional.cross_entropy(net(x), labels).backward()
            adam.step()
            adam.clear_grad()
        print(net(x).argmax(1).tolist() == labels.tolist(), threads.state[threads.STARTED])
        """,
        OARLOCK_CPU="",
    )
    assert said == "True 1"


def test_a_checkpoint_is_replaced_while_its_tensors_are_in_use(folder):
    path = str(folder / "最好.pdparams")
    paddle.save({"w": paddle.to_tensor(X)}, path)
    first = paddle.load(path)
    paddle.save({"w": first["w"] * 2}, path)
    np.testing.assert_array_equal(first["w"], X)
    np.testing.assert_array_equal(paddle.load(path)["w"], X * 2)
    assert os.listdir(folder) == ["最好.pdparams"]


def test_a_checkpoint_is_replaced_while_a_reader_has_it_open(folder):
    paddle.save({"epoch": 1}, path := folder / "last.pdparams")
    with open(path, "rb"):
        paddle.save({"epoch": 2}, path)
    assert paddle.load(path) == {"epoch": 2} and os.listdir(folder) == ["last.pdparams"]


@pytest.mark.skipif(os.name != "nt", reason="elsewhere nobody can lock a file against a rename")
def test_a_checkpoint_is_kept_when_its_file_is_locked(folder):
    import _winapi

    paddle.save({"epoch": 1}, path := folder / "last.pdparams")
    lock = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
    with pytest.raises(PermissionError, match="The new file is"):
        paddle.save({"epoch": 2}, path)
    _winapi.CloseHandle(lock)
    assert [paddle.load(file)["epoch"] for file in sorted(folder.iterdir())] == [1, 2]


def test_a_model_is_replaced_while_it_is_served(folder):
    config = inference.Config(f"{folder}/m.json", f"{folder}/m.pdiparams")
    served = [(export(folder / "m"), inference.create_predictor(config)) for _ in range(2)]
    for want, predictor in served:
        np.testing.assert_allclose(predictor.run([paddle.to_tensor(X)])[0], want, atol=1e-5)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_data_loader(workers):
    with warnings.catch_warnings(action="ignore"):  # where it has no workers, it says so
        rows = paddle.io.TensorDataset([paddle.to_tensor(X)])
        batches = [
            x.numpy() for (x,) in paddle.io.DataLoader(rows, batch_size=2, num_workers=workers)
        ]
    np.testing.assert_array_equal(np.concatenate(batches), X)


def test_the_command(folder):
    def command(*words):
        main = "import sys; from paddle._command import main; sys.exit(main())"
        return python("-c", main, *words, cwd=folder)

    (folder / "脚本.py").write_bytes("import paddle  # 注释\r\npaddle.no_such_name()\r\n".encode())
    done = command("check", folder)
    assert done.returncode == 1 and b"paddle.no_such_name" in done.stdout
    want = export(folder / "m")
    np.save(folder / "x.npy", X)
    done = command("run", folder / "m.json", folder / "x.npy", "-o", folder / "y.npz")
    assert done.returncode == 0, done.stderr
    (got,) = np.load(folder / "y.npz").values()
    np.testing.assert_allclose(got, want, atol=1e-5)


def test_the_launcher_passes_on_the_arguments_and_the_exit_status(folder):
    script = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(3)"
    (folder / "train.py").write_text(script)
    words = ["--run", "3", "--job", "a b", "--n", '"é"']
    done = python("-m", "paddle.distributed.launch", "train.py", *words, cwd=folder)
    assert (done.returncode, json.loads(done.stdout)) == (3, words)


SERVE = """
import paddle
from paddle import inference

predictor = inference.create_predictor(inference.Config("m.json", "m.pdiparams"))
print(paddle.__file__)
print(predictor.run([paddle.to_tensor({})])[0].tolist())
print(paddle.linalg.inv(paddle.eye(2) * 2).erf().tolist())
"""


def served_from(output, want):
    origin, result, other = output.decode(errors="replace").splitlines()
    np.testing.assert_allclose(json.loads(result), want, atol=1e-5)
    np.testing.assert_allclose(json.loads(other), np.eye(2) * 0.5204999, atol=1e-6)
    return origin


def test_from_a_zip_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "libraries.zip", "w") as archive:
        for file in (PROJECT / "src").rglob("*.py"):
            archive.write(file, file.relative_to(PROJECT / "src"))
    want = export(tmp_path / "m")
    code = f"import sys; sys.path.insert(0, 'libraries.zip'){SERVE.format(X.tolist())}"
    done = python("-c", code, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "libraries.zip" in served_from(done.stdout, want)


@pytest.mark.slow
def test_frozen_by_pyinstaller(tmp_path):
    want = export(tmp_path / "m")
    (tmp_path / "app.py").write_text(SERVE.format(X.tolist()))
    assert python("-m", "PyInstaller", "app.py", cwd=tmp_path).returncode == 0
    done = subprocess.run(tmp_path / "dist/app/app", cwd=tmp_path, capture_output=True, check=True)
    assert "_internal" in served_from(done.stdout, want)
    assert done.stderr == b""  # so the kernels were generated


def test_ocr_of_a_page(folder):
    pytest.importorskip("rapidocr_paddle")
    lines = ["Invoice 2041", "Total 318.50"]
    page = Image.new("RGB", (480, 200), "white")
    ImageDraw.Draw(page).text(
        (30, 30), "\n".join(lines), "black", ImageFont.load_default(44), spacing=30
    )
    page.save(folder / "页.png")
    script = PROJECT / "examples/ocr.py"  # which must write UTF-8 whatever the code page is
    done = python(script, folder / "页.png", cwd=folder, PYTHONIOENCODING="cp037")
    assert done.returncode == 0 and done.stderr == b"", done.stderr
    read = ["".join(line.split()[1:]) for line in done.stdout.decode().splitlines()]
    assert read == [line.replace(" ", "") for line in lines]
