"""ONNX export, checked by the `onnx` package and run by ONNX Runtime."""

import os
import re
from pathlib import Path

import model_zoo
import numpy as np
import onnx
import onnxruntime
import pytest
import table

import oarlock
import paddle
from oarlock.formats.onnx import document
from paddle import nn
from paddle.static import InputSpec

FIXTURES = Path(__file__).parents[1] / "fixtures" / "models"
X = model_zoo.X
# The ops of the engine that have no ONNX form, at least with some options.
LACKING = """as_complex as_real bincount check_numerics cholesky col2im complex ctc edit_distance
    eig eigh eigvalsh equal_all erfinv fft_c2c fft_c2r fft_r2c gammainc gammaincc gather_tree
    generate_proposals groups histogram i0 i0e i1 i1e imag inverse left_shift lgamma log_determinant
    logcumsumexp logical_right_shift lu matrix_nms max_pool_indices mode_position nextafter
    overlap_add pinv polygamma qr reinterpret resample right_shift rnnt roi_align roi_pool_indices
    round_decimals running_argmax running_argmin solve sum_to svd svdvals triangular_solve
    viterbi bipartite_match multiclass_nms read_file decode_jpeg renumber sample_edges sample_hops
    sample permutation multinomial""".split()
NEED_SIZES = ["conv", "conv_transpose", "recurrence"]  # of their channels or their weights
ROWS = [op for _, op in table.rows()]

pytestmark = pytest.mark.filterwarnings("ignore:export. the model's ops need opset")


@pytest.fixture
def prefix(tmp_path):
    return tmp_path / "模型 1" / "model"


