"""Layers, parameters, initializers, and the random and stateful functions of `paddle.nn`."""

import copy
import gc
import math
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.nn import initializer as init


@pytest.fixture(autouse=True)
def fresh_names_and_numbers():
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        yield


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc, self.norm = nn.Linear(2, 3), nn.BatchNorm1D(3)
        self.register_buffer("steps", paddle.zeros([], "int64"))
        self.scratch = paddle.ones([1])

    def forward(self, x):
        return self.norm(self.fc(x))


def filled(initializer, *shape):
    return paddle.create_parameter(shape, "float32", default_initializer=initializer).numpy()


def test_names_are_paddles_checkpoint_keys():
    state = Net().state_dict()
    assert next(iter(state)) == "steps"
    assert [(key, x.name) for key, x in state.items()][1:] == [
        ("fc.weight", "linear_0.w_0"),
        ("fc.bias", "linear_0.b_0"),
        ("norm.weight", "batch_norm1d_0.w_0"),
        ("norm.bias", "batch_norm1d_0.b_0"),
        ("norm._mean", "batch_norm1d_0.w_1"),
        ("norm._variance", "batch_norm1d_0.w_2"),
    ]
    assert nn.PReLU()._weight.name == "p_re_lu_0.w_0"
    assert nn.Conv2DTranspose(1, 1, 1).weight.name == "conv2d_transpose_0.w_0"


def test_attributes_follow_edits_of_the_tables():
    net, other = Net(), nn.Identity()
    net._sub_layers["norm"] = other
    assert net.norm is other
    net._sub_layers.pop("norm")
    assert not hasattr(net, "norm")
    net.fc.bias = None
    assert [name for name, _ in net.named_parameters()] == ["fc.weight"]
    with pytest.raises(TypeError, match="must stay a Parameter"):
        net.fc.weight = paddle.ones([2, 3])
    assert list(nn.LayerDict({"keys": other}).keys()) == ["keys"]


def test_a_layer_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        weight = weakref.ref(Net().fc.weight)
        assert weight() is None
    finally:
        gc.enable()


def test_shared_parameters_are_listed_once_and_saved_under_each_key():
    layer = nn.Linear(1, 1)
    twice = nn.Sequential(layer, layer)
    assert len(twice.parameters()) == 2
    assert list(twice.state_dict()) == ["0.weight", "0.bias", "1.weight", "1.bias"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_copies_are_independent(clone):
    net = Net()
    twin = clone(net)
    assert type(twin.fc.weight) is nn.Parameter
    assert twin.fc.weight is twin.parameters()[0]
    assert_array_equal(twin.fc.weight, net.fc.weight)
    twin(paddle.randn([4, 2])).sum().backward()
    twin.fc = nn.Identity()
    assert net.fc.weight.grad is None
    assert not net.norm._mean.any()
    assert not twin.norm._mean.trainable


def test_a_state_dict_that_does_not_fit_says_where():
    layer, state = nn.Linear(2, 3), {"weight": np.ones([3, 2]), "bias": np.ones(3), "extra": 0}
    with pytest.raises(RuntimeError, match=r"extra.*weight has shape \[2, 3\], got \[3, 2\]"):
        layer.load_state_dict(state)
    assert not layer.bias.any()
    with pytest.warns(UserWarning, match=r"weight has shape \[2, 3\], got \[3, 2\]"):
        assert layer.set_state_dict(state) == (["weight"], ["weight", "extra"])
    assert (layer.bias.tolist(), layer.bias.dtype) == ([1, 1, 1], paddle.float32)


def test_loading_copies_and_keeps_parameters_trainable():
    source, target = nn.Linear(2, 2), nn.Linear(2, 2)
    target.set_state_dict(source.state_dict())
    expected = source.weight.numpy()
    nn.init.zeros_(source.weight)
    assert_array_equal(target.weight, expected)
    assert target.weight.is_leaf and target.weight.trainable


def test_hooks_replace_inputs_and_outputs_until_removed():
    layer, seen = nn.Identity(), []
    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + 1),
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0] * 2, prepend=True),
        layer.register_forward_post_hook(lambda _, inputs, output: -output),
    ]
    assert layer(5) == -11
    for hook in hooks:
        hook.remove()
    assert layer(5) == 5
    layer.register_forward_hook(lambda *args: seen.append(args[-1]), always_call=True)
    with pytest.raises(TypeError):
        layer()
    assert seen == [None]


def test_to_converts_floats_and_their_gradients_in_place():
    net = Net()
    weight = net.fc.weight
    net(paddle.randn([4, 2])).sum().backward()
    net.to(dtype="float64")
    assert net.fc.weight is weight
    assert weight.dtype == weight.grad.dtype == paddle.float64
    assert net.steps.dtype == paddle.int64
    net(paddle.randn([4, 2], "float64")).sum().backward()


