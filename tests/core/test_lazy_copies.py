"""Results that Paddle copies although nothing changes. See Note [Lazy copies]."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle import nn

COPIES = {
    "cast": lambda x: paddle.cast(x, "float32"),
    "cast op": lambda x: paddle._C_ops.cast(x, paddle.float32),
    "to": lambda x: x.to("float32"),
    "conj": paddle.conj,
    "dropout": lambda x: F.dropout(x, training=False),
}
WRITES = {
    "add_": lambda x: x.add_(paddle.ones([2])),
    "item": lambda x: x.__setitem__(0, 9.0),
    "view": lambda x: x.reshape([2, 1]).zero_(),
    "detach": lambda x: x.detach().zero_(),
    "dlpack": lambda x: np.from_dlpack(x).fill(7),
    "set_value": lambda x: x.set_value(np.zeros(2, "float32")),
}
each_copy = pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)


@each_copy
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("viewed", [False, True])
def test_a_write_to_one_copy_reaches_no_other(copy, write, viewed):
    for target in range(3):
        x = paddle.to_tensor([1.0, 2.0])
        x = x[:] if viewed else x
        tensors = [x, y := copy(x), copy(y)]
        write(changed := tensors.pop(target))
        assert changed.tolist() != [1, 2]
        assert [t.tolist() for t in tensors] == [[1, 2]] * 2


@each_copy
def test_nothing_is_copied_for_reading_or_for_the_last_owner(copy):
    x = paddle.ones([4])
    array, y = x._data, copy(x)
    assert y._data is array
    del x
    assert np.shares_memory(y.reshape([2, 2])._data, array)


@each_copy
@pytest.mark.parametrize("full_graph", [None, False, True])
def test_a_copy_has_a_gradient_and_can_be_changed(copy, full_graph):
    def function(x):
        y = copy(x)
        y[0] = 5.0
        return (y * x).sum()

    run = function if full_graph is None else paddle.jit.to_static(function, full_graph=full_graph)
    x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    run(x).backward()
    assert x.tolist() == [1, 2] and x.grad.tolist() == [5, 4]


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_compiled_function_returns_a_copy(full_graph):
    x = paddle.ones([2])
    paddle.jit.to_static(COPIES["cast"], full_graph=full_graph)(x)[0] = 5.0
    assert x.tolist() == [1, 1]


def test_a_step_spares_a_copy_and_the_gradient_that_needs_it():
    layer = nn.Linear(1, 1, nn.initializer.Constant(3.0))
    x = paddle.ones([1, 1]).requires_grad_()
    later = (x * layer.weight.cast("float32")).sum()
    layer(x.detach()).sum().backward()
    paddle.optimizer.SGD(0.5, parameters=layer.parameters()).step()
    later.backward()
    assert layer.weight.item() == 2.5 and x.grad.item() == 3


def test_packed_weights_are_not_confused_between_copies():
    x, weight = paddle.ones([1, 4, 3, 3]), paddle.ones([4, 4, 3, 3])
    kept = weight.cast("float32")
    for _ in range(2):
        assert F.conv2d(x, kept).max().item() == 36
        weight[0] = 2.0
        assert F.conv2d(x, weight).max().item() == 72


@pytest.mark.parametrize("compiled", [None, False, True])
def test_copies_of_all_that_training_changes_stay(compiled):
    net = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1D(2))
    net = net if compiled is None else paddle.jit.to_static(net, full_graph=compiled)
    optimizer, kept = paddle.optimizer.Adam(0.1, parameters=net.parameters()), []
    for step in range(6):
        net(paddle.to_tensor([[1.0, step], [3.0, -2.0]]))[0].sum().backward()
        grads = [p.grad for p in net.parameters() if p.grad is not None]
        for x in (*net.state_dict().values(), *optimizer.state_dict().values(), *grads):
            kept.append((x.cast(x.dtype), x.tolist()))
        if step % 2:
            optimizer.step()
            optimizer.clear_grad()
    assert all(copy.tolist() == values for copy, values in kept)
