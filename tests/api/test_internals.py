"""The undocumented names through which libraries use Paddle."""

import numpy as np
import pytest

import paddle
from paddle import _legacy_C_ops, nn, static
from paddle.amp.auto_cast import amp_state
from paddle.base import core, data_feeder, framework
from paddle.io.dataloader.dataloader_iter import _DataLoaderIterBase
from paddle.jit.dy2static.program_translator import ProgramTranslator, unwrap_decorators
from paddle.static import InputSpec


class Detector(nn.Layer):
    """As a detection suite's models: a dict of inputs, one of which is read and not needed."""

    def __init__(self):
        super().__init__()
        self.head, self.spare = nn.Linear(3, 2), nn.Linear(2, 2)

    def forward(self, inputs):
        self.spare(inputs["size"])
        return {"boxes": self.head(inputs["image"]) / inputs["scale"]}


def detector():
    sizes = {"image": 3, "size": 2, "scale": 1}
    specs = [{name: InputSpec([None, n], name=name) for name, n in sizes.items()}]
    return paddle.jit.to_static(Detector(), specs), specs


def test_a_function_is_a_program_that_runs():
    net, _ = detector()
    feed = {"image": np.ones((4, 3), "float32"), "scale": np.full((4, 1), 2, "float32")}
    assert [x.name for x in net.forward.inputs] == ["image", "scale", "size"]
    assert [y.shape for y in net.forward.outputs] == [[-1, 2]]
    (got,) = static.Executor().run(net.forward.main_program, feed, net.forward.outputs)
    want = (feed["image"] @ net.head.weight.numpy() + net.head.bias.numpy()) / 2
    np.testing.assert_allclose(got, want, rtol=1e-5)
    assert len(net.forward.concrete_program.parameters) == 4


def test_an_export_script_prunes_its_inputs(tmp_path):
    net, specs = detector()
    program, outputs = net.forward.main_program, net.forward.outputs
    with paddle.pir_utils.IrGuard():
        block = program.clone()._prune(targets=outputs).global_block()
    needed = [op.attrs()["name"] for op in block.ops if op.name() == "pd_op.data"]
    assert needed == ["image", "scale"] and block.has_var("image") and not block.has_var("size")
    assert block.ops[-1].name() == "pd_op.divide" and block.parameters_num() == 2
    assert program.has_var("size")
    paddle.jit.save(net, tmp_path / "model", [{name: specs[0][name] for name in needed}])
    assert [spec.name for spec in paddle.jit.load(tmp_path / "model")._input_spec()] == needed


def test_a_program_follows_the_last_call_and_the_mode():
    net = paddle.jit.to_static(nn.Dropout(0.5))
    with pytest.raises(ValueError, match="inputs are unknown"):
        _ = net.forward.main_program
    net(paddle.ones([64]))
    trained = net.forward.main_program
    assert net.forward.main_program is trained and net.forward.inputs[0].shape == [64]
    net.eval()
    feed = {"input": np.ones(64, "float32")}
    assert static.Executor().run(net.forward.main_program, feed, net.forward.outputs)[0].all()


def test_only_tensors_of_graphs_are_values():
    seen = []

    def note(x):
        seen.append(isinstance(x + 1, paddle.pir.Value))
        return x

    x = paddle.ones([2])
    for call in (note, paddle.jit.to_static(note), paddle.jit.to_static(note, full_graph=True)):
        call(x)
    assert seen == [False, False, True] and not isinstance(1.0, paddle.pir.Value)


def test_the_older_switch_of_to_static():
    ProgramTranslator().enable(False)
    try:
        assert not ProgramTranslator.get_instance().enable_to_static
    finally:
        paddle.jit.enable_to_static(True)
    wrapped = paddle.jit.to_static(detector)
    assert unwrap_decorators(wrapped) == ([wrapped], detector)


def test_the_tracer_switches_gradients():
    tracer, x = framework._dygraph_tracer(), paddle.ones([1], requires_grad=True)
    with paddle.no_grad():
        assert not tracer._has_grad and not core._has_grad()
        tracer._has_grad = True
        assert not (x * 2).stop_gradient
    assert paddle.is_grad_enabled()
    with paddle.amp.auto_cast(level="O2"):
        assert amp_state()["level"] == "O2" and tracer._amp_level == core.AmpLevel.O0
    assert amp_state() is None


def test_hooks_on_saved_tensors_and_on_the_end_of_backward():
    events, x = [], paddle.full([2], 3.0, requires_grad=True)
    core.eager.register_saved_tensors_hooks(lambda t: t.numpy(), lambda a: paddle.to_tensor(a * 2))
    try:
        y = paddle.sin(x)
    finally:
        core.eager.reset_saved_tensors_hooks()
    y.register_hook(lambda g: core.eager._add_backward_final_hook(lambda: events.append(x.grad)))
    y.sum().backward()
    np.testing.assert_allclose(events[0], np.cos([6, 6]), rtol=1e-6)


def test_a_generator_is_saved_under_each_of_its_names(tmp_path):
    paddle.save({"cpu": core.default_cpu_generator().get_state()}, tmp_path / "rng")
    first = paddle.rand([3])
    paddle.device.set_rng_state(paddle.load(tmp_path / "rng")["cpu"])
    assert paddle.rand([3]).tolist() == first.tolist()