def test_inserting_keeps_the_names_that_checkpoints_use():
    net = nn.Sequential(("a", nn.Linear(1, 1)), ("b", nn.Linear(1, 1)))
    before = list(net.state_dict())
    assert net.insert(1, relu := nn.ReLU())[1] is relu and list(net.state_dict()) == before


def test_lists_renumber():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.GELU()
    layers = nn.LayerList([a, b])
    layers.insert(0, c)
    del layers[1]
    assert list(layers.named_children()) == [("0", c), ("1", b)]
    assert nn.Sequential(("x", a), ("y", b))[-1] is b
    with pytest.raises(IndexError):
        layers[2]


@pytest.mark.parametrize("traced", [False, True])
def test_batch_norm_tracks_statistics_in_training_only(traced):
    layer, x = nn.BatchNorm1D(2, momentum=0.75), np.float32([[1, 2], [3, 8]])
    call = paddle.jit.to_static(lambda x: layer(x), full_graph=True) if traced else layer
    for _ in range(2):
        call(paddle.to_tensor(x))
    mean, variance = x.mean(0) * 0.4375, 0.5625 + x.var(0) * 0.4375
    result = layer.eval()(paddle.to_tensor(x))
    assert_allclose(result.numpy(), (x - mean) / np.sqrt(variance + 1e-5), 1e-5)


def test_parameters_made_in_static_mode_hold_values():
    paddle.enable_static()
    try:
        with paddle.static.program_guard(paddle.static.Program()):
            layer = nn.Embedding(3, 2, padding_idx=0, weight_attr=init.Constant(2))
            y = layer(paddle.static.data("ids", [None], "int64"))
            (got,) = paddle.static.Executor().run(feed={"ids": np.arange(2)}, fetch_list=[y])
    finally:
        paddle.disable_static()
    assert got.tolist() == [[0, 0], [2, 2]]


def test_which_initializer_wins():
    init.set_global_initializer(init.Constant(1), init.Constant(2))
    try:
        layer = nn.Conv1D(1, 1, 1, bias_attr=paddle.ParamAttr(initializer=init.Constant(3)))
    finally:
        init.set_global_initializer(None)
    assert (layer.weight.item(), layer.bias.item()) == (1, 3)


def test_lazy_guard_puts_initialisation_off():
    with paddle.LazyGuard():
        layer = nn.LayerNorm(2)
    assert not layer.weight.any()
    layer.weight.initialize()
    assert layer.weight.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("initializer", "law"),
    [
        (init.Uniform(1, 3), stats.uniform(1, 2)),
        (init.Normal(1, 3), stats.norm(1, 3)),
        (init.TruncatedNormal(1, 0.5, 0, 1.2), stats.truncnorm(-2, 0.4, 1, 0.5)),
        (init.XavierNormal(gain=2), stats.norm(0, 2 * math.sqrt(2 / 250))),
        (init.XavierUniform(50, 100), stats.uniform(-0.2, 0.4)),
        (init.KaimingNormal(), stats.norm(0, 0.2)),
        (init.KaimingUniform(mode="fan_out"), stats.uniform(-(0.03**0.5), 2 * 0.03**0.5)),
    ],
)
def test_random_initializers(initializer, law):
    assert stats.kstest(filled(initializer, 40, 10, 5).ravel(), law.cdf).pvalue > 1e-3


def test_structured_initializers():
    q = filled(init.Orthogonal(2), 3, 5)
    assert_allclose(q @ q.T, 4 * np.eye(3), atol=1e-5)
    x = paddle.randn([1, 4, 5])
    same = nn.Conv1D(4, 4, 3, padding=1, groups=2, weight_attr=init.Dirac(2))
    assert_allclose(same(x).numpy(), x.numpy(), atol=1e-6)
    ramp = [0.25, 0.75, 0.75, 0.25]
    assert_allclose(filled(init.Bilinear(), 1, 1, 4, 4)[0, 0], np.outer(ramp, ramp))


@pytest.mark.parametrize("traced", [False, True])
def test_dropout_keeps_the_mean_and_masks_the_gradient(traced):
    layer, x = nn.Dropout(0.25), paddle.ones([100, 100]).requires_grad_()
    call = paddle.jit.to_static(lambda x: layer(x), full_graph=True) if traced else layer
    y = call(x)
    y.sum().backward()
    assert_allclose(np.unique(y.numpy()), [0, 4 / 3])
    assert y.mean().item() == pytest.approx(1, abs=0.03)
    assert_array_equal(x.grad, y.numpy())
    assert (call(x) != y).any()


