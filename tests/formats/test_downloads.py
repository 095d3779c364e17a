"""Files as people have them: archives, and what a failed download leaves in place of weights."""

import gzip
import io
import itertools
import json
import shutil
import struct
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import inference
from paddle.static import InputSpec

MODELS = Path(__file__).parents[1] / "fixtures" / "models"
EXPECTED = np.load(MODELS / "expected.npz")


def zipped(name):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, b"1")
    return data.getvalue()


WRONG_FILES = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 4\r\n",
    "web page": b"\xef\xbb\xbf\n\n<!DOCTYPE html><html>",
    "server's error": b'{"error": "Invalid username or password."}',
    "PyTorch checkpoint": zipped("model/data.pkl"),
    "zip archive": zipped("model/weights"),
    "tar archive": tarfile.TarInfo("model/weights").tobuf(),
    "compressed archive": gzip.compress(b"weights"),
}


@pytest.mark.parametrize("kind", WRONG_FILES)
@pytest.mark.parametrize("name", ["m.pdparams", "m.json", "m.pdmodel", "m.pdiparams"])
def test_what_stands_in_place_of_a_file_is_named(tmp_path, kind, name):
    shutil.copy(MODELS / "paddle_legacy.pdmodel", tmp_path / "m.pdmodel")
    (tmp_path / name).write_bytes(WRONG_FILES[kind])
    with pytest.raises(ValueError, match=f"{name} is a {kind}"):
        paddle.load(tmp_path / name) if name == "m.pdparams" else paddle.jit.load(tmp_path / "m")


def packed(folder, format, names):
    for name, source in names.items():
        (path := folder / "zoo" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((MODELS / source).read_bytes() if source else b"{}")
    return shutil.make_archive(folder / "模型", format, folder / "zoo")


LAYOUTS = [
    {"a/net.json": "paddle_pir.json", "a/net.pdiparams": "paddle_pir.pdiparams", "a/c.json": ""},
    {
        "m.PDMODEL": "paddle_legacy.pdmodel",
        "m.PDIPARAMS": "paddle_legacy.pdiparams",
        "._m.pdmodel": "",
    },
    {"a/__model__": "paddle_legacy.pdmodel", "a/__params__": "paddle_legacy.pdiparams"},
]


@pytest.mark.parametrize("format", ["tar", "gztar", "zip"])
@pytest.mark.parametrize("names", LAYOUTS)
def test_a_model_runs_from_its_archive(tmp_path, format, names):
    path, x = packed(tmp_path, format, names), paddle.to_tensor(EXPECTED["x"])
    (served,) = inference.create_predictor(inference.Config(path)).run([x])
    for got in (served, paddle.jit.load(path)(x)):
        np.testing.assert_allclose(got, EXPECTED["y"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "names, message",
    [
        ({"best.pdparams": "../linear.pdparams"}, "holds 0 exported models.*best.pdparams"),
        (LAYOUTS[0] | LAYOUTS[1], "holds 2 exported models"),
        ({"m.json": "paddle_pir.json"}, "lacks the weights m.pdiparams"),
    ],
)
def test_an_archive_without_one_whole_model(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        inference.create_predictor(inference.Config(packed(tmp_path, "tar", names)))


@pytest.mark.parametrize("format", ["tar", "gztar", "zip"])
def test_an_archive_cut_short(tmp_path, format):
    path = Path(packed(tmp_path, format, LAYOUTS[0]))
    path.write_bytes(path.read_bytes()[: 8000 if format == "tar" else 600])
    with pytest.raises(ValueError, match=f"the archive .*{path.name}"):
        paddle.jit.load(path)


def test_any_damaged_byte_in_the_headers_of_a_zip_is_named(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "m.zip", "w") as archive:
        archive.writestr("é.json", b"abc")
    whole = path.read_bytes()
    for at, byte in itertools.product(range(len(whole)), (0, 255)):
        path.write_bytes(whole[:at] + bytes([byte]) + whole[at + 1 :])
        with pytest.raises(ValueError, match=r"m\.zip"):
            paddle.jit.load(path)


def test_a_zip_archive_whose_member_is_shorter_than_it_says(tmp_path):
    data = bytearray(zipped("m.pdmodel"))
    struct.pack_into("<II", data, data.index(b"PK\1\2") + 20, 5000, 5000)  # its two sizes
    (tmp_path / "m.zip").write_bytes(data)
    with pytest.raises(ValueError, match=r"the archive .*m\.zip cannot be read: \w"):
        paddle.jit.load(tmp_path / "m.zip")


def test_an_archive_that_outgrows_its_limit(tmp_path):
    entry = tarfile.TarInfo("m.pdiparams")
    entry.size = 1 << 40
    (tmp_path / "m.tgz").write_bytes(gzip.compress(entry.tobuf() + bytes(1024)))
    with pytest.raises(ValueError, match="over 100 times its size"):
        paddle.jit.load(tmp_path / "m.tgz")


def test_a_safetensors_header_whose_length_looks_like_a_pickles_frame():
    entry = {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}
    header = json.dumps({"a": entry}).encode().ljust(0x950480)
    data = struct.pack("<Q", len(header)) + header + struct.pack("<f", 2.5)
    assert paddle.load(io.BytesIO(data))["a"].tolist() == [2.5]


@pytest.mark.parametrize("declared, given", [("int64", "int32"), ("int32", "int64")])
def test_ids_of_the_other_width(tmp_path, declared, given):
    layer = paddle.nn.Embedding(4, 2)
    paddle.jit.save(layer, f"{tmp_path}/m", [InputSpec([None], declared, "ids")])
    predictor = inference.create_predictor(inference.Config(tmp_path))
    (got,) = predictor.run([paddle.to_tensor([3, 1], given)])
    np.testing.assert_array_equal(got, layer.weight.numpy()[[3, 1]])
    if declared == "int32":
        with pytest.raises(ValueError, match="exceed"):
            predictor.run([paddle.to_tensor([2**32 + 1], given)])
    else:
        np.testing.assert_array_equal(
            paddle.jit.load(f"{tmp_path}/m")(paddle.to_tensor([3, 1], given)), got
        )