@pytest.mark.parametrize("name", ["dygraph_only", "non_static_only", "static_only"])
def test_decorators_that_need_a_mode(name):
    function = getattr(framework, name)(lambda: 1)
    works = framework.mode_guard(static=name == "static_only")
    with works:
        assert function() == 1
    with framework.mode_guard(static=name != "static_only"), pytest.raises(AssertionError):
        function()


def test_checks_and_feeding_in_a_program():
    with paddle.pir_utils.IrGuard(), static.program_guard(static.Program()):
        x, label = static.data("x", [None, 2, 2]), static.data("label", [None, 1], "int64")
        with pytest.raises(TypeError, match=r"my_op: x must be .*float32"):
            data_feeder.check_variable_and_dtype(x, "x", ["int32"], "my_op")
        with pytest.raises(TypeError, match="a size"):
            paddle.check_shape([1, 2.0], "my_op")
        feed = paddle.base.DataFeeder([x, label], paddle.CPUPlace()).feed([(range(4), 7)] * 3)
    assert feed["x"].shape == (3, 2, 2) and feed["label"].tolist() == [[7]] * 3
    bits = data_feeder.convert_float_to_uint16([1.0, -2.5])
    assert bits.tolist() == [0x3F80, 0xC020]
    assert data_feeder.convert_uint16_to_float(bits).tolist() == [1.0, -2.5]


def test_a_program_trains_under_static_amp():
    with paddle.pir_utils.IrGuard(), static.program_guard(static.Program(), static.Program()):
        w = static.create_parameter([1], "float32", None, None, False, nn.initializer.Constant(3))
        with static.amp.fp16_guard():
            loss = (w * w).sum()
        optimizer = static.amp.decorate(paddle.optimizer.SGD(0.25), init_loss_scaling=128.0)
        optimizer.minimize(loss)
        (executor := static.Executor()).run(static.default_startup_program())
        optimizer.amp_init(paddle.CPUPlace())
        assert [executor.run(fetch_list=[loss])[0] for _ in range(2)] == [9.0, 2.25]


def test_a_loader_shows_its_options():
    class Stream(paddle.io.IterableDataset):
        def __iter__(self):
            return iter(range(5))

    epoch = iter(paddle.io.DataLoader(Stream(), batch_size=2))
    assert isinstance(epoch, _DataLoaderIterBase) and epoch._batch_sampler.batch_size == 2
    assert [batch.tolist() for batch in epoch] == [[0, 1], [2, 3], [4]]
    sampler = paddle.io.BatchSampler(range(5), batch_size=2)
    sampler._acc_steps = 2
    assert list(sampler) == [[0, 1, 2, 3], [4]] and len(sampler) == 2


def test_legacy_calls():
    x = np.arange(6, dtype="float32").reshape(3, 2)
    t = paddle.to_tensor(x)
    np.testing.assert_allclose(_legacy_C_ops.matmul_v2(t, t, "trans_y", True), x @ x.T)
    assert _legacy_C_ops.reshape2(t, None, "shape", [6])[0].shape == [6]
    scale, bias, mean, variance = (paddle.full([2], v) for v in (2.0, 1.0, 0.0, 1.0))
    options = "momentum", 0.5, "epsilon", 0.0, "is_test", False, "data_layout", "NCHW"
    y, *_ = _legacy_C_ops.batch_norm(t, scale, bias, mean, variance, None, mean, variance, *options)
    np.testing.assert_allclose(y, 2 * (x - x.mean(0)) / x.std(0) + 1, atol=1e-6)
    np.testing.assert_allclose(mean, x.mean(0) / 2)
    boxes = paddle.to_tensor([[0.0, 0, 400, 400], [0, 0, 10, 10]])
    levels = "min_level", 2, "max_level", 4, "refer_level", 4, "refer_scale", 224
    found = _legacy_C_ops.distribute_fpn_proposals(
        boxes, paddle.to_tensor([2], "int32"), 3, 3, *levels
    )
    assert found[1].flatten().tolist() == [1, 0] and [int(n) for n in found[2]] == [1, 0, 1]
    with pytest.raises(ValueError, match="a name and a value"):
        _legacy_C_ops.scale(t, "scale")


def test_switches_of_other_engines_change_nothing(tmp_path):
    paddle.jit.save(nn.ReLU(), tmp_path / "m", [InputSpec([2])])
    config = paddle.inference.Config(tmp_path, "m")
    config.enable_mkldnn_bfloat16()
    config.enable_tensorrt_engine(workspace_size=1 << 20)
    config.pass_builder().append_pass("fc_fuse_pass")
    assert config.pass_builder().all_passes() == ["fc_fuse_pass"]
    assert not config.tensorrt_engine_enabled()
    x = paddle.to_tensor([-1.0, 1.001])
    assert paddle.inference.create_predictor(config).run([x])[0].tolist() == [0, x[1].item()]


def test_auto_cast_takes_a_dtype_as_well_as_its_name():
    with paddle.amp.auto_cast(dtype=paddle.bfloat16):
        assert amp_state()["dtype"] == "bfloat16"