def test_dropout_variants():
    x = paddle.ones([8, 3, 3, 8])
    channels = F.dropout2d(x, data_format="NHWC").numpy()
    assert_array_equal(channels.min((1, 2)), channels.max((1, 2)))
    assert 0 < channels.mean() < 2
    assert not F.dropout(x, 1).any()
    assert F.dropout(x, 0.25, training=False, mode="downscale_in_infer").max() == 0.75
    noise = F.alpha_dropout(paddle.randn([40000]), 0.3).numpy()
    assert_allclose([noise.mean(), noise.std()], [0, 1], atol=0.02)


def test_gumbel_softmax_draws_by_the_logits():
    logits = paddle.to_tensor([0.2, 0.8]).log().expand([4000, 2])
    drawn = F.gumbel_softmax(logits, hard=True).numpy()
    assert set(drawn.ravel()) == {0, 1}
    assert_allclose(drawn.mean(0), [0.2, 0.8], atol=0.03)


def test_embedding_renormalises_and_scales_by_frequency():
    weight = nn.Parameter(paddle.to_tensor([[3.0, 4.0], [0.3, 0.4], [6.0, 8.0]]))
    ids = paddle.to_tensor([0, 0, 1])
    F.embedding(ids, weight, max_norm=1.0, scale_grad_by_freq=True).sum().backward()
    assert_allclose(weight.numpy(), [[0.6, 0.8], [0.3, 0.4], [6, 8]], 1e-6)
    assert weight.grad.tolist() == [[1, 1], [1, 1], [0, 0]]


@pytest.mark.parametrize("bad", [-1, 3])
def test_ids_out_of_range_are_named(bad):
    ids, x = paddle.to_tensor([0, bad]), paddle.ones([3, 3])
    for call in (F.embedding, lambda ids, x: F.cross_entropy(x[:2], ids)):
        with pytest.raises(IndexError, match=f"from 0 to 2, got {bad}"):
            call(ids, x)


def test_cross_entropy_counts_ignored_samples_as_paddle_does():
    x = paddle.zeros([2, 2])
    assert F.cross_entropy(x, paddle.to_tensor([0, -100])).item() == pytest.approx(math.log(2) / 2)
    assert F.cross_entropy(x, paddle.to_tensor([9, 9]), ignore_index=9).item() == 0


def test_weight_norm_keeps_the_function_and_can_be_removed():
    layer, x = nn.Linear(3, 2), paddle.randn([4, 3])
    weight, before = layer.weight.numpy(), layer(x).numpy()
    nn.utils.weight_norm(layer, dim=1)
    assert_allclose(layer.weight_g.numpy(), np.linalg.norm(weight, axis=0), 1e-6)
    assert_allclose(layer(x).numpy(), before, 1e-5)
    layer.weight_g.set_value(layer.weight_g * 2)
    nn.utils.remove_weight_norm(layer)
    assert list(layer.state_dict()) == ["bias", "weight"]
    assert_allclose(layer(x).numpy(), 2 * before, 1e-5)


def test_spectral_norm_converges():
    layer = nn.utils.spectral_norm(nn.Linear(3, 4), n_power_iterations=10)
    x = paddle.ones([1, 3])
    sum(layer(x).sum() for _ in range(5)).backward()
    assert np.linalg.norm(layer.weight.numpy(), 2) == pytest.approx(1, abs=1e-3)
    assert layer.weight_orig.grad.any()


def test_parameters_and_gradients_as_one_vector():
    layer = nn.Linear(1, 1)
    nn.utils.vector_to_parameters(paddle.to_tensor([3.0, 4.0]), layer.parameters())
    assert nn.utils.parameters_to_vector(layer.parameters()).tolist() == [3, 4]
    sum((p * p).sum() for p in layer.parameters()).backward()
    assert nn.utils.clip_grad_norm_(layer.parameters(), 1).item() == 10
    nn.utils.clip_grad_value_(layer.parameters(), 0.7)
    assert_allclose([p.grad.item() for p in layer.parameters()], [0.6, 0.7], 1e-5)


@pytest.mark.parametrize("name", ["kernel_size", "ksize"])
def test_a_pool_follows_a_change_of_its_window(name):
    layer = nn.MaxPool1D(2, 2)
    setattr(layer, name, 4)
    assert layer(paddle.arange(8.0).reshape([1, 1, 8])).tolist() == [[[3, 5, 7]]]


def test_a_sparse_batch_norm_that_is_used_twice_stays_sparse():
    norm, kind = paddle.sparse.nn.BatchNorm(2), paddle.sparse.nn.SyncBatchNorm
    assert [*map(type, kind.convert_sync_batchnorm(nn.Sequential(norm, norm)))] == [kind, kind]
