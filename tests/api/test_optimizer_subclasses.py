"""Optimizers that libraries derive through Paddle's private hooks."""

import numpy as np
import pytest

import paddle
from paddle.optimizer import SGD, Adam, AdamW, Optimizer

START = np.array([1.0, -2.0, 3.0])


class SignDescent(Optimizer):
    def _create_accumulators(self, block, parameters):
        for param in (
            self._update_param_group(parameters) if type(parameters) is dict else parameters
        ):
            self._add_accumulator("trend", param)
            self._add_accumulator("steps", param, "int64", shape=[1])

    def _append_optimize_op(self, block, param_and_grad):
        assert isinstance(block, paddle.pir.Block)
        if isinstance(param_and_grad, dict):
            param_and_grad = self._update_param_group(param_and_grad)
        param, grad = param_and_grad
        trend = self._get_accumulator("trend", param)
        trend[:] = 0.5 * trend + grad
        self._get_accumulator("steps", param).add_(paddle.ones([1], "int64"))
        param.subtract_(self._create_param_lr(param_and_grad) * trend.sign())


class OneSquare(AdamW):
    """It keeps one mean square for the whole parameter, and steps a master weight."""

    def _add_moments_pows(self, p):
        self._add_accumulator(self._moment1_acc_str, p)
        self._add_accumulator(self._moment2_acc_str, p, shape=[1])
        self._add_accumulator(self._beta1_pow_acc_str, p, fill_value=self._beta1, shape=[1])

    def _append_optimize_op(self, block, param_and_grad):
        param, grad = param_and_grad
        square = self._get_accumulator_master(self._moment2_acc_str, param)
        square.add_((grad.astype(square.dtype) ** 2).mean())
        self._get_accumulator_master(self._beta1_pow_acc_str, param).scale_(self._beta1)
        master = self._master_weights[param.name]
        master.subtract_(
            self._create_param_lr(param_and_grad) * grad.astype(square.dtype) / square.sqrt()
        )
        param[:] = master.astype(param.dtype)


def weight(dtype="float64"):
    return paddle.nn.Parameter(paddle.to_tensor(START, dtype), name="w")


def train(optimizer, w, steps):
    for _ in range(steps):
        (w * w).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    return w.astype("float64").numpy()


@pytest.mark.parametrize("grouped", [False, True])
def test_a_rule_of_its_own_is_clipped_penalised_and_scheduled(grouped):
    w, clip = weight(), paddle.nn.ClipGradByValue(1.0)
    params = [{"params": [w], "learning_rate": 2.0}] if grouped else [w]
    optimizer = SignDescent(0.4 if grouped else 0.8, params, weight_decay=0.5, grad_clip=clip)
    want, trend = START, 0
    for _ in range(3):
        trend = 0.5 * trend + np.clip(2 * want, -1, 1) + 0.5 * want
        want = want - 0.8 * np.sign(trend)
    np.testing.assert_allclose(train(optimizer, w, 3), want)
    np.testing.assert_allclose(optimizer.state_dict()["w_trend_0"], trend)
    assert optimizer._accumulators["steps"]["w"].item() == 3


@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        (lambda w: SignDescent(0.8, [w]), "float32"),
        (lambda w: OneSquare(0.3, parameters=[w], multi_precision=True), "bfloat16"),
    ],
)
def test_state_of_its_own_resumes(make, dtype, tmp_path):
    w, resumed = weight(dtype), weight(dtype)
    train(first := make(w), w, 2)
    paddle.save(first.state_dict(), tmp_path / "state")
    resumed.set_value(w)
    (second := make(resumed)).set_state_dict(paddle.load(tmp_path / "state"))
    assert second.state_dict().keys() == first.state_dict().keys()
    assert train(second, resumed, 2).tolist() == train(first, w, 2).tolist() != START.tolist()
    for key, x in first.state_dict().items():
        assert key == "master_weights" or x.tolist() == second.state_dict()[key].tolist()
    key = next(iter(first.state_dict()))
    with pytest.raises(AssertionError, match=key):
        second.set_state_dict({key: paddle.ones([7])})


@pytest.mark.parametrize("name", sorted({*paddle.optimizer.__all__} - {"lr", "LBFGS", "Optimizer"}))
def test_the_hooks_take_the_usual_step(name):
    plain, calls = getattr(paddle.optimizer, name), []

    class Watched(plain):
        def _append_optimize_op(self, block, param_and_grad):
            calls.append(self.type)
            return super()._append_optimize_op(block, param_and_grad)

    options = {"weight_decay": 0.1} if name not in ("Lamb", "Rprop") else {}
    results = []
    for kind in (plain, Watched):
        w = weight()
        results.append(train(kind(0.1, parameters=[{"params": [w], **options}]), w, 7))
    np.testing.assert_allclose(results[1], results[0], rtol=1e-12)
    assert calls == [name.lower()] * 7


def test_accumulators_are_the_state_itself():
    w, twin = weight(), weight()
    train(trained := Adam(0.1, parameters=[w]), w, 3)
    twin.set_value(w)
    fresh = Adam(0.1, parameters=[twin])
    fresh._create_accumulators(paddle.static.default_main_program().global_block(), [twin])
    for key, x in fresh.state_dict().items():  # as a sharded checkpoint is loaded
        x.set_value(trained.state_dict()[key])
    assert train(fresh, twin, 2).tolist() == train(trained, w, 2).tolist()
    assert fresh._accumulators["beta1_pow_acc"]["w"].item() == pytest.approx(0.9**6)


def test_a_step_of_its_own_can_use_the_rule():
    w = weight()
    SGD(0.5, [w])._apply_optimize(None, None, [(w, paddle.ones([3], "float64"))])
    np.testing.assert_allclose(w, START - 0.5)
