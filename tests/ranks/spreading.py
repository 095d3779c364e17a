"""Sharded, pipelined and sequence-parallel models, against one process. All is in float64."""

import gc
import itertools
import os

import numpy as np
import pytest
from checks import RANK, SIZE, T, close, main, normal

import paddle
import paddle.distributed as dist
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet import meta_parallel as mp
from paddle.distributed.fleet.utils import mix_precision_utils as mixed
from paddle.distributed.fleet.utils import sequence_parallel_utils as sp
from paddle.distributed.sharding import group_sharded_parallel, save_group_sharded_model
from paddle.nn import functional as F

paddle.set_default_dtype("float64")
ROWS, WORDS, LEVELS = 24, 13, ("os_g", "p_g_os")


def batch(step, rank=0, size=1):
    return [
        T(np.split(x, size)[rank])
        for x in np.random.default_rng(step).integers(0, 12, (2, ROWS, 4))
    ]


def arranged(**degrees):
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {f"{name}_degree": degree for name, degree in degrees.items()}
    strategy.pipeline_configs = {"accumulate_steps": 4, "micro_batch_size": ROWS // 4}
    return fleet.init(is_collective=True, strategy=strategy).get_hybrid_communicate_group()


def optimizer_for(net, kind=paddle.optimizer.AdamW, clip=nn.ClipGradByGlobalNorm):
    return kind(0.05, parameters=net.parameters(), grad_clip=clip(0.3))


class Tied(nn.Layer):
    """Its sizes do not divide, and it uses weights outside their layers."""

    def __init__(self, seed=0, width=7):
        paddle.seed(seed)
        with paddle.utils.unique_name.guard():
            super().__init__()
            self.words, self.recur = nn.Embedding(WORDS, width), nn.GRU(width, width)
            self.block = nn.Sequential(nn.Linear(width, 12), nn.Tanh(), nn.Linear(12, width))
            self.gain = self.create_parameter([], default_initializer=nn.initializer.Constant(2))
        self.block[0].bias.trainable = False

    def forward(self, ids, labels):
        x = fleet.utils.recompute(self.block, self.recur(self.words(ids))[0]) * self.gain
        return F.cross_entropy(paddle.matmul(x, self.words.weight, transpose_y=True), labels)


def train(model, optimizer, steps, rank=0, size=1):
    for step in steps:
        for part in range(2):
            (model(*batch(2 * step + part, rank, size)) / 2).backward()
        optimizer.step()
        optimizer.clear_grad()
    return model


def same_state(got, want, tolerance=1e-9):
    for name, x in got.state_dict().items():
        close(x, want.state_dict()[name], tolerance)


def check_levels():
    kinds = [(), (paddle.optimizer.RAdam, nn.ClipGradByNorm)]
    for level, kind in itertools.product(LEVELS, kinds):
        want = train(net := Tied(), whole := optimizer_for(net, *kind), range(3))
        net = Tied(seed=RANK)
        model, optimizer, _ = group_sharded_parallel(net, optimizer_for(net, *kind), level)
        same_state(train(model, optimizer, range(3), RANK, SIZE), want)
        save_group_sharded_model(model, "merged", optimizer)
        saved = paddle.load("merged/model.pdopt")
        for key, x in whole.state_dict().items():
            close(saved[key], x)

        net = Tied(seed=1)  # and back, from the files of whole tensors
        model, optimizer, _ = group_sharded_parallel(net, optimizer_for(net, *kind), level)
        model.set_state_dict(paddle.load("merged/model.pdmodel"))
        optimizer.set_state_dict(saved)
        same_state(train(model, optimizer, [3], RANK, SIZE), train(want, whole, [3]))
        dist.barrier()


def check_shards_within_data_parallel_groups():
    if SIZE == 4:
        hcg, want = arranged(sharding=2), train(net := Tied(), optimizer_for(net), range(2))
        groups = {
            "group": hcg.get_sharding_parallel_group(),
            "dp_group": hcg.get_data_parallel_group(),
        }
        net = Tied(seed=RANK)
        model, optimizer, _ = group_sharded_parallel(net, optimizer_for(net), "p_g_os", **groups)
        same_state(train(model, optimizer, range(2), RANK, SIZE), want)


def check_master_gradients():
    def trained(wrap, *share):
        net = mixed.MixPrecisionLayer(nn.Linear(4, 4).bfloat16(), "bfloat16")
        net._layers.weight.set_value(paddle.eye(4).bfloat16())
        optimizer = mixed.MixPrecisionOptimizer(paddle.optimizer.SGD(2**-10, net.parameters()))
        model, optimizer = wrap(net, optimizer)
        for step in range(2):  # these whole numbers are exact
            x = batch(step, *share)[0].bfloat16() // 4
            (model(x).sum() * (share[1] if share else 1)).backward()
        assert net._layers.weight.main_grad.dtype == paddle.float32
        optimizer.step()
        return model.state_dict()["weight"].float()

    want = trained(lambda *pair: pair)
    close(trained(lambda net, own: (paddle.DataParallel(net), own), RANK, SIZE), want)
    for level in LEVELS:
        close(trained(lambda *pair: group_sharded_parallel(*pair, level)[:2], RANK, SIZE), want)  # noqa: B023


def check_state_with_master_weights():
    def trained(wrap):
        paddle.seed(0)
        with paddle.utils.unique_name.guard():
            net = nn.Linear(4, 12).bfloat16()
        own = paddle.optimizer.AdamW(parameters=net.parameters(), multi_precision=True)
        model, optimizer = wrap(net, own)
        for _ in range(2):
            model(batch(0)[0].bfloat16()).square().sum().backward()
            own.step(), own.clear_grad()  # through the handle that was passed in
        return optimizer.state_dict()

    want = trained(lambda *pair: pair)
    dist.save_state_dict(trained(lambda *pair: group_sharded_parallel(*pair, "os_g")[:2]), "narrow")
    for key, x in dist.load_merged_state_dict("narrow").items():
        close(x, want.get(key, want["master_weights"].get(key.partition(".")[2])), 1e-6)


def check_an_overflow_on_one_rank_skips_the_step_on_all():
    net, scaler = nn.Linear(1, SIZE, bias_attr=False), paddle.amp.GradScaler()
    scaler._enable = True  # as on a GPU
    model, optimizer, scaler = group_sharded_parallel(net, optimizer_for(net), "os_g", scaler)
    before = net.weight.numpy()
    (model(T([1.0], "float64")) * T([np.inf] + [1] * (SIZE - 1))).sum().backward()
    scaler.step(optimizer)
    close(net.weight, before)


def check_memory():
    def held(wrap):
        """The most bytes of arrays that live: when backward starts, when it ends, after a step."""
        before = live_bytes()
        net = nn.Sequential(nn.Embedding(4001, 256), *[nn.Linear(256, 256) for _ in range(8)])
        model, optimizer = wrap(net, optimizer_for(net))
        found = []
        for _ in range(2):
            loss = model(T([1, 2])).sum()
            found.append(live_bytes())
            loss.backward()
            found.append(live_bytes())
            optimizer.step()
            optimizer.clear_grad()
        return max(found) - before, found[0] - before

    whole = np.array(held(lambda *pair: pair))
    shares = np.array(held(lambda *pair: group_sharded_parallel(*pair, "p_g_os")[:2])) / whole
    print(f"p_g_os holds {shares[0]:.1%} on {SIZE} ranks")
    assert (shares < 1.1 / SIZE).all(), shares


def live_bytes():
    gc.collect()
    found = (x for owner in gc.get_objects() for x in gc.get_referents(owner))
    found = [y for x in found for y in (x.values() if type(x) is dict else [x])]
    owners = [x if x.base is None else x.base for x in found if type(x) is np.ndarray]
    return sum({id(x): getattr(x, "nbytes", 0) for x in owners}.values())


def check_resume():
    """Take a step at each level, from the checkpoint that a job of another size has left."""
    for level, by_model in zip(LEVELS, (False, True)):
        model, optimizer, _ = group_sharded_parallel(net := Tied(), optimizer_for(net), level)

        def state(model=model, optimizer=optimizer, by_model=by_model):
            own = model.sharded_state_dict() if by_model else model.state_dict()
            return own, optimizer.sharded_state_dict(own) if by_model else optimizer.state_dict()

        saved = dict(zip(("model", "optimizer"), state()), step=0)
        if os.path.exists(level):
            dist.load_state_dict(saved, level)
            if not by_model:
                optimizer.set_state_dict(saved["optimizer"])
        dist.barrier()
        train(model, optimizer, [step := saved["step"]], RANK, SIZE)
        dist.save_state_dict(dict(zip(("model", "optimizer"), state()), step=step + 1), level)
        same_state(model, train(net := Tied(), optimizer_for(net), range(step + 1)))


class Block(nn.Layer):
    """It passes on a tuple, with a tensor that has no gradient."""

    def __init__(self, parallel):
        super().__init__()
        self.up = mp.ColumnParallelLinear(4, 8, None, True, False) if parallel else nn.Linear(4, 8)
        self.down = mp.RowParallelLinear(8, 4, None, True, True) if parallel else nn.Linear(8, 4)

    def forward(self, inputs):
        x, mask = inputs if isinstance(inputs, tuple) else (inputs, inputs > 0)
        return x + paddle.where(mask, self.down(self.up(x).tanh()), 0.0), mask


class Head(nn.Layer):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = self.create_parameter([12, 4]), self.create_parameter([12])

    def forward(self, inputs):
        return paddle.matmul(inputs[0], self.weight, transpose_y=True) + self.bias


def pipeline(stages, parallel=False):
    blocks = [mp.LayerDesc(Block, parallel) for _ in range(3)]
    again = mp.SharedLayerDesc("block", Block, None, "up", False)
    words = mp.SharedLayerDesc("words", nn.Embedding, None, "weight", 12, 4)
    steps = [words, again, *blocks, again, mp.SharedLayerDesc("words", Head)]
    return mp.PipelineLayer(
        steps, stages, loss_fn=nn.CrossEntropyLoss(), recompute_interval=stages % 2
    )


def check_pipeline():
    """Each layout takes one more step from the checkpoint of the one before, of any size."""
    paddle.seed(0)
    whole = optimizer_for(want := pipeline(1))
    losses = []

    def catch_up(steps):
        for step in range(len(losses), steps):
            losses.append(F.cross_entropy(want((data := batch(step))[0]), data[1]))
            losses[-1].backward(), whole.step(), whole.clear_grad()

    if not dist.all_gather_object(found := [], os.path.exists("pipeline")) and not found[0]:
        dist.save_state_dict({**want.state_dict(), "step": 0}, "pipeline")
    others = [{"pp": 2}, {"pp": 2, "mp": 2}, {"pp": 2, "sharding": 2}] if SIZE == 4 else []
    for layout in [{"pp": SIZE}, *others]:
        hcg = arranged(**layout)
        model = fleet.distributed_model(net := pipeline(layout["pp"], parallel=True))
        optimizer = fleet.distributed_optimizer(optimizer_for(net))
        own, counter = model.sharded_state_dict(), {"step": 0}
        with pytest.warns(match="nothing asked for"):
            dist.load_state_dict(counter, "pipeline")
        step, state = counter["step"], own | optimizer.sharded_state_dict(own)
        dist.load_state_dict(dict(state if step else own), "pipeline")

        order, data = [], batch(step, hcg._batch_group.rank, hcg._batch_group.nranks)
        data = [paddle.concat([x] * 2) for x in data]  # so that any share has four parts
        hook = net.register_forward_post_hook(lambda *call, order=order: note(order, call[2]))
        loss = model.train_batch(data, optimizer)
        hook.remove()
        ahead = layout["pp"] - 1 - hcg.get_stage_id()
        assert "".join(order) == "f" * ahead + "fb" * (4 - ahead) + "b" * ahead
        catch_up(step + 1)
        dist.all_reduce(loss, dist.ReduceOp.AVG)
        close(loss, losses[step])
        dist.save_state_dict(
            own | optimizer.sharded_state_dict(own) | {"step": step + 1}, "pipeline"
        )
        merged = dist.load_merged_state_dict("pipeline")
        for name, x in want.state_dict().items():
            close(merged[name], x, 1e-7)
        ids, labels = batch(99)
        cut = [list(ids.split(4)) if net._stage_id == 0 else None, labels]
        close(model.eval_batch(cut, compute_loss=True), F.cross_entropy(want(ids), labels), 1e-7)
    if layout["pp"] > 1:
        with pytest.raises(ValueError, match="other stages of the pipeline"):
            dist.save_state_dict(optimizer.state_dict(), "mixed up")
    with pytest.raises(ValueError, match=r"\[5, 4\] does not divide into 4"):
        model.train_batch([x[:5] for x in batch(0)], optimizer)


class Editing(nn.Linear):
    def forward(self, message):
        message = message if isinstance(message, dict) else {"x": message[0] + message[1]}
        message["x"] = super().forward(message["x"])
        return message


def check_stages_that_edit_their_message_and_accumulate():
    arranged(pp=SIZE)

    def built(stages):
        constant = nn.initializer.Constant(0.1)
        steps = [mp.SharedLayerDesc("one", Editing, None, "weight", 4, 4, constant)] * SIZE
        return mp.PipelineLayer(steps, stages, loss_fn=lambda y, label: (y["x"] * label).mean())

    model, want, (x, y) = fleet.distributed_model(built(SIZE)), built(1), batch(0)
    for _ in range(2):
        model.forward_backward_pipeline([[x.double()] * 4, y.double()])  # four inputs, not yet cut
        (want([x.double()] * 4)["x"] * y).mean().backward()
    close(model.parameters()[0].grad, want.parameters()[0].grad)


def check_a_sharded_pipeline_clips_by_the_norm_of_all_stages():
    hcg = arranged(pp=SIZE)

    def built(stages):
        steps = [mp.LayerDesc(nn.Linear, 4, 4, nn.initializer.Constant(0.3))] * SIZE
        return mp.PipelineLayer(steps, stages, loss_fn=lambda y, label: (y * label).mean())

    want, (x, y) = built(1), [part.double() for part in batch(0)]
    (want(x) * y).mean().backward()
    optimizer_for(want, paddle.optimizer.SGD).step()
    for level in "os", "os_g":
        model = fleet.distributed_model(net := built(SIZE))
        _, optimizer, _ = dist.sharding.group_sharded_parallel(
            net,
            optimizer_for(net, paddle.optimizer.SGD),
            level,
            group=hcg.get_sharding_parallel_group(),
        )
        model.train_batch([x, y], optimizer)
        close(net.parameters()[0], want.parameters()[2 * RANK])


def note(order, result):
    order.append("f")
    (result[0] if isinstance(result, tuple) else result).register_hook(lambda _: order.append("b"))


class Sequenced(nn.Layer):
    def __init__(self, parallel):
        super().__init__()
        self.parallel, self.first, self.norm = parallel, nn.Linear(4, 4), nn.LayerNorm(4)
        self.up, self.down = nn.Linear(4, 12), nn.Linear(12, 4)
        if parallel:
            self.up = sp.ColumnSequenceParallelLinear(4, 12, has_bias=True, gather_output=False)
            self.down = sp.RowSequenceParallelLinear(12, 4, input_is_parallel=True)
            for param in self.norm.parameters():
                sp.mark_as_sequence_parallel_parameter(param)

    def forward(self, x, labels):
        x = self.first(x.double())
        x = sp.ScatterOp.apply(x) if self.parallel else x
        x = x + self.down(self.up(self.norm(x)).tanh())
        return F.mse_loss(sp.GatherOp.apply(x) if self.parallel else x, labels.double())


def check_sequence_parallel():
    paddle.seed(0)
    dist.save_state_dict((want := Sequenced(False)).state_dict(), "sequence")
    train(want, optimizer_for(want), range(2))
    for degree, level in [(SIZE, None), (SIZE, "os"), (2, "os_g")][: 2 + (SIZE == 4)]:
        hcg = arranged(mp=degree, sharding=SIZE // degree)
        model = fleet.distributed_model(net := Sequenced(True))
        dist.load_state_dict(model.sharded_state_dict(), "sequence")
        sp.register_sequence_parallel_allreduce_hooks(model, 2, False)
        if level is None:
            optimizer = fleet.distributed_optimizer(optimizer_for(net))
        else:
            group = hcg.get_sharding_parallel_group()
            model, optimizer, _ = group_sharded_parallel(
                model, optimizer_for(net), level, None, group
            )
        train(model, optimizer, range(2), RANK // degree, SIZE // degree)
        dist.save_state_dict(model.sharded_state_dict(), "trained")
        for name, x in dist.load_merged_state_dict("trained").items():
            close(x, want.state_dict()[name], 1e-7)
    x = T(normal(RANK, 4, 3), stop_gradient=False)
    y = sp.ReduceScatterOp.apply(sp.AllGatherOp.apply(x))
    close([y, *paddle.grad(y.sum(), x)], [degree * x, degree * np.ones((4, 3))])


def check_wrapped_optimizers():
    def looking_ahead(net):
        return paddle.incubate.LookAhead(optimizer_for(net), k=3)

    paddle.seed(0)
    dist.save_state_dict((want := Sequenced(False)).state_dict(), "unwrapped")
    train(want, looking_ahead(want), range(4))
    for degree in 1, SIZE:
        arranged(mp=degree, sharding=SIZE // degree)
        model = fleet.distributed_model(net := Sequenced(True))
        dist.load_state_dict(model.sharded_state_dict(), "unwrapped")
        sp.register_sequence_parallel_allreduce_hooks(model, 2, False)
        optimizer = fleet.distributed_optimizer(looking_ahead(net))
        for steps in (0, 1), (2, 3):
            train(model, optimizer, steps, RANK // degree, SIZE // degree)
            optimizer.set_state_dict(optimizer.state_dict())
        for name in "first", "norm":
            same_state(getattr(net, name), getattr(want, name), 1e-7)


main(globals())