def session(prefix):
    onnx.checker.check_model(f"{prefix}.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(f"{prefix}.onnx", options)


def run(prefix, *arrays):
    own = session(prefix)
    return own.run(None, {x.name: a for x, a in zip(own.get_inputs(), arrays, strict=True)})


def close(got, want):
    for y, z in zip(got, want, strict=True):
        slack = 1e-4 * np.abs(z.astype("d")).max(initial=0)
        np.testing.assert_allclose(y, z, 1e-4, slack, strict=True)


def lacking(error):
    return {item.split()[0].rstrip(".") for item in str(error).partition(": ")[2].split("; ")}


def check_row(prefix, op, case, dtype, opset, unknown):
    arrays = table.make_inputs(op, case, dtype)
    specs = [InputSpec([None] * x.ndim if unknown else x.shape, x.dtype) for x in arrays]
    try:
        paddle.onnx.export(lambda xs: op.call(*xs), prefix, [specs], opset)
    except NotImplementedError as error:
        if unknown and not lacking(error).isdisjoint(NEED_SIZES):
            return check_row(prefix, op, case, dtype, opset, unknown=False)
        projects = op.name.startswith("LSTM") and lacking(error) == {"recurrence"}
        assert projects or not lacking(error).isdisjoint(LACKING)
        return
    with np.errstate(all="ignore"):
        wanted = table.listed(op.ref(*map(table.widen, arrays)))
    dtypes = [y.dtype.name for y in table.run("eager", op.call, arrays)]
    for got, want, kind in zip(run(prefix, *arrays), wanted, dtypes, strict=True):
        if (dtype, kind, got.dtype) == ("float32", "float64", "float64"):
            got, kind = got.astype(dtype), dtype  # what comes before the widening is rounded
        table.assert_close(got, want, kind, 4 * op.tolerance)


def main_dtype(op):
    return next((dtype for dtype in ("float32", "int64") if dtype in op.dtypes), op.dtypes[0])


@pytest.mark.parametrize("op", ROWS, ids=lambda op: op.name)
def test_each_op(prefix, op):
    check_row(prefix, op, op.cases[0], main_dtype(op), 9, op.unknown_dims)


@pytest.mark.slow
@pytest.mark.parametrize("op", ROWS, ids=lambda op: op.name)
def test_each_case_of_each_op(prefix, op):
    for case in op.cases:
        for opset, unknown in ((11, False), (18, op.unknown_dims)):
            check_row(prefix, op, case, main_dtype(op), opset, unknown)


UNEXPORTED = "unary positive products statistics regions matrix_nms proposals".split()
MODELS = [name for name in model_zoo.ZOO if name not in UNEXPORTED]
MODELS += [pytest.param(name, marks=pytest.mark.slow) for name in model_zoo.FAMILIES]


@pytest.mark.parametrize("opset", [9, 18])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_computes_what_its_code_does(prefix, name, opset):
    model, arrays = model_zoo.build(name)
    specs = [InputSpec([None, *x.shape[1:]], x.dtype) for x in arrays]
    tensors = [*map(paddle.to_tensor, arrays)]
    if name in model_zoo.ZOO:
        specs, tensors = [specs], [tensors]
    paddle.onnx.export(model, prefix, specs, opset)
    close(run(prefix, *arrays), model_zoo.flat(model(*tensors)))


def image_network():
    net = nn.Sequential(nn.Conv2D(2, 3, 3, 2, "SAME"), nn.BatchNorm2D(3), nn.Hardswish())
    net.extend([nn.MaxPool2D(3, 2, ceil_mode=True), nn.Upsample(scale_factor=2), nn.Dropout()])
    net.extend([nn.AdaptiveAvgPool2D(3), nn.Flatten(), nn.Linear(27, 2)])
    return net


@pytest.mark.parametrize(
    ("make", "declared", "shapes"),
    [
        (image_network, [None, 2, None, None], [(1, 2, 9, 12), (3, 2, 16, 7)]),
        (lambda: nn.TransformerEncoderLayer(4, 2, 8), [None, None, 4], [(1, 3, 4), (2, 7, 4)]),
        (lambda: nn.LSTM(4, 3, 2, "bidirect"), [None, None, 4], [(1, 3, 4), (2, 7, 4)]),
    ],
)
def test_unknown_sizes_stay_free(prefix, make, declared, shapes):
    paddle.onnx.export(net := make(), prefix, [InputSpec(declared)])
    assert net.training
    net.eval()
    for x in (model_zoo.noise(*shape) for shape in shapes):
        close(run(prefix, x), model_zoo.flat(net(paddle.to_tensor(x))))


@pytest.mark.parametrize("name", model_zoo.SIZE_CASES)
def test_sizes_are_computed_as_in_python(prefix, name):
    function, declared, shapes = model_zoo.SIZE_CASES[name]
    paddle.onnx.export(function, prefix, [InputSpec(declared)])
    for x in (model_zoo.noise(*shape) for shape in shapes):
        close(run(prefix, x), [function(paddle.to_tensor(x)).numpy()])


def test_branches_and_loops_follow_the_input(prefix):
    paddle.onnx.export(model_zoo.branching, prefix, [InputSpec([None, 4])])
    for x in (X + 1, X[:2] - 1, X + 500):
        want, count = x * 2 if x.sum() > 0 else x - 1, 0
        while np.abs(want).sum() < 100:
            want, count = want * 2, count + 1
        close(run(prefix, x), [want, np.array(count)])


@pytest.mark.parametrize("name", ["paddle_pir.json", "paddle_legacy", "oarlock_pir"])
def test_a_saved_model_keeps_its_names(prefix, name):
    expected, loaded = (
        np.load(FIXTURES / "expected.npz"),
        paddle.jit.load(FIXTURES / Path(name).stem),
    )
    paddle.onnx.export(FIXTURES / name, prefix, enable_onnx_checker=True)
    close(run(prefix, expected["x"][:2]), [expected["y"][:2]])
    own = session(prefix)
    assert [x.name for x in own.get_inputs()] == [x.name for x in loaded._input_spec()]
    assert [y.name for y in own.get_outputs()] == [y.name for y in loaded._output_spec()]


@pytest.mark.parametrize("name", ["branching", "by_length", "gru", "sizes", "transformer"])
def test_a_saved_model_with_sizes_and_control_flow(tmp_path, name):
    model_zoo.save(tmp_path, name)
    paddle.onnx.export(tmp_path / name, tmp_path / name)
    arrays, count = [*np.load(tmp_path / f"{name}.npz").values()], len(model_zoo.ZOO[name]) - 1
    close(run(tmp_path / name, *arrays[:count]), arrays[count:])


def test_a_custom_op_is_exported_as_its_formula(prefix):
    @oarlock.elementwise
    def relu(x, alpha=1.0, *, residual=True):  # the name of one of ours
        wave = paddle.sin(alpha * x) ** 2 / alpha
        return (x + wave if residual else wave), x > 0

    def function(x):
        return *relu(x, x.abs() + 1), relu(x, 2, residual=False)[0]

    want = [X + np.sin((abs(X) + 1) * X) ** 2 / (abs(X) + 1), X > 0, np.sin(2 * X) ** 2 / 2]
    for export in (paddle.onnx.export, paddle.jit.save):
        export(function, prefix, [InputSpec([None, 4])])
    close(run(prefix, X), want)
    close(model_zoo.flat(paddle.jit.load(prefix)(X)), want)


def test_one_error_names_every_op_that_onnx_lacks(prefix):
    def function(x):
        paddle.i0(x)  # no output needs it
        y = paddle.linalg.inv(paddle.lgamma(paddle.lgamma(x)) + 1)
        if y.sum() > 0:
            y = paddle.erfinv(y)
        return y

    with pytest.raises(NotImplementedError) as caught:
        paddle.onnx.export(function, prefix, [InputSpec([2, 2])])
    found = re.findall(r"(\w+)(?: in \w+)? at \S+test_onnx.py:\d+", str(caught.value))
    assert found == ["lgamma", "inverse", "erfinv"]
    assert not prefix.parent.exists()


def test_the_opset_rises_only_as_far_as_needed(prefix):
    def opset(function, asked):
        paddle.onnx.export(function, prefix, [X], asked)
        return onnx.load(f"{prefix}.onnx").opset_import[0].version

    assert [opset(paddle.tanh, asked) for asked in (7, 15)] == [7, 15]
    with pytest.warns(UserWarning, match="need opset 11"):
        assert opset(paddle.round, 10) == 11


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opset_version": 3}, "opset must be from 7"),
        ({"input_spec": None}, "export: the inputs are unknown"),
        ({"quantize": True}, "quantize"),
        ({"path": "folder/"}, "folder/name"),
    ],
)
def test_bad_arguments(prefix, options, message):
    with pytest.raises(ValueError, match=message):
        paddle.onnx.export(nn.Linear(4, 2), **{"path": prefix, "input_spec": [X]} | options)


def test_large_weights_go_beside_the_model(prefix, monkeypatch):
    monkeypatch.setattr(document, "MOST_INLINE_BYTES", 1000)
    paddle.onnx.export(net := nn.Linear(4, 300), prefix, [X])
    assert os.path.getsize(f"{prefix}.onnx") < 1000
    close(run(prefix, X), [X @ net.weight.numpy() + net.bias.numpy()])

    allowed = [os.replace]  # a kill after the new weights arrive leaves no old model to read them
    monkeypatch.setattr(os, "replace", lambda *paths: allowed.pop()(*paths))
    with pytest.raises(IndexError):
        paddle.onnx.export(nn.Linear(4, 300), prefix, [X])
    assert os.listdir(prefix.parent) == ["model.onnx.data"]


def test_a_failed_write_leaves_the_old_file(prefix, monkeypatch):
    paddle.onnx.export(paddle.tanh, prefix, [X])
    monkeypatch.setattr(os, "fsync", lambda file: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        paddle.onnx.export(paddle.exp, prefix, [X])
    assert os.listdir(prefix.parent) == ["model.onnx"]
    close(run(prefix, X), [np.tanh(X)])
