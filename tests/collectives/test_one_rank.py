"""What `paddle.distributed`, `incubate` and `nn.quant` do in a single process, without MPI."""

import gc
import os
import sys
import weakref

import numpy as np
import pytest
from jobs import launcher, run

import paddle
import paddle.distributed as dist
from oarlock.collectives import placement
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet import meta_parallel as mp
from paddle.distributed.fleet.utils import recompute
from paddle.distributed.fleet.utils import sequence_parallel_utils as sp
from paddle.incubate.nn import functional as fused

T = paddle.to_tensor


def normal(*shape):
    return np.random.default_rng(len(shape) + shape[0]).normal(size=shape).astype("float32")


def close(got, want, tolerance=1e-5):
    np.testing.assert_allclose(np.asarray(got), np.asarray(want), tolerance, tolerance)


def test_a_single_process_needs_no_mpi(in_child):
    code = """
        import sys
        sys.modules["mpi4py"] = None
        import paddle, paddle.distributed as dist
        dist.fleet.init(is_collective=True)
        net = dist.fleet.distributed_model(paddle.DataParallel(paddle.nn.Linear(1, 1)))
        optimizer = dist.fleet.distributed_optimizer(paddle.optimizer.SGD(1.0, net.parameters()))
        net(x := paddle.to_tensor([2.0])).backward()
        optimizer.step()
        dist.all_reduce(x)
        dist.all_gather(parts := [], x)
        dist.scatter(y := paddle.zeros([1]), parts)
        dist.alltoall_single(z := paddle.zeros([1]), y)
        print(z.tolist(), net.state_dict()["bias"].tolist(), dist.get_world_size())
    """
    assert in_child(code) == "[2.0] [-1.0] 1"


@pytest.mark.parametrize(
    "ranks, words, status, message",
    [
        (1, ["job.py", "--host", ":", "a b"], 3, "0 ['--host', ':', 'a b']"),
        (2, ["job.py"], 2, "apt install openmpi-bin"),
        (2, ["absent.py"], 2, "no script at absent.py"),
        (2, ["--nnodes=2", "job.py"], 2, "Pass --ips"),
        (2, ["--ips=127.0.0.1,127.0.0.2", "--host=127.0.0.2", "job.py"], 0, "The first machine"),
    ],
)
def test_the_launcher_without_mpi(tmp_path, ranks, words, status, message):
    script = "import os, sys\nprint(os.environ['PADDLE_TRAINER_ID'], sys.argv[1:])\nsys.exit(3)"
    (tmp_path / "job.py").write_text(script)
    got, output = run(tmp_path, launcher(ranks, *words), PATH=os.path.dirname(sys.executable) + "-")
    assert got == status and message in output, output


def test_placement_comes_from_srun(monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "5")
    monkeypatch.setenv("SLURM_NTASKS", "8")
    assert placement.current().size == 1  # a batch script is not a rank
    for name, value in {
        "SLURM_STEP_NUM_TASKS": 8,
        "SLURM_LOCALID": 1,
        "PMI_RANK": 5,
        "PMI_SIZE": 8,
    }.items():
        monkeypatch.setenv(name, str(value))
    assert (dist.get_rank(), dist.get_world_size(), fleet.local_rank()) == (5, 8, 1)
    assert list(paddle.io.DistributedBatchSampler(range(16), 2)) == [[10, 11]]
    with pytest.raises(RuntimeError, match="init_parallel_env"):
        dist.barrier()


