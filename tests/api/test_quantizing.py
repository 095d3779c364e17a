"""`paddle.quantization`, `quantize_weights` and `oarlock quantize`, against NumPy."""

from pathlib import Path

import numpy as np
import pytest

import paddle
from oarlock.compiler.plan import Plan
from oarlock.cpu import runtime
from oarlock.formats import interpreter, models
from paddle import inference, nn
from paddle._command import main
from paddle.quantization import (
    PTQ,
    QAT,
    BaseQuanter,
    ImperativeQuantAware,
    QuantConfig,
    observers,
    quanter,
    quanters,
)
from paddle.static import InputSpec

T = paddle.to_tensor
OBSERVER, QUANTER = observers.AbsmaxObserver(), quanters.FakeQuanterWithAbsMaxObserver()


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype("float32")


def at_levels(x, scale, top=127):
    return np.rint(np.clip(x / scale, -1, 1) * top) * scale / top


def network():
    paddle.seed(1)
    return nn.Sequential(
        *(nn.Conv2D(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2D(16, 32, 1), nn.BatchNorm2D(32)),
        *(nn.Hardswish(), nn.Conv2D(32, 16, 3, 2, 1), nn.Flatten(2), nn.Linear(16, 5)),
    )


def on_integers(prefix):
    plan = Plan(interpreter.trace(models.load(f"{prefix}.json", f"{prefix}.pdiparams")))
    return sum(node.op.name.startswith("int8") for node in plan.graph.nodes)


def predict(prefix, x):
    config = inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
    return inference.create_predictor(config).run([T(x)])[0].numpy()


@pytest.mark.parametrize("remain_weight", [False, True])
def test_calibration_rounds_to_the_largest_sizes_seen(remain_weight):
    ptq, net = PTQ(QuantConfig(OBSERVER, OBSERVER)), nn.Sequential(nn.Linear(9, 4)).eval()
    watched, x, weight = ptq.quantize(net), noise(6, 9), net[0].weight.numpy()
    np.testing.assert_array_equal(watched(T(x * 2)), net(T(x * 2)))
    watched(T(x))
    converted = ptq.convert(watched, remain_weight=remain_weight)
    want = at_levels(x, 2 * abs(x).max()) @ at_levels(weight, abs(weight).max())
    np.testing.assert_allclose(converted(T(x)), want, 1e-5, 1e-6)
    assert (converted[0].weight.abs().max() == 127) != remain_weight
    assert "0.activation_quanter._quanter._scales" in converted.state_dict()
    np.testing.assert_array_equal(net[0].weight, weight)


def test_training_follows_a_fading_mean_and_passes_gradients():
    net = QAT(QuantConfig(QUANTER, None)).quantize(nn.Sequential(nn.Linear(9, 4)))
    total = count = 1.0
    for seed in range(3):
        x = T(noise(6, 9, seed=seed), stop_gradient=False)
        (y := net(x)).sum().backward()
        total, count = 0.9 * total + abs(x.numpy()).max(), 0.9 * count + 1
    weight = net[0].weight.numpy()
    np.testing.assert_allclose(y, at_levels(x.numpy(), total / count) @ weight, 1e-4, 1e-5)
    np.testing.assert_allclose(x.grad[0], weight.sum(1), 1e-5)
    net.eval()(x * 100)
    np.testing.assert_allclose(net[0].activation_quanter.scales(), total / count, 1e-6)


def test_groups_of_a_weight_have_their_own_scales():
    ptq = PTQ(QuantConfig(None, observers.GroupWiseWeightObserver(4, 64)))
    net = nn.Sequential(nn.Linear(128, 3)).eval()
    groups = net[0].weight.numpy().reshape(2, 64, 3)
    want = at_levels(groups, abs(groups).max(1, keepdims=True), 7).reshape(128, 3)
    np.testing.assert_allclose(ptq.convert(ptq.quantize(net))(paddle.eye(128)), want, 1e-5, 1e-7)


@quanter("Doubler")
class DoublerLayer(BaseQuanter):
    def __init__(self, layer, factor=2):
        super().__init__()
        self.factor = factor

    def forward(self, input):
        return input * self.factor

    scales = zero_points = quant_axis = bit_length = lambda self: None


def test_a_name_wins_over_a_type_and_that_over_the_parent():
    factory, inner = globals()["Doubler"], nn.Sequential(nn.Identity(), nn.ReLU(), nn.ReLU())
    config = QuantConfig(factory(2), None)
    config.add_layer_config(inner, factory(3))
    config.add_type_config(nn.ReLU, factory(5))
    config.add_name_config(inner[2].full_name(), factory(7))
    net = QAT(config).quantize(nn.Sequential(nn.quant.Stub(), inner, nn.quant.Stub(factory(11))))
    assert net(T(1.0)) == 2 * 3 * 5 * 7 * 11


def calibrated(x):
    ptq = PTQ(QuantConfig(OBSERVER, OBSERVER))
    (net := ptq.quantize(network().eval()))(x)
    return ptq.convert(net)


def trained(x):
    qat = QAT(QuantConfig(QUANTER, QUANTER))
    (net := qat.quantize(network()))(x)
    return qat.convert(net)


def trained_in_the_older_way(x):
    (net := ImperativeQuantAware(weight_quantize_type="channel_wise_abs_max").quantize(network()))(
        x
    )
    return net


@pytest.mark.parametrize("make", [calibrated, trained, trained_in_the_older_way])
def test_an_export_is_served_on_integers(make, tmp_path):
    x = noise(2, 3, 8, 8)
    net, prefix = make(T(x)).eval(), tmp_path / "net"
    paddle.jit.save(net, prefix, [InputSpec([None, 3, 8, 8])])
    want = net(T(x)).numpy()
    np.testing.assert_allclose(predict(prefix, x), want, 0, 0.01 * abs(want).max())
    assert on_integers(prefix) == 3 * runtime.is_available()


def test_mistakes_are_named():
    ptq = PTQ(QuantConfig(OBSERVER, OBSERVER))
    with pytest.raises(AssertionError, match="eval"):
        ptq.quantize(network())
    with pytest.raises(ValueError, match="Run samples"):
        ptq.convert(ptq.quantize(network().eval()))
    with pytest.raises(TypeError, match="factory"):
        QuantConfig(observers.abs_max.AbsmaxObserverLayer(None), None)
    with pytest.raises(ValueError, match="not all finite"):
        nn.quant.weight_quantize(T([[1.0, np.inf]]))
    levels, scales = nn.quant.weight_quantize(paddle.ones([4, 2]))
    for bad in (scales * np.nan, scales[:1]):
        with pytest.raises(ValueError, match="scale"):
            nn.quant.weight_only_linear(paddle.ones([1, 4]), levels, None, bad)


@pytest.mark.parametrize(("bits", "error"), [(8, 0.01), (4, 0.15)])
def test_a_live_model_gets_small_weights(bits, error):
    inner = nn.Sequential(nn.Linear(128, 64), nn.Linear(64, 8))
    net, x = nn.Sequential(("body", inner), ("head", nn.Linear(8, 4))), T(noise(3, 128))
    want = net(x).numpy()
    assert paddle.nn.quant.quantize_weights(net, bits, skip="h*") == ["body.0", "body.1"]
    assert 0 < np.linalg.norm(net(x).numpy() - want) < error * np.linalg.norm(want)
    assert net.state_dict()["body.0.quant_weight"].shape == [64 * bits // 8, 128]
    with pytest.raises(ValueError, match="no plain Linear"):
        paddle.nn.quant.quantize_weights(inner)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paddle.jit.save(network().eval(), "net", [InputSpec([None, 3, 8, 8], "float32", "x")])
    Path("samples").mkdir()
    np.save("samples/a.npy", noise(32, 3, 8, 8))
    np.savez("samples/b.npz", x=noise(16, 3, 8, 8))


def error_of(prefix):
    want = predict("net", x := noise(8, 3, 8, 8))
    return np.linalg.norm(predict(prefix, x) - want) / np.linalg.norm(want)


def test_the_command_reports_the_error_that_new_inputs_have(folder, capsys):
    assert main(["quantize", "net", "samples", "-o", "small.json", "--max-error=0.1"]) == 0
    out, progress = capsys.readouterr()
    assert "3 of 3 layers" in out and "calibrating: 2 of 2" in progress
    reported = float(out.split("error ")[1].split("%")[0]) / 100
    assert reported / 1.5 < error_of("small") < reported * 1.5 < 0.08
    assert on_integers("small") == 3 * runtime.is_available()
    assert "dequantize_linear" in Path("small.json").read_text()
    assert Path("small.pdiparams").stat().st_size < Path("net.pdiparams").stat().st_size / 2

    assert (
        main(["quantize", "net", "samples", "-o", "mixed", f"--max-error={reported * 0.85}"]) == 0
    )
    assert 0 < error_of("mixed") < error_of("small")
    assert main(["quantize", "small", "samples", "-o", "again"]) == 2
    assert "quantised already" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (noise(2, 3, 8), "in bad.npy, the input 'x' must be float32[-1, 3, 8, 8]"),
        (noise(2, 3, 8, 8).astype("uint8"), "but got uint8"),
        (noise(2, 3, 8, 8) * np.nan, "in bad.npy, 'x' is empty or is not all finite"),
    ],
)
def test_samples_that_do_not_fit_are_named(array, message, folder, capsys):
    np.save("bad.npy", array)
    assert main(["quantize", "net", "samples", "bad.npy", "-o", "small"]) == 2
    assert message in capsys.readouterr().err and not list(Path().glob("small*"))
    assert main(["quantize", "net", "samples", "-o", "net.json"]) == 2


