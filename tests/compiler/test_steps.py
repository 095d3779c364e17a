"""Whole training steps in one traced function, against the same steps run eagerly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
import paddle.nn.functional as F
from paddle import nn, optimizer

X, Y = np.random.default_rng(0).standard_normal((2, 5, 6, 4), np.float32)


def plain(net, opt, x, y):
    loss = F.mse_loss(net(x), y)
    loss.backward()
    opt.step()
    opt.clear_grad()
    opt._learning_rate.step()
    return loss


def clearing_first(net, opt, x, y):
    opt.clear_grad(set_to_zero=False)
    for part in (0, 1):
        (loss := F.mse_loss(net(x + part), y)).backward()
    opt.minimize(loss)
    return loss


def changing_gradients(net, opt, x, y):
    F.mse_loss(net(x), y).backward()
    size = nn.utils.clip_grad_norm_(net.parameters(), 0.01)
    opt.step()
    net.clear_gradients()
    return size


def accumulating(net, opt, x, y):
    F.mse_loss(net(x), y).backward()
    return net[0].weight.grad.sum()


def by_hand(net, opt, x, y):
    (loss := F.mse_loss(net(x), y)).backward()
    with paddle.no_grad():
        net[0].weight.subtract_(0.1 * net[0].weight.grad)
    opt.clear_grad()
    return loss


def train(step):
    paddle.seed(1)
    net = nn.Sequential(
        nn.Linear(4, 7, bias_attr=False), nn.BatchNorm1D(7), nn.GELU(), nn.Linear(7, 4)
    )
    rate = optimizer.lr.StepDecay(0.1, 2)
    opt = optimizer.AdamW(rate, parameters=net.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0))
    memory = net[3].bias.data_ptr()
    results = [step(net, opt, paddle.to_tensor(x), paddle.to_tensor(y)) for x, y in zip(X, Y)]
    assert net[3].bias.data_ptr() == memory
    return [*results, *net.state_dict().values(), net[0].weight.grad, paddle.to_tensor(rate())]


@pytest.mark.parametrize("step", [plain, clearing_first, changing_gradients, accumulating, by_hand])
@pytest.mark.parametrize("full_graph", [False, True])
def test_a_compiled_step_trains_as_an_eager_one(step, full_graph):
    for got, want in zip(train(paddle.jit.to_static(step, full_graph=full_graph)), train(step)):
        assert_allclose(got, want, 1e-3, 1e-5)


def test_a_step_is_traced_once():
    runs = []

    def step(*args):
        runs.append(None)
        return plain(*args)

    train(paddle.jit.to_static(step, full_graph=True))
    assert len(runs) == 1


def test_gradients_reach_hooks_and_what_lies_before_an_argument():
    w, seen = paddle.to_tensor([1.0, 2.0], stop_gradient=False), []
    w.register_hook(lambda grad: seen.append(grad.tolist()))
    step = paddle.jit.to_static(lambda x: (x * x).sum().backward(), full_graph=True)
    step(w * 3)
    step(w * 1)
    assert seen == [[18, 36], [2, 4]] and w.grad.tolist() == [20, 40]


def test_a_weight_cannot_be_read_after_its_step():
    net = nn.Linear(4, 4)
    opt = optimizer.SGD(0.1, net.parameters())

    def twice(x):
        net(x).sum().backward()
        opt.step()
        return net(x)

    with pytest.raises(NotImplementedError, match=r"used after SGD\.step.*Split the function"):
        paddle.jit.to_static(twice, full_graph=True)(paddle.to_tensor(X[0]))


def test_a_recurrent_gradient_is_not_unrolled():
    lstm = nn.LSTM(4, 3)
    function = paddle.jit.to_static(lambda x: lstm(x)[0].sum(), full_graph=True)
    function(paddle.randn([2, 200, 4])).backward()
    (trace,) = function._graphs.traces.values()
    assert len(trace.function.whole_gradient.function.plan.graph.nodes) < 100
