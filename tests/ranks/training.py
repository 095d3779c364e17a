"""Training on several ranks, against one process on the joined batch. All is in float64."""

import contextlib
import copy
import os

import numpy as np
import pytest
from checks import RANK, SIZE, T, close, main, normal

import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet import meta_parallel as mp
from paddle.distributed.sharding import group_sharded_parallel, save_group_sharded_model

paddle.set_default_dtype("float64")
ROWS = 8


def batch(step, part=slice(None)):
    return T(normal(step, ROWS, 4)[part]), T(normal(100 + step, ROWS, 3)[part])


def share(rank=RANK, size=SIZE):
    return slice(rank * ROWS // size, (rank + 1) * ROWS // size)


def perceptron(seed=0):
    paddle.seed(seed)
    with paddle.utils.unique_name.guard():
        return nn.Sequential(
            nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 3)
        )


def adam(net, clip=nn.ClipGradByGlobalNorm):
    rate = paddle.optimizer.lr.ExponentialDecay(0.05, 0.9)
    return paddle.optimizer.AdamW(rate, parameters=net.parameters(), grad_clip=clip(0.3))


def train(model, optimizer, part=slice(None), steps=range(3)):
    for step in steps:
        x, y = batch(step, part)
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
        optimizer.clear_grad()
        optimizer._learning_rate.step()
    return model


def same_state(got, want, tolerance=1e-9):
    got, want = got.state_dict(), want.state_dict()
    assert list(got) == list(want)
    for name in want:
        close(got[name], want[name], tolerance)


def alone(steps=3):
    return train(net := perceptron(), adam(net), steps=range(steps))


def check_data_parallel():
    want = alone()
    for options in ({}, {"comm_buffer_size": 1e-4, "last_comm_buffer_size": 1e-5}):
        model = paddle.DataParallel(perceptron(seed=RANK), **options)
        same_state(train(model, adam(model), share()), want)


def check_to_static_and_amp():
    want = alone()
    for full_graph in (False, True):
        for inside in (False, True):
            net = perceptron()
            static = paddle.jit.to_static(
                net if inside else paddle.DataParallel(net), full_graph=full_graph
            )
            with paddle.amp.auto_cast():
                model = paddle.DataParallel(static) if inside else static
                same_state(train(model, adam(net), share()), want)


def check_calls_inside_to_static():
    @paddle.jit.to_static
    def spread(x):
        y = x * 2
        dist.all_reduce(y, sync_op=False).wait()
        dist.all_gather(parts := [], x + y)
        return paddle.concat(parts) + 1

    for step in range(4):
        total = 2 * step * SIZE + SIZE * (SIZE - 1)
        close(spread(T([1.0 * step + RANK])), np.arange(SIZE) + step + total + 1)
    with pytest.raises(TypeError, match="all_reduce"):
        paddle.jit.to_static(dist.all_reduce, full_graph=True)(T([1.0]))


def check_buckets_leave_during_backward():
    net = perceptron()
    model = paddle.DataParallel(net, comm_buffer_size=1e-5, last_comm_buffer_size=1e-5)
    calls, ranks = [], model._reducer.ranks
    submit, ranks.submit = ranks.submit, lambda call: calls.append("bucket") or submit(call)
    net[0].weight.register_hook(lambda grad: calls.append("first layer"))
    model(batch(0)[0]).sum().backward()
    assert calls.index("first layer") >= 4


