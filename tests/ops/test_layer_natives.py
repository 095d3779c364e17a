"""What the rows of the layers' op types cannot say: randomness, files from a GPU, bad input."""

import json

import numpy as np
import pytest
from rows import native_attention, native_layers
from scipy import special, stats
from table import check_results, save, saved_cases, saved_dtype, serve

import paddle
import paddle.nn.functional as F
from oarlock.formats.by_type import run
from oarlock.ops.define.native import find
from paddle import _C_ops, nn

T = paddle.to_tensor


def type_of(row):
    return find(row.name.removeprefix("native ").partition("[")[0])


def saved_types(prefix):
    return prefix.with_suffix(".json").read_text()


ON_GPUS = [
    row
    for row in native_attention.OPS + native_layers.OPS
    if type_of(row) and not type_of(row).saved and not row.name.endswith(("results]", "3.3]"))
]


@pytest.mark.parametrize("row", ON_GPUS, ids=lambda row: row.name)
def test_a_type_that_only_a_gpu_build_exports_loads(row, tmp_path, monkeypatch):
    (arrays,), op = saved_cases(row), type_of(row)
    with monkeypatch.context() as patch:
        patch.setattr(op, "saved", True)
        save(row, arrays, tmp_path / "model")
    assert f'"1.{op.name}"' in saved_types(tmp_path / "model")
    for results in serve(tmp_path / "model", arrays):
        check_results(row, saved_dtype(row), results, arrays, 2)


def test_rms_norm_had_another_signature_before_paddle_3_3(tmp_path, monkeypatch):
    (row,) = [row for row in ON_GPUS if type_of(row).name == "fused_rms_norm_quant"]
    monkeypatch.setattr(type_of(row), "saved", True)
    save(row, arrays := saved_cases(row)[0], tmp_path / "model")
    text = saved_types(tmp_path / "model").replace("1.fused_rms_norm_quant", "1.rms_norm")
    (tmp_path / "model.json").write_text(text)
    for results in serve(tmp_path / "model", arrays):
        check_results(row, "float32", results, arrays, 2)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_lone_cell_is_saved_as_one_op_on_its_own_weights(tmp_path, reverse):
    layer = nn.RNN(nn.GRUCell(3, 4), reverse)
    paddle.jit.save(layer, str(tmp_path / "model"), [paddle.static.InputSpec([None, None, 3])])
    (block,) = json.loads(saved_types(tmp_path / "model"))["program"]["regions"][0]["blocks"]
    kinds = [op["#"] for op in block["ops"]]
    assert kinds.count("1.rnn") == 1 and "1.matmul" not in kinds


def test_a_projecting_lstm_is_saved_for_any_length(tmp_path):
    layer, x = nn.LSTM(3, 4, direction="bidirect", proj_size=2), paddle.randn([2, 5, 3])
    paddle.jit.save(layer, str(tmp_path / "model"), [paddle.static.InputSpec([None, None, 3])])
    got = paddle.jit.load(str(tmp_path / "model"))(x)[0]
    np.testing.assert_allclose(got.numpy(), layer(x)[0].numpy(), atol=1e-6)
    # Paddle overwrites a loop's condition, so the two directions cannot share one.
    (block,) = json.loads(saved_types(tmp_path / "model"))["program"]["regions"][0]["blocks"]
    assert len({op["I"][0]["%"] for op in block["ops"] if op["#"] == "1.while"}) == 2


def test_dropout_returns_its_mask_and_repeats_with_a_seed():
    x = paddle.rand([4000]) + 1
    attrs = {"dropout_prob": 0.25, "dropout_implementation": "upscale_in_train"}
    paddle.seed(0)
    free, again, fixed, same, other = (
        run("dropout", {"X": x}, attrs | {"fix_seed": seed > 0, "seed": seed})
        for seed in (0, 0, 3, 3, 4)
    )
    mask = free["Mask"].numpy()
    np.testing.assert_allclose(free["Out"].numpy(), x.numpy() * mask / 0.75, 1e-6)
    assert stats.binomtest(int(mask.sum()), mask.size, 0.75).pvalue > 1e-3
    assert paddle.equal_all(fixed["Out"], same["Out"])
    added = _C_ops.fused_dropout_add(x, x, None, 0.25, False, "upscale_in_train", 3, True)[0]
    assert paddle.equal_all(added, fixed["Out"] + x)
    assert not paddle.equal_all(fixed["Out"], other["Out"])
    assert not paddle.equal_all(free["Out"], again["Out"])


