"""Default `to_static` means what the eager program means, and compiles what it should."""

import copy
import pickle
import threading

import numpy as np
import pytest

import paddle
from oarlock.compiler import debug, recorder
from paddle import nn
from paddle.jit import to_static

F = nn.functional
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def tensor(*shape, seed=0, grad=True):
    array = np.random.default_rng(seed).standard_normal(shape).astype("float32")
    return paddle.to_tensor(array, stop_gradient=not grad)


def plain(item):
    if isinstance(item, list | tuple):
        return [plain(part) for part in item]
    return item.numpy() if isinstance(item, paddle.Tensor) else item


def assert_same(got, want, tolerance=1e-5):
    if isinstance(want, list):
        assert len(got) == len(want)
        for pair in zip(got, want):
            assert_same(*pair, tolerance)
    elif isinstance(want, np.ndarray | float):
        scale = tolerance * max(1, np.abs(want).max())
        np.testing.assert_allclose(got, want, 0, scale, strict=True)
    else:
        assert got == want


# Each takes `compile`, which is `to_static` or nothing, and returns what a user could observe.


@program
def branches_and_side_effects(compile):
    log = []

    @compile
    def f(x, step):
        y = x * step + 0.5
        log.append((y.sum().item(), repr(y.shape), y.stop_gradient, str(y.dtype)))
        while y.abs().max() < 20:
            y = y * 2
        return y if y.sum() > 0 else -y

    return [f(tensor(3, seed=at), at * 0.7) for at in range(4)], log


@program
def changing_python_state(compile):
    settings, table = {"scale": 1.0}, np.ones(3, "float32")
    f = compile(lambda x: x * settings["scale"] + paddle.to_tensor(table))
    first = f(tensor(3))
    settings["scale"], table[1] = 3, 5
    return first, f(tensor(3))


@program
def a_returned_intermediate_gets_its_whole_gradient(compile):
    def f(x):
        hidden = paddle.tanh(x * 2)
        return hidden, (hidden * hidden).sum() + x.sum()

    hidden, loss = compile(f)(x := tensor(4))
    seen = []
    hidden.register_hook(lambda grad: seen.append(grad.clone()) or grad * 3)
    hidden.retain_grads()
    loss.backward()
    return seen, hidden.grad, x.grad


@program
def hooks_inside(compile):
    def f(x):
        y = paddle.exp(x)
        y.register_hook(lambda grad: grad.clip(-1, 1))
        return (y * y).sum()

    compile(f)(x := tensor(4)).backward()
    return x.grad


@program
def separate_results_go_back_separately(compile):
    x, y, unused = tensor(3), tensor(3, seed=1), tensor(3)
    first, second, _ = compile(lambda: (paddle.sin(x), paddle.cos(y), unused * unused))()
    first.sum().backward()
    before = y.grad
    second.sum().backward()
    return x.grad, before, y.grad, unused.grad


@program
def separate_inputs_go_back_separately(compile):
    x, y = tensor(3), tensor(3, seed=1)
    total = compile(lambda: paddle.sin(x) + paddle.cos(y))()
    return paddle.grad(total, x), paddle.grad(total, y)


@program
def higher_orders(compile):
    f, x = compile(lambda x, k: (paddle.tanh(x * k) ** 3).sum()), tensor(4)
    (first,) = paddle.grad(f(x, 0.7), x, create_graph=True)
    (second,) = paddle.grad(first.square().sum(), x, create_graph=True)
    return first, second, paddle.grad(second.sum(), x)


@program
def returned_views_share_memory(compile):
    def f(x):
        y = x * 2
        return x[0], y.T, y.reshape([6])[1:3], y.unbind(0)[1]

    results = compile(f)(x := tensor(2, 3, grad=False))
    for at, view in enumerate(results):
        view.add_(paddle.full([], at + 1.0))
    return x, results, [view.is_contiguous() for view in results]


@program
def writes_come_after_earlier_reads(compile):
    outside, array = tensor(4, grad=False), np.ones(4, "float32")
    part, shared = outside[1:3], paddle.from_dlpack(array)

    def f(x):
        before = outside * x + shared
        part.scale_(3.0)
        array[0] += 7
        x[0] = 1.0
        return before, outside * x + shared

    return compile(f)(x := tensor(4, seed=1, grad=False)), x, outside


@program
def stop_gradient_and_no_grad(compile):
    def f(x):
        early = x * 3
        with paddle.no_grad():
            frozen = early * early
        cut = early + 1
        cut.stop_gradient = True
        return (frozen * x + cut * x + early.detach() * early).sum(), frozen.stop_gradient

    loss, flag = compile(f)(x := tensor(4))
    loss.backward()
    return x.grad, flag