def test_unsupported_options_raise():
    strategy = fleet.DistributedStrategy()
    with pytest.raises(NotImplementedError, match="gradient_merge"):
        strategy.gradient_merge = True
    with pytest.raises(ValueError, match="tp_degree"):
        strategy.hybrid_configs = {"tp_degree": 2}
    strategy.hybrid_configs = {"mp_degree": 2}
    with pytest.raises(ValueError, match="need 2 ranks, but the job has 1"):
        fleet.init(is_collective=True, strategy=strategy)
    strategy.hybrid_configs = {"sep_degree": 2}
    with pytest.raises(NotImplementedError, match="sep_degree must be 1"):
        fleet.init(is_collective=True, strategy=strategy)
    with pytest.raises(ValueError, match="2 stages need that pp_degree"):
        mp.PipelineLayer([], num_stages=2)
    lamb = paddle.optimizer.Lamb(parameters=(net := nn.Linear(1, 1)).parameters())
    with pytest.raises(NotImplementedError, match="Lamb needs whole tensors"):
        dist.sharding.group_sharded_parallel(net, lamb, "p_g_os")


@pytest.mark.parametrize(
    ("method", "want"),  # as Paddle 3.3.1 cuts them
    [
        ("uniform", [0, 2, 5, 8, 11]),
        ("uniform", [0, 3, 7, 11]),
        ("layer:Linear", [0, 4, 11]),
        ("layer:linear", [0, 2, 4, 6, 11]),
        ([0, 3], [0, 3, 11]),
    ],
)
def test_where_a_pipeline_is_cut(method, want):
    middle = [mp.LayerDesc(nn.Linear, 3, 3), nn.ReLU()] * 4
    steps = [mp.LayerDesc(nn.Embedding, 3, 3), *middle, mp.LayerDesc(nn.LayerNorm, 3), paddle.tanh]
    assert mp.parallel_layers.pp_layers._segments(steps, len(want) - 1, method) == want


def test_recompute_gives_the_same_gradients_and_frees_activations():
    net = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Tanh(), nn.Linear(4, 4))
    static, seen, results = paddle.jit.to_static(lambda x: x.exp()), [], []
    net[2].register_forward_post_hook(lambda layer, x, y: seen.append(weakref.ref(y._data)))

    def twice(x, *, scale):
        return static(recompute(net, net(x))) * scale

    for call in (lambda f, *args, **kwargs: f(*args, **kwargs), recompute):
        paddle.seed(0)
        seen.clear()
        x = T(normal(3, 4), stop_gradient=False)
        y = call(twice, x, scale=2)
        gc.collect()
        assert (seen[0]() is None) == (call is recompute) and seen[1]() is None
        results.append([*paddle.grad(y, [x, *net.parameters()]), paddle.rand([2])])
    for got, want in zip(*results):
        close(got, want)

    paddle.seed(0)
    want = paddle.grad(net(x), x)[0]
    paddle.seed(0)
    close(paddle.grad(fleet.recompute.recompute_sequential({"segments": 2}, net, x), x)[0], want)
    steps = [paddle.tanh, lambda x: x.tanh().exp()]
    with pytest.raises(RuntimeError, match="ran other ops"):
        recompute(lambda x: steps.pop()(x), x).backward()


def test_sequence_parallel_layers_in_a_group_of_one():
    up, down = (
        sp.ColumnSequenceParallelLinear(4, 6, has_bias=True),
        sp.RowSequenceParallelLinear(6, 2),
    )
    x = T(normal(3, 4), stop_gradient=False)
    y = sp.GatherOp.apply(down(up(sp.ScatterOp.apply(x))))
    matrix = up.weight.numpy() @ down.weight.numpy()
    close(y, x.numpy() @ matrix)
    close(paddle.grad(y, x)[0], np.ones((3, 2)) @ matrix.T)


def test_a_pipeline_of_one_stage_shares_weights_and_accumulates():
    def head(layer, x):
        return paddle.matmul(x, layer.weight, transpose_y=True)

    steps = [
        mp.SharedLayerDesc("words", nn.Embedding, None, "weight", 5, 3),
        mp.LayerDesc(nn.Linear, 3, 3),
        paddle.tanh,
        mp.SharedLayerDesc("words", nn.Embedding, head, "weight", 5, 3),
    ]
    net = mp.PipelineLayer(steps, num_stages=1, loss_fn=nn.CrossEntropyLoss(), recompute_interval=2)
    words, weight, bias = params = net.parameters()
    ids, labels = T([0, 1, 4, 2]), T([1, 1, 3, 0])
    loss = nn.functional.cross_entropy((words[ids] @ weight + bias).tanh() @ words.T, labels)
    want = [(p - g).numpy() for p, g in zip(params, paddle.grad(loss, params))]
    (strategy := fleet.DistributedStrategy()).pipeline_configs = {"accumulate_steps": 2}
    model = mp.PipelineParallel(net, None, strategy)
    close(model.eval_batch([ids, labels], compute_loss=True), loss)
    close(model.train_batch([ids, labels], paddle.optimizer.SGD(1.0, params)), loss)
    for got, expected in zip(params, want):
        close(got, expected)