def test_a_large_weight_is_drawn_by_blocks_that_differ(monkeypatch):
    monkeypatch.setattr(nn.initializer.random, "LARGE", 1000)
    monkeypatch.setattr(nn.initializer.random, "BLOCK", 300)
    weight = paddle.create_parameter([70, 100], "float16", attr=nn.initializer.Normal(3, 2)).numpy()
    assert abs(weight.mean() - 3) < 0.1 and abs(weight.std() - 2) < 0.1
    assert len(np.unique(weight)) > 2000


@pytest.mark.parametrize(
    "ending",
    [
        lambda x, y: y.astype("float16"),
        lambda x, y: y * 1e20,
        lambda x, y: paddle.where(x > 0, y, -np.inf),
        lambda x, y: paddle.where(x > 0, y, -3e38),
        lambda x, y: paddle.fft.fft(y),
    ],
)
def test_the_error_is_measured_in_any_kind_of_output(ending, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    layer = nn.Linear(64, 64)
    paddle.jit.save(lambda x: ending(x, layer(x)), "net", [InputSpec([None, 64])])
    np.save("x.npy", noise(2000, 64))
    assert main(["quantize", "net", "x.npy", "-o", "small"]) == 0
    assert 0.5 < float(capsys.readouterr().out.split("error ")[1].split("%")[0]) < 3


def test_a_sample_may_give_a_layer_no_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layer = nn.Linear(16, 8)
    paddle.jit.save(lambda x: layer(x[x[:, 0] > 0]), "net", [InputSpec([None, 16])])
    np.save("some.npy", noise(200, 16)), np.save("none.npy", -abs(noise(20, 16)))
    assert main(["quantize", "net", "none.npy", "some.npy", "-o", "small"]) == 0


def test_ids_cells_and_shared_layers_survive():
    block, ids = nn.Sequential(nn.Linear(8, 8)), T([[3, 700, 41]])
    net = nn.Sequential(nn.Embedding(1000, 8), block, block, nn.LSTM(8, 8)).eval()
    want, ptq = net(ids)[0].numpy(), PTQ(QuantConfig(OBSERVER, OBSERVER))
    (watched := ptq.quantize(net))(ids)
    np.testing.assert_allclose(ptq.convert(watched)(ids)[0], want, 0, 0.01)
    ImperativeQuantAware().quantize(net.train())(ids)
    assert str(block).count("MAOutputScaleLayer") == 1


def test_converting_weights_is_all_or_nothing():
    shared, broken = nn.Linear(4, 4), nn.Linear(4, 4, nn.initializer.Constant(np.nan))
    net = nn.Sequential(nn.Sequential(shared), nn.Sequential(shared), broken)
    for options, message in (({}, "weight of 2 is not"), ({"skip": "head"}, "like 'head'")):
        with pytest.raises(ValueError, match=message):
            paddle.nn.quant.quantize_weights(net, **options)
    assert net[0][0] is shared
    paddle.nn.quant.quantize_weights(net, skip="2")
    assert net[0][0] is net[1][0] is not shared


@pytest.mark.parametrize(("bits", "skip"), [(8, ["head", "h*"]), (4, "head")])
def test_a_layer_may_be_skipped_for_two_reasons(bits, skip):
    net = nn.Sequential(("body", nn.Linear(64, 64)), ("head", nn.Linear(64, 1)))
    assert paddle.nn.quant.quantize_weights(net, bits, skip=skip) == ["body"]
