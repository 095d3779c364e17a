"""Optimizers against their formulas in NumPy, and resuming them."""

import io

import numpy as np
import pytest
from scipy import optimize

import paddle
from paddle import nn, optimizer
from paddle.utils import unique_name

NAMES = (
    "SGD Momentum Adam AdamW Adamax ASGD RAdam NAdam Rprop Lamb RMSProp Adagrad Adadelta".split()
)
GRADS = np.random.default_rng(0).normal(size=(8, 3))


def weight(values=(1.0, -2.0, 0.5), dtype="float64"):
    with unique_name.guard():
        return nn.Parameter(paddle.to_tensor(values, dtype))


def train(w, opt, grads):
    for grad in grads:
        (w * paddle.to_tensor(grad, w.dtype)).sum().backward()
        opt.step()
        opt.clear_grad()
    return w.numpy()


def test_adamw_group_follows_its_own_options():
    w = weight()
    want, m, v = w.numpy(), 0, 0
    group = {"params": [w], "learning_rate": 0.5, "beta1": 0.5, "weight_decay": 0.2}
    for t, g in enumerate(GRADS, 1):
        m, v = 0.5 * m + 0.5 * g, 0.999 * v + 0.001 * g * g
        want = want * 0.99 - 0.05 * m / (1 - 0.5**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    np.testing.assert_allclose(train(w, optimizer.AdamW(0.1, parameters=[group]), GRADS), want)


def test_clipping_comes_before_the_penalty():
    w = weight([1.0, -1.0])
    opt = optimizer.SGD(1.0, [w], paddle.regularizer.L1Decay(0.5), nn.ClipGradByGlobalNorm(1.0))
    np.testing.assert_allclose(train(w, opt, [[3.0, 4.0]]), [-0.1, -1.3])


@pytest.mark.parametrize("name", NAMES)
def test_resuming_is_exact(name):
    w = weight(dtype="float32")
    opt = getattr(optimizer, name)(0.1, parameters=[w])
    twin = weight(train(w, opt, GRADS[:4]), "float32")
    paddle.save(opt.state_dict(), file := io.BytesIO())
    resumed = getattr(optimizer, name)(0.1, parameters=[twin])
    resumed.set_state_dict(paddle.load(io.BytesIO(file.getvalue())))
    np.testing.assert_array_equal(train(twin, resumed, GRADS[4:]), train(w, opt, GRADS[4:]))


def test_state_that_does_not_fit_is_named():
    w = weight()
    with pytest.raises(AssertionError, match=r"velocity_0 has shape \[2\] instead of \[3\]"):
        optimizer.Momentum(parameters=[w]).set_state_dict({f"{w.name}_velocity_0": np.ones(2)})


def test_master_weights_keep_steps_too_small_for_float16():
    w = weight([1.0], "float16")
    opt = optimizer.SGD(1e-4, [w], multi_precision=True)
    np.testing.assert_allclose(train(w, opt, [[1.0]] * 100), [0.99], atol=5e-4)


@pytest.mark.parametrize("hold", [False, True])
def test_cleared_gradients_are_zeros(hold):
    w = weight([1.0])
    opt = optimizer.Momentum(1.0, 0.5, [w])
    w.sum().backward()
    held = w.grad if hold else None
    opt.step()
    opt.clear_grad()
    assert held is None or held.tolist() == [0]
    opt.step()
    assert (w.tolist(), w.grad.tolist()) == ([-0.5], [0])
    opt.clear_grad()
    opt.clear_grad(set_to_zero=False)
    assert w.grad is None


def test_lbfgs_solves_rosenbrock():
    w = weight([-1.2, 1.0])
    opt = optimizer.LBFGS(max_iter=100, line_search_fn="strong_wolfe", parameters=[w])

    def closure():
        w.grad = paddle.to_tensor(optimize.rosen_der(w.numpy()))
        return paddle.to_tensor(optimize.rosen(w.numpy()))

    opt.step(closure)
    np.testing.assert_allclose(w.numpy(), [1, 1], atol=1e-3)


lr = optimizer.lr


@pytest.mark.parametrize(
    "schedule, want",
    [
        (lr.PiecewiseDecay([1, 3], [3, 2, 1]), [3, 2, 2, 1]),
        (lr.LinearWarmup(lr.StepDecay(1.0, 1, 0.5), 2, 0, 1.0), [0, 0.5, 1, 0.5, 0.25]),
        (lr.CosineAnnealingWarmRestarts(1.0, 1, 2), [1, 1, 0.5, 1]),
        (lr.PolynomialDecay(1.0, 2, 0.0, 2.0), [1, 0.25, 0, 0]),
        (lr.CyclicLR(0.0, 1.0, 1, mode="triangular2"), [0, 1, 0, 0.5]),
    ],
)
def test_schedules(schedule, want):
    assert [(schedule(), schedule.step())[0] for _ in want] == pytest.approx(want)


def test_tensor_checker_names_the_op_and_switches_off():
    debugging, x = paddle.amp.debugging, paddle.to_tensor([-1.0])
    debugging.enable_tensor_checker(debugging.TensorCheckerConfig(True))
    try:
        with pytest.raises(RuntimeError, match="op=log"):
            paddle.log(x)
    finally:
        debugging.disable_tensor_checker()
    assert np.isnan(paddle.log(x).item())


def test_auc_is_the_share_of_rightly_ordered_pairs():
    scores, labels = np.linspace(0, 1, 24), GRADS.ravel() > 0
    auc = paddle.metric.Auc()
    auc.update(np.stack([1 - scores, scores], 1), labels)
    assert auc.accumulate() == pytest.approx((scores[labels, None] > scores[~labels]).mean())


def test_state_of_other_parameters_is_refused_at_the_first_step():
    opt = optimizer.Momentum(parameters=[weight()])
    opt.set_state_dict({"other_velocity_0": np.ones(3)})
    with pytest.raises(AssertionError, match="other_velocity_0"):
        opt.step()


def test_lbfgs_says_that_it_ignores_a_penalty():
    with pytest.warns(UserWarning, match="no effect"):
        paddle.optimizer.LBFGS(parameters=[paddle.ones([1])], weight_decay=0.1)


def trained_pair(numbers):
    """Two layers that are named after these numbers, and an optimizer that has stepped."""
    with unique_name.guard():
        layers = [nn.Linear(2, 2) for _ in range(4)]
    net = nn.Sequential(*[layers[number] for number in numbers])
    net(paddle.ones([2])).sum().backward()
    (opt := optimizer.Adam(parameters=net.parameters())).step()
    return opt


@pytest.mark.parametrize("saved, resumed", [((0, 1), (1, 2)), ((1, 2), (0, 1))])
def test_state_is_refused_if_names_have_shifted(saved, resumed):
    (opt := trained_pair(resumed)).set_state_dict(trained_pair(saved).state_dict())
    with pytest.raises(AssertionError, match=r"moment1.*unique_name"):
        opt.step()


def test_a_new_head_starts_afresh_with_a_warning():
    with pytest.warns(UserWarning, match="in place of linear_3"):
        (opt := trained_pair((0, 3))).set_state_dict(trained_pair((0, 1)).state_dict())
    opt.step()
    powers = [opt.state_dict()[f"linear_{n}.w_0_beta1_pow_acc_0"].item() for n in (0, 3)]
    np.testing.assert_allclose(powers, [0.9**3, 0.9**2], rtol=1e-6)