@program
def errors_can_be_caught_where_they_happen(compile):
    def f(x, index):
        y, caught = x * 2, []
        for step in (lambda: y[index], lambda: y + y[:2], lambda: index // (index * 0)):
            try:
                step()
            except Exception as error:
                caught.append((type(error), str(error)))
        return y, caught

    return compile(f)(tensor(4), paddle.to_tensor([9]))


@program
def what_was_done_before_an_error_stays(compile):
    kept = []

    def f(x):
        kept.append(x + 1)
        raise KeyError("stop")

    with pytest.raises(KeyError):
        compile(f)(tensor(3))
    return kept, type(kept[0])


@program
def a_py_layer(compile):
    class Cube(paddle.autograd.PyLayer):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x * x * x

        @staticmethod
        def backward(context, grad):
            return grad * 7 * context.saved_tensor()[0]

    compile(lambda x: paddle.sin(Cube.apply(x + 1)).sum())(x := tensor(3)).backward()
    return x.grad


@program
def a_whole_training_step(compile):
    paddle.seed(1)
    net = nn.Sequential(
        nn.Conv2D(3, 8, 3), nn.BatchNorm2D(8), nn.ReLU(), nn.Dropout(0.3), nn.Flatten()
    )
    optimizer = paddle.optimizer.Momentum(0.01, parameters=net.parameters())

    @compile
    def step(x):
        (loss := net(x).square().mean() + net(x * 2).mean()).backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss

    losses = [step(tensor(2, 3, 5 + at, 5, seed=at)) for at in range(3)]
    return losses, list(net.state_dict().values()), type(net[1]._mean)


@program
def pending_tensors_are_tensors(compile):
    def f(x):
        y, found = x + 1, []
        y.note = "kept"
        other = threading.Thread(target=lambda: found.append(y * 2))
        other.start()
        other.join()
        copies = copy.deepcopy(x * 2), pickle.loads(pickle.dumps(x * 3))
        return (
            y,
            y.note,
            found,
            copies,
            [*map(type, copies)],
            np.asarray(x * 4),
            f"{(x * 5)[0]:.3f}",
        )

    return compile(f)(tensor(3, grad=False))


@program
def channels_last_convolution(compile):
    f = compile(lambda x, w: F.conv2d(x, w, data_format="NHWC"))
    y = f(tensor(1, 5, 5, 3), tensor(4, 3, 3, 3))
    return y, y.is_contiguous()


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_it_means_what_eager_means(function):
    assert_same(plain(function(to_static)), plain(function(lambda f: f)))


def test_numbers_and_repeats_do_not_compile_again():
    f = to_static(lambda x, k: paddle.tanh(x * k) + k)
    for k in (0.5, 1.5, -2.0):
        x = tensor(5)
        np.testing.assert_allclose(f(x, k).numpy(), np.tanh(x.numpy() * k) + k, atol=1e-6)
    assert f.get_traced_count() == 1


def test_a_new_size_compiles_no_kernel(monkeypatch):
    from oarlock.cpu import compiler

    net = to_static(nn.Sequential(nn.Conv2D(3, 8, 3), nn.BatchNorm2D(8), nn.Hardswish()))
    net.eval()
    net(tensor(2, 3, 9, 9))
    monkeypatch.setattr(compiler, "load", None)
    assert net(tensor(3, 3, 11, 14)).shape == [3, 8, 9, 12]


def test_endless_new_paths_fall_back_to_eager_and_say_so(monkeypatch, capsys):
    monkeypatch.setitem(debug.settings, "on", True)
    f = to_static(lambda x: sum([1] * len(x), x * 2))
    for size in range(1, 60):
        assert f(paddle.ones([size])).tolist() == [2.0 + size] * size
    assert f.get_traced_count() < 2 * recorder.MAX_MISSES
    printed = capsys.readouterr().err
    assert "multiply(float32[2]) has not come at this point before" in printed
    assert "calls run eagerly" in printed and "multiply+add(" in printed


def test_a_long_loop_is_run_in_parts(monkeypatch):
    monkeypatch.setattr(recorder, "MAX_VALUES", 50)

    def f(x):
        for _ in range(500):
            x = x + 0.25
        return x

    assert (compiled := to_static(f))(paddle.zeros([2])).tolist() == [125.0] * 2
    assert compiled.get_traced_count() <= 3


def test_the_switch_and_rollback():
    net = to_static(nn.Linear(2, 2))
    paddle.jit.enable_to_static(False)
    try:
        net(tensor(1, 2))
    finally:
        paddle.jit.enable_to_static(True)
    assert net.forward.get_traced_count() == 0
    net.forward.rollback()
    assert not hasattr(net.forward, "rollback")


QUICK = "resnet18 mobilenet_v3_small shufflenet_v2_x0_25".split()
MODELS = [name for name in dir(paddle.vision.models) if name[0].islower()]
MODELS = [name for name in MODELS if callable(getattr(paddle.vision.models, name))]


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n not in QUICK)) for n in MODELS]
)
def test_vision_models_agree_with_their_eager_selves(name):
    def observe(net):
        paddle.seed(0)
        net.eval()
        first = net(x)
        (first[0] if isinstance(first, tuple) else first).square().mean().backward()
        grads = [p.grad for p in net.parameters()[-4:] if p.grad is not None]
        net.train()
        with paddle.no_grad():
            return plain([first, grads, net(x), list(net.state_dict().values())[:5]])

    side = 224 if name.startswith(("alexnet", "googlenet", "inception")) else 96
    x, net = tensor(2, 3, side, side), getattr(paddle.vision.models, name)(num_classes=5)
    twins = [to_static(copy.deepcopy(net), full_graph=whole) for whole in (False, True)]
    want = observe(net)
    for twin in twins:
        assert_same(observe(twin), want, 5e-3)
