"""The wrapping optimizers, pruning, and the small modules of `incubate`."""

import numpy as np
import pytest

import paddle
from paddle import incubate
from paddle.incubate import asp
from paddle.incubate.optimizer import GradientMergeOptimizer, LarsMomentumOptimizer


@pytest.fixture
def program():
    paddle.enable_static()
    main = paddle.static.Program()
    with paddle.static.program_guard(main, paddle.static.Program()):
        yield main
    paddle.disable_static()


def weight():
    with paddle.utils.unique_name.guard():
        return paddle.create_parameter(
            [1], "float32", default_initializer=paddle.nn.initializer.Constant(1)
        )


def momentum(params):
    return paddle.optimizer.Momentum(0.1, 0.9, params)


def looking_ahead():
    """Each of these yields a weight's steps down its square."""
    w, v, slow = 1, 0, None
    for step in range(1, 8):
        v = 0.9 * v + 2 * w
        w -= 0.1 * v
        slow = w if slow is None else slow
        if step % 3 == 0:
            w = slow = 0.25 * w + 0.75 * slow
        yield w


def merging():
    w, v = 1, 0
    for step in range(1, 8):
        if step % 3 == 0:
            v = 0.9 * v + 2 * w
            w -= 0.1 * v
        yield w


def lars():
    w, v = 1, 0
    for _ in range(7):
        v = 0.9 * v + 0.1 * 0.5 * abs(w) / (2.01 * abs(w)) * 2.01 * w
        w -= v
        yield w


OPTIMIZERS = pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda params: incubate.LookAhead(momentum(params), 0.25, 3), looking_ahead),
        (lambda params: GradientMergeOptimizer(momentum(params), 3), merging),
        (lambda params: LarsMomentumOptimizer(0.1, 0.9, 0.5, 0.01, params), lars),
    ],
)


@OPTIMIZERS
def test_steps_also_when_resumed_after_each(make, expected, tmp_path):
    w, path = weight(), str(tmp_path / "state.pdopt")
    optimizer = make([w])
    for value in expected():
        (w * w).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        np.testing.assert_allclose(w, [value], atol=1e-6)
        paddle.save(optimizer.state_dict(), path)
        optimizer = make([w])
        optimizer.set_state_dict(paddle.load(path))


@OPTIMIZERS
def test_steps_in_a_program(make, expected, program):
    w, executor = weight(), paddle.static.Executor()
    make(None).minimize((w * w).sum())
    executor.run(paddle.static.default_startup_program())
    for value in expected():
        np.testing.assert_allclose(executor.run(fetch_list=[w])[0], [value], atol=1e-6)


def test_merging_keeps_its_rhythm_when_a_parameter_is_thawed():
    old, thawed = weight(), weight()
    optimizer = GradientMergeOptimizer(paddle.optimizer.SGD(1.0, [old, thawed]), 2, avg=False)
    for step in range(4):
        thawed.stop_gradient = step == 0
        (old + thawed).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    assert (old.item(), thawed.item()) == (1 - 4, 1 - 3)


def test_merging_refuses_to_steer_another_wrapper():
    with pytest.raises(NotImplementedError, match="LookAhead"):
        GradientMergeOptimizer(incubate.LookAhead(momentum([weight()])), 2)


@pytest.mark.parametrize("wrap", [lambda inner: inner, GradientMergeOptimizer])
def test_lookahead_moves_master_weights_and_shares_the_rate(wrap):
    w = paddle.create_parameter(
        [1], "float16", default_initializer=paddle.nn.initializer.Constant(0)
    )
    inner = paddle.optimizer.SGD(5.0, [w], multi_precision=True)
    optimizer = incubate.LookAhead(wrap(inner), 0.25, 3)
    optimizer.set_lr(1.0)
    for _ in range(4):
        w.sum().backward()
        optimizer.minimize(w.sum())
        optimizer.clear_grad()
    assert w.tolist() == [-2.5]


def test_model_average_covers_the_last_window_and_this_one():
    w = weight()
    average, means = incubate.ModelAverage(0.5, [w], 2, 4), []
    for step in range(8):
        w.set_value(np.float32([step]))
        average.step()
        with average.apply():
            means.append(w.item())
        assert w.item() == step
    assert means == [0, 0.5, 1, 2.5, 3, 3.5, 5, 5.5]


def test_model_average_in_a_program(program):
    w, executor = weight(), paddle.static.Executor()
    paddle.optimizer.SGD(1.0).minimize(w.sum())
    average = incubate.ModelAverage(0.5)
    executor.run(paddle.static.default_startup_program())
    for _ in range(3):
        executor.run()
    with average.apply(executor, need_restore=False):
        pass
    stored = paddle.static.global_scope().find_var(w.name)
    assert np.array(stored.get_tensor()).tolist() == [-1]
    average.restore(executor)
    assert np.array(stored.get_tensor()).tolist() == [-2]


def test_pruning_picks_the_weights_that_paddle_picks():
    layers = paddle.nn.Linear(4, 4), paddle.nn.Conv2D(4, 4, 1), paddle.nn.Conv2D(4, 1, 2)
    for layer in layers:
        layer.weight.set_value(np.float32(np.arange(16) * 7 % 11 + 1).reshape(layer.weight.shape))
    masks = asp.prune_model(paddle.nn.Sequential(*layers))
    kept = ["".join(str(int(x)) for x in mask.ravel()) for mask in masks.values()]
    assert kept == ["0101101001001011", "0101101001101010", "0101101001001011"]


