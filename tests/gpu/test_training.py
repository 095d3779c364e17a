"""Models on the GPU give what they give on the CPU, in every mode."""

import copy

import numpy as np
import pytest

import paddle
from paddle import nn, optimizer, static
from paddle.nn import functional as F

RNG = np.random.default_rng(0)
IMAGES, TOKENS = RNG.normal(size=(4, 3, 8, 8)).astype("float32"), RNG.integers(0, 9, (4, 5))
LABELS = RNG.integers(0, 5, 4)


def convnet():
    return nn.Sequential(
        *(nn.Conv2D(3, 4, 3, padding=1, bias_attr=False), nn.BatchNorm2D(4), nn.ReLU()),
        *(nn.MaxPool2D(2), nn.Conv2D(4, 4, 3, groups=4), nn.Dropout(0.2)),
        *(nn.Flatten(), nn.Linear(16, 5)),
    )


class Text(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed, self.recur = nn.Embedding(9, 8), nn.LSTM(8, 8)
        self.attend, self.head = nn.TransformerEncoderLayer(8, 2, 16, 0.0), nn.Linear(8, 5)

    def forward(self, ids):
        return self.head(self.attend(self.recur(self.embed(ids))[0]).mean(1))


def built(build):
    with paddle.device("cpu"):
        paddle.seed(0)
        return build()


def losses(model, data, place, make=optimizer.Momentum, steps=3):
    paddle.seed(1)
    clip = nn.ClipGradByGlobalNorm(1.0)
    opt = make(learning_rate=0.05, parameters=model.parameters(), grad_clip=clip)
    x, labels, found = (
        paddle.to_tensor(data, place=place),
        paddle.to_tensor(LABELS, place=place),
        [],
    )
    for _ in range(steps):
        found.append(loss := F.cross_entropy(model(x), labels))
        loss.backward(), opt.step(), opt.clear_grad()
    return [loss.item() for loss in found]


@pytest.mark.parametrize("mode", ["eager", "lazy", "whole"])
@pytest.mark.parametrize("current", ["cpu", "gpu"])
@pytest.mark.parametrize("build, data", [(convnet, IMAGES), (Text, TOKENS)], ids=["conv", "text"])
def test_training_matches_the_cpu(build, data, current, mode):
    paddle.set_device(current)
    ours, theirs = built(build).to("gpu"), built(build)
    model = ours if mode == "eager" else paddle.jit.to_static(ours, full_graph=mode == "whole")
    np.testing.assert_allclose(losses(model, data, "gpu"), losses(theirs, data, "cpu"), rtol=1e-3)
    for x, y in zip(ours.state_dict().values(), theirs.state_dict().values(), strict=True):
        assert x.is_cuda and not y.is_cuda
        np.testing.assert_allclose(x.numpy(), y.numpy(), atol=1e-3)


@pytest.mark.parametrize(
    "name", "SGD Adam AdamW Adamax Adagrad Adadelta RMSProp Lamb NAdam RAdam ASGD Rprop".split()
)
def test_optimizers(name):
    def build():
        return nn.Sequential(nn.Flatten(), nn.Linear(192, 5))

    make = getattr(optimizer, name)
    got = losses(built(build).cuda(), IMAGES, "gpu", make)
    np.testing.assert_allclose(got, losses(built(build), IMAGES, "cpu", make), rtol=1e-2, atol=1e-4)


def test_a_model_and_its_optimizer_move_between_steps(tmp_path):
    def run(route):
        model = built(lambda: nn.Linear(8, 2))
        opt = optimizer.Adam(0.1, parameters=model.parameters())
        for place in route:
            model.to(place)(paddle.to_tensor(IMAGES, place=place)).square().mean().backward()
            opt.step(), opt.clear_grad()
            paddle.save(opt.state_dict(), path := str(tmp_path / "state.pdopt"))
            opt.set_state_dict(paddle.load(path))
            model.set_state_dict({name: x.cpu() for name, x in model.state_dict().items()})
            assert model.weight.is_cuda == model.weight.grad.is_cuda == (place == "gpu")
        return model.weight.numpy()

    np.testing.assert_allclose(run(["cpu", "gpu", "gpu", "cpu"]), run(["cpu"] * 4), atol=1e-5)


@pytest.mark.parametrize("level", ["O1", "O2"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_mixed_precision(level, dtype):
    model, x, labels = built(convnet).cuda(), paddle.to_tensor(IMAGES), paddle.to_tensor(LABELS)
    want = losses(copy.deepcopy(model), IMAGES, "gpu")
    clip, scaler = nn.ClipGradByGlobalNorm(1.0), paddle.amp.GradScaler(init_loss_scaling=128)
    opt = optimizer.Momentum(0.05, parameters=model.parameters(), grad_clip=clip)
    model, opt = paddle.amp.decorate(model, opt, level, dtype)
    assert model[1].weight.dtype == paddle.float32
    assert model[0].weight.dtype == getattr(paddle, dtype if level == "O2" else "float32")
    paddle.seed(1)
    for expected in want:
        with paddle.amp.auto_cast(level=level, dtype=dtype):
            loss = F.cross_entropy(logits := model(x), labels)
        assert logits.dtype == getattr(paddle, dtype)
        assert level == "O2" or loss.dtype == paddle.float32
        scaler.scale(loss).backward(), scaler.step(opt), scaler.update(), opt.clear_grad()
        assert loss.item() == pytest.approx(expected, rel=0.05)


def test_a_high_level_model_keeps_master_weights_in_its_own_dtype():
    model = paddle.Model(net := nn.Linear(2, 1))
    opt = optimizer.Momentum(parameters=net.parameters())
    model.prepare(opt, nn.MSELoss(), amp_configs={"level": "O2", "dtype": "bfloat16"})
    model.train_batch([np.ones((3, 2), "f")], [np.ones((3, 1), "f")])
    assert net.weight.dtype == paddle.bfloat16
    assert opt.state_dict()["master_weights"][net.weight.name].dtype == paddle.float32


def test_recompute_casts_as_the_first_pass_did():
    net, x, grads = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)), paddle.rand([3, 2]), []
    for run in net, lambda x: paddle.distributed.fleet.utils.recompute(net, x):
        with paddle.amp.auto_cast():
            y = run(x)
        grads += paddle.grad(y.sum(), net[0].weight)
    assert grads[0].tolist() == grads[1].tolist()


def test_auto_cast_lists():
    x = paddle.ones([2, 2])
    with paddle.amp.auto_cast(custom_white_list=["relu"], custom_black_list=["matmul_v2"]):
        assert F.relu(x).dtype == paddle.float16 and (x.half() @ x).dtype == paddle.float32
    with paddle.amp.auto_cast():
        assert (x @ x).dtype == paddle.float16 and (x.cpu() @ x.cpu()).dtype == paddle.float32


def test_an_overflow_skips_the_step_and_lowers_the_scale():
    weight = nn.Parameter(paddle.ones([2], "float16"))
    opt = optimizer.SGD(0.25, parameters=[weight])
    scaler, seen = paddle.amp.GradScaler(init_loss_scaling=2**16, incr_every_n_steps=2), []
    for _ in range(3):
        scaler.scale(weight.sum()).backward(), scaler.step(opt), scaler.update(), opt.clear_grad()
        seen.append((weight[0].item(), scaler.state_dict()["scale"].item()))
    assert seen == [(1, 2**15), (0.75, 2**15), (0.5, 2**16)]
    (other := paddle.amp.GradScaler(init_loss_scaling=1)).load_state_dict(scaler.state_dict())
    assert other.scale(paddle.ones([])).item() == 2**16


@pytest.mark.parametrize("current", ["cpu", "gpu"])
def test_a_program_trains_on_the_executors_place(current):
    def train(place):
        paddle.seed(0)
        main, startup = static.Program(), static.Program()
        with static.program_guard(main, startup):
            layer = nn.Linear(8, 2, nn.initializer.Uniform())
            loss = F.dropout(layer(static.data("x", [None, 3, 8, 8])), 0.1).square().mean()
            optimizer.Adam(0.1).minimize(loss)
        executor = static.Executor(place)
        executor.run(startup)
        found = [executor.run(main, {"x": IMAGES}, [loss])[0] for _ in range(3)]
        return found, layer.weight

    paddle.set_device(current)
    paddle.enable_static()
    try:
        (got, weight), (want, other) = train(paddle.CUDAPlace(0)), train(paddle.CPUPlace())
    finally:
        paddle.disable_static()
    np.testing.assert_allclose(got, want, rtol=1e-4)
    assert weight.is_cuda and not other.is_cuda and got[2] < got[0]


def test_control_flow_and_constants_in_a_graph():
    @paddle.jit.to_static(full_graph=True)
    def grow(x):
        while x.sum() < 10:
            x = x * paddle.to_tensor([2.0, 3.0])
        return x, paddle.arange(2)

    for _ in range(2):
        x = paddle.to_tensor([1.0, 1.0], stop_gradient=False)
        y, constant = grow(x)
        y.sum().backward()
        assert y.tolist() == x.grad.tolist() == [4, 9] and constant.tolist() == [0, 1]
        assert y.is_cuda and constant.is_cuda and not grow(x.cpu())[1].is_cuda
        constant[0] = 5  # it must not reach the graph's own copy


def test_a_saved_model_runs_in_a_predictor(tmp_path):
    model, path = built(convnet).cuda(), str(tmp_path / "net")
    model.eval()
    want = model(paddle.to_tensor(IMAGES)).numpy()
    paddle.jit.save(model, path, [static.InputSpec([None, 3, 8, 8])])
    np.testing.assert_allclose(paddle.jit.load(path)(paddle.to_tensor(IMAGES)), want, atol=1e-4)
    paddle.set_device("cpu")
    config = paddle.inference.Config(f"{path}.json", f"{path}.pdiparams")
    config.enable_use_gpu(100, 0)
    predictor = paddle.inference.create_predictor(config)
    (result,) = predictor.run([paddle.to_tensor(IMAGES)])
    output = predictor.get_output_handle(predictor.get_output_names()[0])
    assert config.use_gpu() and result.is_cuda
    np.testing.assert_allclose(output.copy_to_cpu(), want, atol=1e-4)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_loader_gives_batches_on_the_gpu(workers):
    class Rows(paddle.io.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, at):
            return IMAGES[at], paddle.to_tensor(at)

    (images, numbers), _ = paddle.io.DataLoader(Rows(), batch_size=2, num_workers=workers)
    assert images.is_cuda and numbers.is_cuda and numbers.tolist() == [0, 1]