def test_fused_functions():
    x, scale = normal(2, 3, 4), normal(4)
    factor = 1 / np.sqrt((x**2).mean(-1) + 1e-3)
    result, got = fused.fused_rms_norm_ext(T(x), T(scale), 1e-3)
    close(result, x * factor[..., None] * scale)
    close(got, factor)
    layer = paddle.incubate.nn.FusedLinear(4, 5, None, nn.initializer.Constant(1), True)
    close(layer(T(x)), x @ layer.weight.numpy().T + 1)


@pytest.mark.parametrize("neox", [True, False])
def test_rotary_embedding_multiplies_complex_pairs(neox):
    x, ids = normal(2, 3, 2, 4), np.array([[0, 1, 2], [4, 0, 3]])
    real, imaginary = ([0, 2], [1, 3]) if neox else ([0, 1], [2, 3])
    angles = np.arange(5)[:, None] * [1, 0.01]
    turned = (x[..., real] + 1j * x[..., imaginary]) * np.exp(1j * angles[ids])[:, :, None]
    want, table = np.empty_like(x), np.empty((5, 4), "float32")
    want[..., real], want[..., imaginary] = turned.real, turned.imag
    table[:, real] = table[:, imaginary] = angles
    rotate = fused.fused_rotary_position_embedding
    for tables in ([None, None], [T(np.sin(table)), T(np.cos(table))]):
        q, k, v = rotate(T(x), T(x), None, *tables, T(ids), neox)
        close([q, k], [want, want])
        assert v is None
        q = rotate(T(x.swapaxes(0, 1)), None, None, *tables, None, neox, time_major=True)[0]
        close(q[:, 0], want[0])


@pytest.mark.parametrize("group_size", [-1, 64])
@pytest.mark.parametrize("bits", [4, 8])
def test_quantised_weights(bits, group_size):
    w, x, algo = normal(100, 6), normal(2, 100), f"weight_only_int{bits}"
    w[:, 0] = 0
    blocks = np.split(w, [64] if group_size == 64 else [])
    steps = [np.abs(block).max(0) / (2 ** (bits - 1) - 1) for block in blocks]
    want = np.vstack([np.round(b / np.where(s, s, 1)) * s for b, s in zip(blocks, steps)])
    packed, scale = nn.quant.weight_quantize(T(w), algo, group_size=group_size)
    assert (packed.shape, packed.dtype) == ([6 * bits // 8, 100], paddle.int8)
    close(nn.quant.weight_dequantize(packed, scale, algo, "float32", group_size), want)
    options = {"weight_dtype": f"int{bits}", "group_size": group_size}
    close(
        nn.quant.weight_only_linear(T(x), packed, T(w[0]), scale, **options), x @ want + w[0], 1e-4
    )


def test_llm_int8_spares_outliers():
    w, x = normal(8, 3), normal(2, 8)
    x[0, 0] = 500
    packed, scale = nn.quant.weight_quantize(T(w), "llm.int8")
    step = np.abs(x[:, 1:]).max(1, keepdims=True) / 127
    rounded = np.hstack([x[:, :1], np.round(x[:, 1:] / step) * step])
    want = rounded @ (packed.numpy().T * scale.numpy())
    close(nn.quant.llm_int8_linear(T(x), packed, weight_scale=scale), want, 1e-4)
