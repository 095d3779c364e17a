"""Training in Programs, against the same steps taken eagerly."""

import numpy as np
import pytest

import paddle
from paddle import nn, optimizer, static
from paddle.nn import functional as F
from paddle.utils import unique_name

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(6, 4)).astype("f"), RANDOM.normal(size=(6, 2)).astype("f")
FEED = {"x": X, "y": Y}
run = static.Executor().run


@pytest.fixture(autouse=True)
def programs():
    paddle.enable_static()
    with static.program_guard(static.Program(), static.Program()), unique_name.guard():
        yield
    paddle.disable_static()


def start():
    run(static.default_startup_program())


def value(x):
    return np.array(static.global_scope().find_var(x.name).get_tensor())


def model():
    paddle.seed(1)
    attr = paddle.ParamAttr(learning_rate=0.5, regularizer=paddle.regularizer.L1Decay(0.01))
    return nn.Sequential(
        nn.Linear(4, 3, attr, False), nn.BatchNorm1D(3), nn.Tanh(), nn.Linear(3, 2)
    )


def loss_of(net):
    return F.mse_loss(net(static.data("x", [None, 4])), static.data("y", [None, 2]))


OPTIMIZERS = {
    "SGD": {"weight_decay": 0.1, "grad_clip": nn.ClipGradByValue(0.1)},
    "Momentum": {"use_nesterov": True, "grad_clip": nn.ClipGradByNorm(0.2)},
    "Adam": {"amsgrad": True, "grad_clip": nn.ClipGradByGlobalNorm(0.1)},
    "AdamW": {"lr_ratio": lambda p: 0.5 * p.ndim},
    "ASGD": {"batch_num": 3},
    "RAdam": {"beta2": 0.9},
    "RMSProp": {"centered": True},
    **{name: {} for name in ("Adamax", "NAdam", "Lamb", "Rprop", "Adagrad", "Adadelta")},
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_steps_as_it_does_eagerly(name):
    def make(parameters):
        schedule = optimizer.lr.StepDecay(0.05, 2, 0.5)
        return getattr(optimizer, name)(
            schedule, parameters=parameters, **OPTIMIZERS[name]
        ), schedule

    loss, (rule, schedule) = loss_of(net := model()), make(None)
    rule.minimize(loss)
    start()
    for _ in range(8):
        run(feed=FEED, fetch_list=[loss.name])
        schedule.step()
    paddle.disable_static()
    rule, schedule = make((eager := model()).parameters())
    for _ in range(8):
        F.mse_loss(eager(paddle.to_tensor(X)), paddle.to_tensor(Y)).backward()
        rule.step()
        rule.clear_grad()
        schedule.step()
    for ours, theirs in zip(net.parameters(), eager.parameters()):
        np.testing.assert_allclose(value(ours), theirs.numpy(), rtol=2e-4, atol=2e-6)


def test_a_clone_for_testing_acts_as_eval_mode_and_changes_nothing():
    net = nn.Sequential(
        model(),
        nn.Dropout(),
        nn.Dropout(0.25, mode="downscale_in_infer"),
        nn.AlphaDropout(),
        nn.RReLU(),
    )
    net(static.data("x", [None, 4]))  # the batch norm is used twice
    loss = loss_of(net)
    _, pairs = optimizer.Adam(0.1).minimize(loss)
    test = static.default_main_program().clone(for_test=True)
    start()
    run(feed=FEED)
    before = [*map(value, net.parameters())]
    (found,) = run(test, FEED, [loss])
    np.testing.assert_equal([*map(value, net.parameters())], before)
    with pytest.raises(ValueError, match="not in this clone"):
        run(test, FEED, [pairs[0][1]])
    paddle.disable_static()
    net.eval()
    assert found == pytest.approx(np.mean((net(paddle.to_tensor(X)).numpy() - Y) ** 2), rel=1e-5)


def test_pairs_come_in_paddles_order():
    loss, own = loss_of(net := model()), [p.name for p in net.parameters() if p.trainable]
    assert [p.name for p, _ in optimizer.SGD().minimize(loss)[1]] == own[::-1]
    assert [p.name for p, _ in static.append_backward(loss, own)] == own


def test_save_and_load_point_to_the_functions_for_programs(tmp_path):
    y = static.nn.fc(x := static.data("x", [None, 4]), 2)
    with pytest.raises(NotImplementedError, match="save_inference_model"):
        paddle.save(static.default_main_program(), tmp_path / "main.json")
    static.save_inference_model(tmp_path / "main", x, y, None)
    with pytest.raises(ValueError, match="load_inference_model"):
        paddle.load(tmp_path / "main.json")


def test_a_clone_can_be_trained_apart_from_its_original():
    loss = loss_of(net := nn.Linear(4, 2))
    with static.program_guard(clone := static.default_main_program().clone()):
        step = optimizer.SGD(0.1).minimize(loss)
    start()
    first = value(net.weight)
    run(feed=FEED, fetch_list=[loss])
    run(clone, FEED, [loss], use_prune=True)
    np.testing.assert_array_equal(value(net.weight), first)
    _, grad = run(clone, FEED, [loss, step, f"{net.weight.name}@GRAD"], use_prune=True)
    np.testing.assert_allclose(grad, X.T @ (X @ first - Y) / 6, rtol=1e-5)
    np.testing.assert_allclose(value(net.weight), first - 0.1 * grad, rtol=1e-5)


def test_programs_share_by_name_and_scopes_keep_apart():
    def build():
        with static.program_guard(main := static.Program(), first := static.Program()):
            with unique_name.guard():
                loss = loss_of(lambda x: static.nn.fc(x, 2, weight_attr=nn.initializer.Constant(1)))
            return main, first, loss

    (train, startup, loss), (test, _, test_loss) = build(), build()
    optimizer.Momentum(0.1).minimize(loss, startup)
    untrained = np.mean((X.sum(1, keepdims=True) - Y) ** 2)
    run(startup)
    losses = [run(train, FEED, [loss])[0] for _ in range(3)]
    trained = run(test, FEED, [test_loss])[0]
    assert trained < losses[0] == pytest.approx(untrained)
    run(startup, scope=(other := static.Scope()))
    assert [run(train, FEED, [loss], scope=other)[0] for _ in range(2)] == losses[:2]
    assert run(test, FEED, [test_loss])[0] == trained
    other.find_var("fc_0.b_0").get_tensor().set(np.float32([5, 5]), paddle.CPUPlace())
    with static.scope_guard(other):
        assert value(train.var("fc_0.b_0")).tolist() == [5, 5]
    assert value(train.var("fc_0.b_0")).max() < 5


def test_a_saved_program_resumes_exactly(tmp_path):
    optimizer.Adam(0.1).minimize(loss := loss_of(model()))
    main = static.default_main_program()
    start()
    run(feed=FEED)
    static.save(main, tmp_path / "step")
    expected = [run(feed=FEED, fetch_list=loss) for _ in range(3)]
    start()
    static.load(main, tmp_path / "step")
    assert [run(feed=FEED, fetch_list=loss) for _ in range(3)] == expected
    state = static.load_program_state(tmp_path / "step.pdparams")
    assert state["linear_1.w_0_beta1_pow_acc_0"] == pytest.approx(0.81)
    with pytest.raises(ValueError, match=r"linear_1.b_0 is float32\[2\].* float32\[3\]"):
        static.set_program_state(main, {"linear_1.b_0": np.zeros(3, "f")})
    static.nn.fc(static.data("x", [None, 4]), 1)
    with pytest.raises(ValueError, match=r"no value for fc_0\.w_0"):
        static.load(main, tmp_path / "step")


IMAGE = RANDOM.normal(size=(2, 4, 5, 5)).astype("f")
S = static.nn
LAYERS = {
    "fc": (
        lambda x: S.fc(x, 3, activation="relu"),
        lambda: [nn.Flatten(), nn.Linear(100, 3), nn.ReLU()],
    ),
    "conv2d": (
        lambda x: S.conv2d(x, 6, 3, 2, 1, groups=2),
        lambda: [nn.Conv2D(4, 6, 3, 2, 1, groups=2)],
    ),
    "conv3d": (
        lambda x: S.conv3d(x[:, :, None], 2, [1, 2, 2])[:, :, 0],
        lambda: [nn.Conv2D(4, 2, 2)],
    ),
    "transpose": (
        lambda x: S.conv2d_transpose(x, 2, output_size=9, stride=2, padding=1),
        lambda: [nn.Conv2DTranspose(4, 2, 3, 2, 1)],
    ),
    "batch_norm": (S.batch_norm, lambda: [nn.BatchNorm2D(4)]),
    "group_norm": (lambda x: S.group_norm(x, 2), lambda: [nn.GroupNorm(2, 4)]),
    "instance_norm": (S.instance_norm, lambda: [nn.InstanceNorm2D(4)]),
    "layer_norm": (lambda x: S.layer_norm(x, begin_norm_axis=2), lambda: [nn.LayerNorm([5, 5])]),
    "prelu": (lambda x: S.prelu(x, "channel"), lambda: [nn.PReLU(4)]),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_static_layer_is_its_nn_equivalent(name):
    function, layers = LAYERS[name]
    y = function(static.data("x", [None, 4, 5, 5]))
    main = static.default_main_program()
    made = main.all_parameters()[::-1]
    state = {p.name: RANDOM.uniform(0.5, 1, p.shape).astype("f") for p in made}
    main.set_state_dict(state)
    (found,) = run(feed={"x": IMAGE}, fetch_list=[y])
    paddle.disable_static()
    net = nn.Sequential(*layers())
    for param, array in zip(net.parameters(), state.values(), strict=True):
        param.set_value(array.reshape(param.shape))
    np.testing.assert_allclose(found, net(paddle.to_tensor(IMAGE)).numpy(), rtol=1e-4, atol=1e-5)


def test_the_other_layers_follow_their_formulas():
    x, ids = static.data("x", [None, 4]), static.data("ids", [None], "int64")
    outputs = [
        S.embedding(ids, [5, 2], padding_idx=0, param_attr="table"),
        S.bilinear_tensor_product(x, x, 3, param_attr="pairs"),
        S.row_conv(x[None], 1, param_attr="taps")[0],
        S.fc(x, 2, weight_attr=static.WeightNormParamAttr(1, "w")),
    ]
    main = static.default_main_program()
    main.set_state_dict({"w_g": np.float32([[2, 3]])})
    table, pairs, taps, v = (value(main.var(k)) for k in ("table", "pairs", "taps", "w_v"))
    expected = [
        [table[3], [0, 0]],
        np.einsum("ni,kij,nj->nk", X, pairs, X),
        X * taps[0] + np.vstack([X[1:], [0] * 4]) * taps[1],
        X @ (v / np.linalg.norm(v, axis=0) * [2, 3]),
    ]
    for found, wanted in zip(run(feed={"x": X, "ids": [3, 0]}, fetch_list=outputs), expected):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-6)


def test_branches_and_loops_train_only_what_runs():
    x, index = static.data("x", [None, 4]), static.data("index", [], "int32")
    y = S.switch_case(index, {2: lambda: S.fc(x, 4, name="a"), 5: lambda: S.fc(x, 4, name="b")})
    turns = paddle.zeros([1], "int32")
    _, y = S.while_loop(
        lambda i, y: i < index, lambda i, y: [paddle.increment(i), y * 2], [turns, y]
    )
    optimizer.SGD(1.0).minimize(y.sum())
    start()
    assert run(feed={"x": X, "index": 2}, fetch_list=[turns])[0] == [2]
    main = static.default_main_program()
    assert [value(main.var(f"{k}.b_0")).tolist() for k in "ab"] == [[-24] * 4, [0] * 4]
    run(feed={"x": X, "index": 0})
    assert value(main.var("b.b_0")).tolist() == [-6] * 4
    assert "while_loop(" in str(main) and "otherwise(" in str(main)


def test_python_runs_inside_a_program(capsys):
    x = static.data("x", [None, 4])
    x.stop_gradient = False
    out = static.default_main_program().current_block().create_var("out", [-1, 4], "float32")
    static.py_func(np.tanh, x, out, lambda y, grad: grad * (1 - y * y), x)
    y = static.Print(out, first_n=1, message="seen")
    (grad,) = static.gradients(y * 2, x)
    S.control_flow.Assert(x.sum() < 100, [x], summarize=1)
    for _ in range(2):
        found = run(feed={"x": X}, fetch_list=["out", grad])
    np.testing.assert_allclose(found, [np.tanh(X), 2 / np.cosh(X) ** 2], rtol=1e-5)
    assert capsys.readouterr().out.count("message: seen") == 2  # forward and backward
    with pytest.raises(ValueError, match=r"false. Data: \[\[50.0\]\]"):
        run(feed={"x": np.full((1, 4), 50, "f")})


def test_averages_and_counters_last_from_run_to_run():
    weight = static.create_parameter([1], "float32", default_initializer=nn.initializer.Constant(0))
    steps = static.create_global_var([1], 0, "int64", persistable=True)
    paddle.increment(steps)
    optimizer.SGD(1.0).minimize(-weight.sum())
    average = static.ExponentialMovingAverage(0.5)
    average.update()
    start()
    assert [run(fetch_list=[steps])[0].item() for _ in range(2)] == [1, 2]
    with average.apply(None):
        assert value(weight) == pytest.approx((0.25 * 1 + 0.5 * 2) / 0.75)
    assert value(weight) == 2


def test_auc_counts_the_pairs_in_order():
    scores, labels = RANDOM.permutation(40).astype("f") / 40, RANDOM.integers(0, 2, 40)
    whole, last, _ = static.auc(static.data("p", [None, 1]), static.data("y", [None], "int64"))
    for part in slice(20), slice(20, 40):
        found = run(feed={"p": scores[part, None], "y": labels[part]}, fetch_list=[whole, last])
    for area, (p, y) in zip(found, [(scores, labels), (scores[20:], labels[20:])]):
        assert area == pytest.approx(np.mean(p[y == 1][:, None] > p[y == 0]))


def test_a_loader_feeds_a_program_without_adding_ops():
    x = static.data("x", [None, 4])
    total, main = x.sum(), static.default_main_program()
    size = main.num_ops()
    loader = paddle.io.DataLoader([(row,) for row in X], [x], return_list=False, batch_size=2)
    sums = [run(feed=batch, fetch_list=[total])[0] for batch in loader]
    np.testing.assert_allclose(sums, X.reshape(3, -1).sum(1), rtol=1e-5)
    assert main.num_ops() == size


def test_the_rate_can_be_fed():
    weight = static.create_parameter([1], "float32", is_bias=True)
    optimizer.SGD(static.data("rate", [1])).minimize(weight.sum())
    for rate in 0.5, 2.0:
        run(feed={"rate": [rate]})
    assert value(weight) == -2.5


def test_master_weights_start_from_their_parameters():
    weight = static.create_parameter([1], "float16", is_bias=True)
    optimizer.SGD(1e-4, multi_precision=True).minimize(weight.sum())
    weight.set_value([1.0])
    start()
    for _ in range(100):
        run()
    assert value(weight) == np.float16(0.99)


def test_mistakes_are_named():
    x = static.data("x", [None, None])
    with pytest.raises(ValueError, match=r"fc: .*unknown size"):
        S.fc(x, 2)
    with pytest.raises(ValueError, match="no tensor named 'z'"):
        run(feed={"x": X}, fetch_list=["z"])
    with pytest.raises(TypeError, match=r"the input 'x' must be float32\[-1, -1\]"):
        run(feed={"x": "text"}, fetch_list=[x])
    with pytest.raises(NotImplementedError, match="num_trainers"):
        static.BuildStrategy().num_trainers = 2
    S.cond(x.sum() > 0, lambda: F.dropout(x), lambda: x)
    with pytest.raises(NotImplementedError, match="inside cond"):
        static.default_main_program().clone(for_test=True)
