"""`paddle.Model`, its callbacks and the reports on a network."""

import numpy as np
import pytest

import paddle
from paddle import callbacks, nn

X = np.random.default_rng(0).standard_normal([10, 3]).astype("float32")
Y = X @ np.float32([[1], [-2], [3]])
DATA = paddle.io.TensorDataset([paddle.to_tensor(X), paddle.to_tensor(Y)])


def regression(rate=0.1, outputs=1):
    network = nn.Linear(3, outputs, nn.initializer.Constant(0), bias_attr=False)
    model = paddle.Model(network)
    model.prepare(paddle.optimizer.Momentum(rate, 0.0, network.parameters()), nn.MSELoss())
    return model


def descend(groups, rates):
    weight = np.zeros([3, 1])
    for group, rate in zip(groups, rates):
        weight -= rate * sum(2 * X[s].T @ (X[s] @ weight - Y[s]) / len(X[s]) for s in group)
    return weight


def test_fit_steps_accumulates_and_schedules_as_by_hand():
    a, b, c = slice(0, 4), slice(4, 8), slice(8, 10)
    model = regression(paddle.optimizer.lr.ExponentialDecay(0.1, 0.5))
    model.fit(DATA, batch_size=4, shuffle=False, num_iters=4, verbose=0)
    want = descend([[a], [b], [c], [a]], [0.1, 0.05, 0.025, 0.0125])
    np.testing.assert_allclose(model.network.weight.numpy(), want, rtol=1e-5)

    model = regression()
    model.fit(DATA, batch_size=4, shuffle=False, accumulate_grad_batches=2, verbose=0)
    want = descend([[a, b], [c]], [0.1, 0.1])
    np.testing.assert_allclose(model.network.weight.numpy(), want, rtol=1e-5)
    (predicted,) = model.predict(DATA, batch_size=3, stack_outputs=True, verbose=0)
    np.testing.assert_allclose(predicted, X @ want, rtol=1e-4)


def test_metrics_cover_all_batches_and_progress_is_shown(capsys):
    labels = X.argmax(1)
    labels[:3] = (labels[:3] + 1) % 3
    model = paddle.Model(nn.Identity())
    model.prepare(metrics=paddle.metric.Accuracy())
    data = paddle.io.TensorDataset([paddle.to_tensor(X), paddle.to_tensor(labels)])
    for _ in range(2):
        assert model.evaluate(data, batch_size=4, log_freq=2) == {"acc": pytest.approx(0.7)}
    assert "step 3/3 - acc: 0.7000" in capsys.readouterr().out


def test_plateaus_lower_the_rate_and_stop_training(tmp_path):
    model = regression()
    stop = callbacks.EarlyStopping(patience=3, min_delta=1e9, verbose=0)
    lower = callbacks.ReduceLROnPlateau(factor=0.5, patience=1, min_delta=1e9, verbose=0)
    model.fit(
        DATA,
        DATA,
        10,
        epochs=50,
        save_dir=tmp_path,
        save_freq=2,
        verbose=0,
        callbacks=[stop, lower],
    )
    assert stop.stopped_epoch == 3 and model._optimizer.get_lr() == pytest.approx(0.1 / 8)
    assert {path.stem for path in tmp_path.iterdir()} == {"0", "2", "best_model", "final"}

    again = regression()
    again.load(tmp_path / "best_model.pdparams", reset_optimizer=True)
    np.testing.assert_allclose(again.network.weight.numpy(), descend([[slice(10)]], [0.1]), 1e-5)
    with pytest.raises(ValueError, match=r"weight is \[3, 1\], not \[3, 2\]"):
        regression(outputs=2).load(tmp_path / "final")


def test_summary_and_flops_leave_the_network_as_it_was(capsys):
    net = nn.Sequential(
        nn.Conv2D(4, 6, 3, groups=2), nn.BatchNorm2D(6), nn.Flatten(), nn.Linear(96, 3)
    )
    weights = 6 * 2 * 9 + 6 + 2 * 6 + 96 * 3 + 3
    counts = paddle.summary(net, (None, 4, 6, 6))
    assert counts == {"total_params": weights + 12, "trainable_params": weights}
    assert "[[1, 6, 4, 4]]" in capsys.readouterr().out
    assert paddle.flops(net, [2, 4, 6, 6]) == 192 * (2 * 9 + 1) + 2 * 192 + 6 * 96
    assert net[1].training and not net[1]._mean.numpy().any()


def test_without_specs_forward_says_how_many_items_are_inputs():
    class Difference(paddle.nn.Layer):
        def forward(self, a, b):
            return a - b

    model = paddle.Model(Difference())
    model.prepare(loss=paddle.nn.L1Loss())
    batch = [np.float32([[5]]), np.float32([[2]]), np.float32([[1]])]
    assert model.evaluate([batch], verbose=0) == {"loss": [2.0]}


@pytest.mark.parametrize(("shape", "dtype"), [([1], "float32"), ([], "bfloat16")])
def test_a_loss_of_any_single_element_is_reported(shape, dtype):
    model = regression(0.0)
    model.prepare(model._optimizer, lambda x, y: nn.MSELoss()(x, y).reshape(shape).astype(dtype))
    model.fit(DATA, batch_size=10, verbose=0)
    assert model.evaluate(DATA, 10, verbose=0)["loss"] == [pytest.approx((Y**2).mean(), rel=0.01)]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_metrics_read_narrow_scores_as_numbers(dtype):
    chances, labels = np.array([1, 0.75, 0.625, 0.25, 0]), paddle.to_tensor([1, 0, 1, 1, 0])
    scores = paddle.to_tensor(np.stack([1 - chances, chances], 1)).astype(dtype)
    for metric, given in [
        (paddle.metric.Precision(), scores[:, 1]),
        (paddle.metric.Recall(), scores[:, 1]),
        (paddle.metric.Auc(), scores),
        (paddle.metric.Auc(), scores.astype("float16").numpy()),
    ]:
        metric.update(given, labels)
        assert metric.accumulate() == pytest.approx(2 / 3)


def test_a_plateau_leaves_a_scheduled_rate_alone():
    model = regression(paddle.optimizer.lr.StepDecay(0.1, 100))
    lower = callbacks.ReduceLROnPlateau(patience=1, min_delta=1e9, verbose=0)
    with pytest.warns(UserWarning, match="a scheduler sets"):
        model.fit(DATA, DATA, 10, epochs=3, verbose=0, callbacks=lower)
    assert model._optimizer.get_lr() == 0.1