def test_dropout_nd_shares_its_choices_over_the_other_axes():
    paddle.seed(0)
    y = run("dropout_nd", {"X": paddle.ones([64, 3])}, {"axis": [0]})["Out"].numpy()
    assert {tuple(row) for row in y} == {(0, 0, 0), (1, 1, 1)}


def test_rrelu_draws_even_slopes():
    paddle.seed(0)
    found = run("rrelu", {"X": -paddle.ones([2000])}, {"lower": 0.25, "upper": 0.75})
    assert paddle.equal_all(found["Out"], -found["Noise"])
    assert stats.kstest(found["Noise"].numpy(), stats.uniform(0.25, 0.5).cdf).pvalue > 1e-3


def test_gumbel_softmax_draws_each_class_by_its_chance():
    paddle.seed(0)
    logits = np.array([0.0, 1.0, 2.0])
    counts = _C_ops.gumbel_softmax(T(np.tile(logits, (3000, 1))), 0.5, True, -1).sum(0).numpy()
    assert stats.chisquare(counts, 3000 * special.softmax(logits)).pvalue > 1e-3


def test_class_center_sample_draws_the_other_classes_evenly():
    paddle.seed(0)
    samples = np.array([F.class_center_sample(T([4, 1]), 6, 3)[1].tolist() for _ in range(200)])
    others, counts = np.unique(samples[:, 2], return_counts=True)
    assert (samples[:, :2] == [1, 4]).all() and others.tolist() == [0, 2, 3, 5]
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("name", ["batch_norm", "sync_batch_norm_"])
def test_batch_norm_in_training_moves_its_statistics_and_has_a_gradient(name):
    values = np.array([[1.0, 2.0], [3.0, 8.0]], "float32")
    x, mean, variance = T(values, stop_gradient=False), paddle.zeros([2]), paddle.ones([2])
    options = False, 0.5, 0.0, "NCHW", False, False
    y, _, _, *saved, _ = getattr(_C_ops, name)(x, mean, variance, None, None, *options)
    np.testing.assert_allclose([mean, variance], [[1, 2.5], [1, 5]])
    np.testing.assert_allclose(
        [v.numpy() for v in saved], [values.mean(0), 1 / values.std(0)], 1e-6
    )
    assert not y.stop_gradient


def test_sync_batch_norm_will_not_ignore_other_ranks(monkeypatch):
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "2")
    with pytest.raises(NotImplementedError, match="SyncBatchNorm"):
        _C_ops.sync_batch_norm_(paddle.ones([2, 2]), *[paddle.ones([2]) for _ in range(4)])


IDS, HEADS = [[1, 2]], np.ones([3, 1, 2], "float32")


@pytest.mark.parametrize(
    "name, arguments, message",
    [
        ("edit_distance", (IDS, IDS, [3], [2]), "from 0 to 2, got 3"),
        ("edit_distance", (IDS, IDS, [2], [0], True), "empty reference"),
        ("edit_distance", (IDS, IDS, None, None), "LoD"),
        ("ctc_align", (IDS, [1, 2]), "a length for each row"),
        ("viterbi_decode", (HEADS, np.eye(2, dtype="float32"), [1, 1, 2]), "from 0 to 1, got 2"),
        ("class_center_sample", ([7], 4, 2), "from 0 to 3, got 7"),
        ("flash_attn_unpadded", (*[HEADS] * 3, [0, 4], [0, 3], None, None, 4, 3, 1.0), "fit in 3"),
        ("identity_loss", (HEADS, 3), "reduction"),
    ],
)
def test_bad_input_is_named(name, arguments, message):
    given = [T(x) if isinstance(x, list | np.ndarray) else x for x in arguments]
    with pytest.raises((ValueError, NotImplementedError), match=message):
        getattr(_C_ops, name)(*given)
