"""What the readers make of files that others wrote: legacy spellings, unknown parts and loops."""

import json

import numpy as np
import pytest
from legacy_programs import op, predictor_of

import paddle
from paddle import inference
from paddle.static import InputSpec

X = np.arange(-3, 3, dtype="float32").reshape(2, 3)


def run_legacy(*ops, x=X, **options):
    return predictor_of(ops, x.ndim, **options).run([paddle.to_tensor(x)])[0].numpy()


def unary(kind, **attributes):
    return op(kind, {"X": "x"}, {"Out": "y"}, **attributes)


def test_bookkeeping_and_fusions_that_are_off_are_hints():
    hints = {"op_role": 0, "use_mkldnn": True, "fuse_relu": False, "X0_threshold": 1.5}
    np.testing.assert_array_equal(run_legacy(unary("relu", **hints)), X.clip(0))


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (unary("relu", sharpness=2), "relu with the attribute sharpness"),
        (unary("abs", fuse_activation="gelu"), "abs with fuse_activation='gelu'"),
        (unary("relu6", threshold=5.0), "relu6 with threshold=5.0"),
        (op("relu", {"X": "x", "Residual": "x"}, {"Out": "y"}), "relu with the input Residual"),
        (unary("relu7"), "relu7"),
    ],
)
def test_what_a_legacy_op_has_beyond_its_declaration_is_named(given, named):
    with pytest.raises(NotImplementedError, match=named):
        run_legacy(given)


@pytest.mark.parametrize(("version", "end"), [(0, None), (2_006_002, None), (3_000_000, -1)])
def test_a_backward_slice_to_minus_one_depends_on_the_version(version, end):
    bounds = {"axes": [1], "starts": [1], "ends": [-1]}
    read = op("strided_slice", {"Input": "x"}, {"Out": "y"}, strides=[-1], **bounds)
    np.testing.assert_array_equal(run_legacy(read, version=version), X[:, 1:end:-1])

    bounds |= {"steps": [-1], "shape": [1], "values": [9]}
    written, want = op("set_value", {"Input": "x"}, {"Out": "y"}, **bounds), X.copy()
    want[:, 1:end:-1] = 9
    np.testing.assert_array_equal(run_legacy(written, version=version), want)


def test_a_legacy_range_of_constants_has_their_dtype():
    bounds = {"Start": 1.0, "End": 6.0, "Step": 2.0}
    made = [
        op("fill_constant", {}, {"Out": n}, shape=[1], dtype=5, value=bounds[n]) for n in bounds
    ]
    counted = op("range", {name: name for name in bounds}, {"Out": "y"})
    np.testing.assert_array_equal(run_legacy(*made, counted), np.float32([1, 3, 5]), strict=True)


def test_an_attribute_of_another_kind_is_damage():
    with pytest.raises(ValueError, match="softmax, the axis 'last' is no int32"):
        run_legacy(unary("softmax", axis="last"))


def test_legacy_inputs_and_attributes_that_later_formats_lack():
    first = op("slice", {"Input": "x"}, {"Out": "a"}, axes=[0, 1], starts=[0, 0], ends=[1, 1])
    scale = op("scale", {"X": "x", "BiasTensor": "a"}, {"Out": "y"}, scale=2.0, bias=9.0)
    np.testing.assert_array_equal(run_legacy(first, scale), X * 2 + X[0, 0])

    means = op("reduce_mean", {"X": "x"}, {"Out": "m"}, dim=[1])
    compare = op("less_than", {"X": "x", "Y": "m"}, {"Out": "y"}, axis=0)
    np.testing.assert_array_equal(run_legacy(means, compare), X.mean(1)[:, None] > X)

    double = op("scale", {"X": "x"}, {"Out": "d"}, scale=2.0)
    close = op("isclose", {"Input": "x", "Other": "d"}, {"Out": "y"}, rtol="0.1", atol="1.5")
    np.testing.assert_array_equal(run_legacy(double, close), np.isclose(X, X * 2, 0.1, 1.5))

    ids = op("cast", {"X": "x"}, {"Out": "i"}, out_dtype=3, in_dtype=5)
    hot = op("one_hot_v2", {"X": "i"}, {"Out": "y"}, depth=2, allow_out_of_range=True)
    np.testing.assert_array_equal(run_legacy(ids, hot), X[..., None] == np.arange(2))


