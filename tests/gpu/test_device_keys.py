"""A kernel that was chosen for one device is not reused for operands on the other."""

import pickle

import numpy as np
import pytest

import paddle
from oarlock.compiler.plan import Plan
from oarlock.core.modes import within
from oarlock.core.places import as_place, move, place_of
from oarlock.core.spec import Spec
from oarlock.ir.tracer import Tracer
from oarlock.ops.define.writes import update
from oarlock.ops.math.arithmetic import multiply_op

IN_TURN = ["cpu", "cpu", "gpu:0", "gpu:0"] * 2  # a second call takes what the first has left
X = np.arange(6, dtype="float32").reshape(2, 3)


def updated(x):
    update(multiply_op, [x], 2.0)
    return x


@pytest.mark.parametrize(
    ("function", "want"),
    [(lambda x: x.sum(0), X.sum(0)), (lambda x: x + x, X + X), (updated, 2 * X)],
    ids=["primitive", "elementwise", "update"],
)
def test_the_key_has_the_operands_device(function, want):
    for device in IN_TURN:
        got = function(paddle.to_tensor(X, place=device))
        assert got.place.label == device
        np.testing.assert_array_equal(got.numpy(), want)


def test_without_operands_the_key_has_the_current_device():
    paddle.to_tensor(X, place="cpu").exp()  # starts the native dispatch
    for device in IN_TURN:
        paddle.set_device(device)
        assert paddle.ones([2]).place.label == device


def test_a_plans_bindings_differ_in_the_device():
    tracer = Tracer()
    with within(tracer, grad_enabled=False):
        x = tracer.input(Spec.of(X))
        tracer.graph.outputs = [(x * paddle.to_tensor(X)).sum(0)._data]
    plan = Plan(tracer.graph)
    for device in IN_TURN:
        (got,) = plan([move(X, as_place(device))])
        assert place_of(got).label == device
        np.testing.assert_array_equal(move(got, as_place("cpu")), (X * X).sum(0))


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_a_place_is_pickled_without_its_device(name):
    device = as_place(name).device
    data = pickle.dumps(as_place(name))
    assert b"oarlock.core.places" in data and b"device" not in data
    assert pickle.loads(data).device is device