def check_no_sync():
    want, model = perceptron(), paddle.DataParallel(perceptron())
    for step in range(3):
        (want(batch(step)[0]).sum() / SIZE).backward()
        with model.no_sync() if step < 2 else contextlib.nullcontext():
            model(batch(step, share())[0]).sum().backward()
        if step == 0:
            close(model.parameters()[-1].grad, [ROWS // SIZE] * 3)
            dist.all_gather(grads := [], model.parameters()[0].grad)
            assert not paddle.allclose(grads[0], grads[1])
    for got, wanted in zip(model.parameters(), want.parameters()):
        close(got.grad, wanted.grad)


class Nested(paddle.autograd.PyLayer):
    """Runs a backward pass inside another, so a shared weight's gradient arrives twice."""

    @staticmethod
    def forward(ctx, x, layer):
        ctx.x, ctx.layer = x.detach(), layer
        return layer(x)

    @staticmethod
    def backward(ctx, grad):
        ctx.x.stop_gradient = False
        with paddle.enable_grad():
            ctx.layer(ctx.x).backward(grad)
        return ctx.x.grad


class Branches(nn.Layer):
    def __init__(self):
        paddle.seed(0)
        super().__init__()
        self.never, self.even, self.odd, self.last = (nn.Linear(4, 4) for _ in range(4))

    def forward(self, x, rank):
        x = fleet.utils.recompute(self.odd if rank % 2 else self.even, x)
        return Nested.apply(Nested.apply(x, self.last), self.last)


def check_unused_shared_and_thawed_parameters():
    want, net = Branches(), Branches()
    net.odd.bias.trainable = False
    model = paddle.DataParallel(net, comm_buffer_size=1e-5, last_comm_buffer_size=1e-5)
    net.odd.bias.trainable = True
    for rank in range(SIZE):
        (want(batch(0, share(rank))[0], rank).square().sum() / SIZE).backward()
    model(batch(0, share())[0], RANK).square().sum().backward()
    assert net.never.weight.grad is None
    for got, wanted in zip(net.parameters()[2:], want.parameters()[2:]):
        close(got.grad, wanted.grad)


def check_narrow_gradients():
    net = nn.Linear(2, 1).bfloat16()
    paddle.DataParallel(net)(paddle.full([1, 2], RANK, "bfloat16")).sum().backward()
    assert net.weight.grad.dtype == paddle.bfloat16
    close(net.weight.grad.astype("float32"), [[(SIZE - 1) / 2]] * 2)


def check_different_models_are_refused():
    with pytest.raises(ValueError, match=r"rank 0 has weight, trainable float64 \[4, 3\], rank 1"):
        paddle.DataParallel(nn.Linear(4, 3) if RANK != 1 else nn.Linear(3, 4))
    with pytest.raises(ValueError, match="rank 1 has nothing more"):
        paddle.DataParallel(nn.Linear(4, 3, bias_attr=RANK != 1))


def check_sync_batch_norm():
    paddle.seed(0)
    want = nn.Sequential(nn.Conv2D(2, 3, 1), nn.BatchNorm2D(3), nn.Tanh())
    nets = [nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(want)) for _ in range(3)]
    x, weights = 50 + normal(0, 9, 2, 3, 3), normal(1, 9, 3, 3, 3)
    own = np.array_split(np.arange(9), SIZE)[RANK]  # of unequal sizes
    ((result := want(T(x))) * T(weights) / SIZE).sum().backward()
    for net, full_graph in zip(nets, (None, False, True)):
        net = net if full_graph is None else paddle.jit.to_static(net, full_graph=full_graph)
        ((got := paddle.DataParallel(net)(T(x[own]))) * T(weights[own])).sum().backward()
        close(got, result.numpy()[own], 1e-7)
        same_state(net, want, 1e-7)
        for mine, wanted in zip(net.parameters()[:4], want.parameters()):
            close(mine.grad, wanted.grad, 1e-7)


def check_model_fit():
    x, y = normal(0, 2 * ROWS, 4), np.arange(2 * ROWS)[:, None] % 3
    want, net = perceptron(), perceptron(seed=RANK)
    optimizer = paddle.optimizer.SGD(0.1, want.parameters())
    for _ in range(2):
        (2 * nn.functional.cross_entropy(want(T(x)), T(y))).backward()
        optimizer.step()
        optimizer.clear_grad()
    model = paddle.Model(net)
    loss, metric = nn.CrossEntropyLoss(), paddle.metric.Accuracy()
    model.prepare(paddle.optimizer.SGD(0.1, net.parameters()), loss, metric)
    data, odd = (paddle.io.TensorDataset([T(x[:n]), T(y[:n])]) for n in (2 * ROWS, 13))
    model.fit(data, odd, ROWS // SIZE, 2, save_dir=f"fit{SIZE}", accumulate_grad_batches=2)
    same_state(net, want)
    close(paddle.load(f"fit{SIZE}/final.pdparams")["0.weight"], want[0].weight)
    scores = want(T(x[:13])).numpy()
    figures = model.evaluate(odd, batch_size=8)  # in one step, and 13 does not divide
    close(figures["acc"], np.mean(scores.argmax(1) == y[:13, 0]), 1e-6)
    close(figures["loss"], [loss(T(scores), T(y[:13])).item()])
    close(model.predict(odd, 4, stack_outputs=True, verbose=0)[0], scores)


def check_sharded_optimizer():
    want = train(net := perceptron(), whole := adam(net))
    model, optimizer, _ = group_sharded_parallel(net := perceptron(seed=RANK), adam(net), "os")
    same_state(train(model, optimizer, share()), want)
    dist.all_gather_object(keys := [], [key for key in optimizer.state_dict() if ".w_" in key])
    assert sorted(key for own in keys for key in own) == sorted(
        key for key in whole.state_dict() if ".w_" in key
    )
    save_group_sharded_model(model, "merged", optimizer)
    saved = paddle.load("merged/model.pdopt")
    assert saved.keys() == whole.state_dict().keys()
    close(saved["linear_1.w_0_moment1_0"], whole.state_dict()["linear_1.w_0_moment1_0"])


def check_resume():
    """Take two steps, from the checkpoint that a job of another size has left, if any."""
    model, optimizer, _ = group_sharded_parallel(net := perceptron(), adam(net), "os")
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": 0}
    if os.path.exists("checkpoint"):
        dist.load_state_dict(state, "checkpoint")
        optimizer.set_state_dict(state["optimizer"])
    dist.barrier()
    train(model, optimizer, share(), range(state["step"], end := state["step"] + 2))
    same_state(model, alone(end))
    state |= {"optimizer": optimizer.state_dict(), "step": end}
    dist.save_state_dict(state, "checkpoint", safetensors=SIZE == 4)


class Language(nn.Layer):
    def __init__(self, parallel):
        super().__init__()
        if parallel:
            self.words = mp.VocabParallelEmbedding(12, 4)
            self.up = mp.ColumnParallelLinear(4, 8, has_bias=True, gather_output=False)
            self.down = mp.RowParallelLinear(8, 4, input_is_parallel=True)
            self.wide = mp.ColumnParallelLinear(4, 8, has_bias=True)
            self.narrow = mp.RowParallelLinear(8, 4)
            self.head = mp.ColumnParallelLinear(4, 12, gather_output=False)
            self.loss = mp.ParallelCrossEntropy()
        else:
            self.words = nn.Embedding(12, 4)
            self.up, self.down, self.wide, self.narrow = (
                nn.Linear(*sizes) for sizes in [(4, 8), (8, 4)] * 2
            )
            self.head = nn.Linear(4, 12, bias_attr=False)
            self.loss = nn.CrossEntropyLoss(reduction="none")
        self.norm = nn.LayerNorm(4)

    def forward(self, ids, labels):
        x = self.words(ids)
        x = x + self.down(self.up(x).tanh())
        return self.loss(self.head(self.norm(self.narrow(self.wide(x)))), labels).mean()


def teach(model, optimizer, steps, part=slice(None)):
    for step in steps:
        ids, labels = np.random.default_rng(step).integers(0, 12, (2, ROWS, 5))
        labels[:, 0] = -100
        model(T(ids[part]), T(labels[part])).backward()
        optimizer.step()
        optimizer.clear_grad()


def check_tensor_parallel():
    """Each layout takes one more step from the checkpoint of the one before."""
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        want = Language(parallel=False)
    whole = adam(want)
    dist.save_state_dict(want.state_dict(), "language")
    layouts = [
        {"mp_degree": SIZE},
        {"mp_degree": 2},
        {"mp_degree": SIZE // 2, "sharding_degree": 2},
    ]
    for step, layout in enumerate([*layouts, {}, layouts[0], layouts[1]]):
        strategy = fleet.DistributedStrategy()
        strategy.hybrid_configs = layout
        paddle.seed(RANK)
        fleet.init(is_collective=True, strategy=strategy)
        degree = fleet.get_hybrid_communicate_group().get_model_parallel_world_size()
        net = Language(parallel=True)
        dist.all_gather(drawn := [], net.up.weight)
        assert not paddle.allclose(drawn[0], drawn[1])
        if step > 3:
            net = paddle.jit.to_static(net, full_graph=step == 4)
        model, optimizer = fleet.distributed_model(net), fleet.distributed_optimizer(adam(net))
        state = model.sharded_state_dict()
        dist.load_state_dict(
            state | (optimizer.sharded_state_dict(state) if step else {}), "language"
        )
        teach(model, optimizer, [step], share(RANK // degree, SIZE // degree))
        teach(want, whole, [step])
        dist.save_state_dict(model.state_dict() | optimizer.sharded_state_dict(state), "language")
        merged = dist.load_merged_state_dict("language")
        gathered = dict(model.full())
        for name, x in want.state_dict().items():
            close([merged[name], gathered[name]], [x, x], 1e-7)
    with pytest.raises(ValueError, match="from 0 to 11, got 12"):
        mp.VocabParallelEmbedding(12, 4)(T([12]))
    with pytest.raises(AssertionError, match="does not divide among 2 ranks"):
        mp.ColumnParallelLinear(4, 7)


main(globals())