def test_a_legacy_list_starts_empty():
    append = [
        op("lod_array_length", {"X": "all"}, {"Out": "count"}),
        op("write_to_array", {"X": "x", "I": "count"}, {"Out": "all"}),
    ]
    join = op("tensor_array_to_tensor", {"X": "all"}, {"Out": "y"}, axis=1)
    got = run_legacy(*append, *append, join, lists=["all"])
    np.testing.assert_array_equal(got, np.hstack([X, X]))


@pytest.mark.parametrize("axes", [[1], []])
@pytest.mark.parametrize("shape", [(2, 1), (2, 3), (1, 1)])
def test_squeeze_decides_when_it_runs(tmp_path, axes, shape):
    def squeeze(x):
        return paddle.squeeze(x, axes or None) * 2

    x, specs = np.ones(shape, "float32"), [InputSpec([None, None])]
    want = [n for axis, n in enumerate(shape) if n != 1 or (axes and axis not in axes)]
    assert list(run_legacy(unary("squeeze2", axes=axes), x=x).shape) == want
    assert paddle.jit.to_static(squeeze, specs, full_graph=True)(x).shape == want
    paddle.jit.save(squeeze, str(tmp_path / "m"), specs)
    config = inference.Config(str(tmp_path / "m.json"), str(tmp_path / "m.pdiparams"))
    assert inference.create_predictor(config).run([paddle.to_tensor(x)])[0].shape == want


def edited(tmp_path, change):
    paddle.jit.save(lambda x: paddle.tanh(x), str(tmp_path / "m"), [InputSpec([2, 3])])
    document = json.loads((path := tmp_path / "m.json").read_bytes())
    change(document, document["program"]["regions"][0]["blocks"][0]["ops"][1])
    path.write_text(json.dumps(document))
    return paddle.jit.load(str(tmp_path / "m"))


def test_what_a_pir_op_has_beyond_its_declaration_is_named(tmp_path):
    attribute = {"N": "approximate", "AT": {"#": "0.a_bool", "D": True}}
    with pytest.raises(NotImplementedError, match="tanh with the attribute approximate"):
        edited(tmp_path, lambda document, op: op["A"].append(attribute))
    with pytest.raises(NotImplementedError, match="tanh with 2 inputs"):
        edited(tmp_path, lambda document, op: op["I"].extend(op["I"]))
    with pytest.raises(NotImplementedError, match="ops: 2"):
        edited(tmp_path, lambda document, op: op.update({"#": "2.tanh"}))


def test_a_later_version_of_pir_is_refused(tmp_path):
    with pytest.raises(ValueError, match="version 5 of PIR"):
        edited(tmp_path, lambda document, op: document["base_code"].update(version=5))


@pytest.mark.parametrize("steps", [0, 3])
def test_paddles_loop_with_a_late_variable_and_a_pylayer(request, steps):
    """`last` has a value before the loop, and `late` only a 0-d stand-in."""
    prefix = request.config.rootpath / "tests/fixtures/edge_models/paddle_late"
    predictor = inference.create_predictor(
        inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
    )
    state, last, late = (y.numpy() for y in predictor.run([*map(paddle.to_tensor, (X, steps))]))
    np.testing.assert_array_equal(state, (X + steps) ** 2)
    assert last == ((X + steps).sum() if steps else 5)
    if steps:
        np.testing.assert_array_equal(late, (X + steps - 1) * 2)