@pytest.mark.parametrize("algorithm", asp.MaskAlgo)
def test_masks_pass_their_checks_at_any_size(algorithm):
    weights = np.random.default_rng(0).normal(size=(7, 10))
    mask, method = (
        asp.create_mask(weights, algorithm),
        asp.CheckMethod.get_checking_method(algorithm),
    )
    assert asp.check_sparsity(weights * mask, method) and not asp.check_sparsity(weights, method)
    kept = np.abs(weights * mask).sum()
    assert kept >= np.abs(weights * asp.get_mask_2d_greedy(weights, 2, 4)).sum() > 0


def test_training_keeps_the_zeros_and_checkpoints_keep_the_masks():
    model = paddle.nn.Sequential(paddle.nn.Linear(8, 4), paddle.nn.Linear(4, 4))
    first, second = model.children()
    optimizer = asp.decorate(paddle.optimizer.Adam(0.1, parameters=model.parameters()))
    asp.set_excluded_layers([second.full_name()])
    (mask,) = asp.prune_model(model).values()
    asp.reset_excluded_layers()
    before = first.weight.numpy()
    model(paddle.randn([2, 8])).sum().backward()
    optimizer.step()
    np.testing.assert_array_equal(first.weight.numpy() != before, mask)
    assert asp.calculate_density(second.weight.numpy()) == 1
    state = optimizer.state_dict() | {f"{first.weight.name}.asp_mask": 1 - mask}
    optimizer.set_state_dict(state)
    optimizer.step()
    np.testing.assert_array_equal(first.weight.numpy() != 0, 1 - mask)


def test_applying_gradients_keeps_the_zeros():
    layer = paddle.nn.Linear(8, 4)
    optimizer = asp.decorate(paddle.optimizer.SGD(0.1, layer.parameters()))
    (mask,) = asp.prune_model(layer).values()
    optimizer.apply_gradients([(layer.weight, paddle.ones([8, 4]))])
    np.testing.assert_array_equal(layer.weight.numpy() != 0, mask)


def test_one_name_to_exclude_is_not_read_as_letters():
    kept, pruned = paddle.nn.Linear(8, 4), paddle.nn.Linear(8, 4)
    asp.set_excluded_layers(kept.weight.name)
    masks = asp.prune_model(paddle.nn.Sequential(kept, pruned))
    asp.reset_excluded_layers()
    assert list(masks) == [pruned.weight.name]


@pytest.mark.parametrize("in_two_calls", [False, True])
def test_pruning_a_program(program, in_two_calls):
    layer, executor = paddle.nn.Linear(8, 4), paddle.static.Executor()
    optimizer, loss = asp.decorate(paddle.optimizer.SGD(0.1)), layer(paddle.ones([2, 8])).sum()
    if in_two_calls:
        optimizer.apply_gradients(optimizer.backward(loss))
    else:
        optimizer.minimize(loss)
    executor.run(paddle.static.default_startup_program())
    assert asp.calculate_density(executor.run(fetch_list=[layer.weight])[0]) == 1
    (mask,) = asp.prune_model(program).values()
    np.testing.assert_array_equal(executor.run(fetch_list=[layer.weight])[0] != 0, mask)


def test_inference_runs_in_eval_mode_and_returns_bare_tensors():
    class Model(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.linear, self.dropout = paddle.nn.Linear(3, 3), paddle.nn.Dropout(0.9)

        def forward(self, x):
            return (self.dropout(self.linear(x)),)

        @incubate.jit.inference(with_trt=False)
        def both(self, x, scale=1):
            return {"b": self.dropout(x) * scale, "a": x}

    model, x = Model(), paddle.randn([2, 3])
    assert not incubate.jit.is_inference_mode(model) and incubate.jit.is_inference_mode(model.both)
    assert [y.tolist() for y in model.both(x, scale=2)] == [x.tolist(), (2 * x).tolist()]
    y = incubate.inference(model)(x)
    np.testing.assert_allclose(y, model.linear(x), atol=1e-6)
    assert y.stop_gradient and model.training and incubate.jit.is_inference_mode(model)


def test_each_stream_of_random_numbers_goes_on_where_it_stopped():
    paddle.seed(1)
    first, second = incubate.get_rng_state(use_index=True), incubate.register_rng_state_as_index()
    drawn = [paddle.rand([2]).tolist() for _ in range(3)]
    incubate.set_rng_state(first, use_index=True)
    assert paddle.rand([2]).tolist() == drawn[0]
    incubate.set_rng_state(second, use_index=True)
    assert paddle.rand([2]).tolist() not in drawn
    incubate.set_rng_state(first, use_index=True)
    assert paddle.rand([2]).tolist() == drawn[1]


def test_offloading_a_part():
    manipulation, target = incubate.tensor.manipulation, paddle.zeros([4])
    arguments = paddle.arange(4.0), target, 2, 1
    manipulation.async_offload_with_offset(*arguments, 2, manipulation.create_async_load()).wait()
    assert target.tolist() == [0, 2, 3, 0]
    with pytest.raises(ValueError, match="3 elements from 2"):
        manipulation.async_offload_with_offset(*arguments, 3, None)


def test_paddles_lookahead_state_leaves_the_inner_optimizers_alone():
    w = weight()
    inner = momentum([w])
    w.sum().backward()
    inner.step()
    optimizer = incubate.LookAhead(inner)
    optimizer.set_state_dict({f"{w.name}_slow_0": np.float32([3])})
    assert [x.item() for x in optimizer.state_dict().values()] == [1, 3, 0]
