import tracemalloc

import numpy as np
import pytest

import paddle

T = paddle.to_tensor
REFUSED = {
    "shape grows": lambda x: x.add_(paddle.ones([4, 2, 3])),
    "no broadcast": lambda x: x.multiply_(paddle.ones([4])),
    "complex into real": lambda x: x.add_(T(1j)),
    "index late in a list": lambda x: x.__setitem__([0, 1, 2], 9),
    "second index": lambda x: x.__setitem__(([0, 1], [0, -4]), 9),
    "value shape": lambda x: x.__setitem__(0, paddle.ones([2])),
    "value count": lambda x: x.__setitem__(x > 1, paddle.ones([3])),
    "mask shape": lambda x: x.__setitem__(T([True]), 9),
    "text": lambda x: x.__setitem__(0, None),
    "scatter_": lambda x: x.scatter_(T([0, 2]), paddle.ones([2, 3])),
    "index_add_": lambda x: x.index_add_(T([0, 3]), 1, paddle.ones([2, 2])),
    "index_put_": lambda x: x.index_put_([T([1, 5])], T(1.0), True),
    "index_fill_": lambda x: x.index_fill_(T([0, -3]), 0, 9),
    "masked_scatter_": lambda x: x.masked_scatter_(x > 0, paddle.ones([4])),
    "masked_fill_": lambda x: x.masked_fill_(paddle.ones([2, 2, 3], "bool"), 9),
    "reshape_": lambda x: x.reshape_([4]),
    "set_value": lambda x: x.set_value(np.ones([2, 3])),
    "set_": lambda x: x.set_(paddle.ones([2]), [3]),
    "overlapping view": lambda x: x.unfold(1, 2, 1).fill_(9),
    "overlapping view's part": lambda x: x.unfold(1, 2, 1).__setitem__(0, 9),
    "out: bad index": lambda x: paddle.index_select(paddle.ones([2, 3]), T([0, 2]), out=x),
    "out: bad shapes": lambda x: paddle.add(paddle.ones([2, 3]), paddle.ones([2]), out=x),
    "out: overlapping": lambda x: paddle.ones([2, 2, 2], out=x.unfold(1, 2, 1)),
}


@pytest.mark.parametrize("viewed", [False, True])
@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_write_changes_nothing(name, viewed):
    array = np.arange(6, dtype="float32").reshape(2, 3)
    x = T(array)[:] if viewed else T(array)
    weight = paddle.ones([2, 3]).requires_grad_()
    loss = (weight * x).sum()
    with pytest.raises((ValueError, TypeError, IndexError)):
        REFUSED[name](x)
    np.testing.assert_array_equal(x.numpy(), array, strict=True)
    assert x.inplace_version == 0
    loss.backward()
    np.testing.assert_array_equal(weight.grad.numpy(), array)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.__setitem__(0, 1),
        paddle.Tensor.zero_,
        paddle.tril_,
        lambda x: x.fill_diagonal_(1),
    ],
)
def test_a_leaf_is_written_only_without_gradients(write):
    x = paddle.full([2, 2], 5.0).requires_grad_()
    with pytest.raises(ValueError, match="leaf"):
        write(x)
    assert x.sum().item() == 20
    with paddle.no_grad():
        write(x)
    assert x.sum().item() < 20 and x.is_leaf and not x.stop_gradient


@pytest.mark.parametrize("key", [3, np.s_[2:4, ::2], [5, 7], ([1, 2], [3, 4]), np.s_[:2, [0]]])
def test_assignment_allocates_only_what_it_writes(key):
    x, value = paddle.zeros([1000, 1000]), paddle.ones([]).requires_grad_()
    x[key] = value
    tracemalloc.start()
    address = x._data.ctypes.data
    x[key] = value
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 and x._data.ctypes.data == address


def test_assignment_reads_its_own_tensor_first():
    x = paddle.arange(8)
    x[::2] = x[:4]
    assert x.tolist() == [0, 1, 1, 3, 2, 5, 3, 7]
    x = T([1, 2, 0])
    x[x] = x + 10
    assert x.tolist() == [10, 11, 12]
    x = paddle.arange(8)
    x[::2].copy_(x[:4])
    assert x.tolist() == [0, 1, 1, 3, 2, 5, 3, 7]


def test_assignment_spares_what_backward_needs():
    x, factor = paddle.ones([2]).requires_grad_(), T([2.0, 3.0])
    loss = (x * factor).sum()
    factor[0] = 9
    loss.backward()
    assert x.grad.tolist() == [2, 3] and factor.tolist() == [9, 3]


def test_a_view_made_without_gradients_gets_them_through_its_own_views():
    with paddle.no_grad():
        buffer = paddle.zeros([4]).reshape([2, 2])
    value = T(3.0, stop_gradient=False)
    buffer[1][0] = value
    (buffer * buffer).sum().backward()
    assert value.grad.item() == 6


def test_a_reshape_that_copies_is_no_alias():
    array = np.arange(6.0).reshape(2, 3)
    x = paddle.from_numpy(array.T)
    flat = x.reshape([6])
    flat[0] = T(9.0, "float64", stop_gradient=False)
    assert array[0, 0] == 0 and x.stop_gradient


@pytest.mark.parametrize(
    ("function", "shares"),
    [
        *[
            (f, True)
            for f in (paddle.diagonal, paddle.t, paddle.ravel, paddle.Tensor, paddle.atleast_3d)
        ],
        (lambda x: x.data, True),
        (lambda x: x.view("int32"), True),
        (lambda x: x.narrow(0, 0, 1), True),
        (lambda x: x.split_with_sizes([1, 1])[0], True),
        (lambda x: x[T(0)], True),
        (lambda x: next(iter(x)), True),
        (lambda x: x[[0]], False),
        (lambda x: x.split(2)[0], False),
        (lambda x: x.unstack()[0], False),
        (lambda x: x.tile([1]), False),
        (lambda x: x.roll(0), False),
        (lambda x: x.flip([]), False),
        (lambda x: x.expand_as(x), False),
        (lambda x: x.T.contiguous(), False),
        (paddle.diag, False),
    ],
)
def test_which_results_share_memory(function, shares):
    def check(x):
        x = x.clone()
        function(x).zero_()
        return x

    for call in (check, paddle.jit.to_static(check, full_graph=True)):
        assert (call(paddle.ones([2, 2])).sum().item() < 4) == shares
