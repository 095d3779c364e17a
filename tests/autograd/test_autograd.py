"""The tape, and what `paddle.autograd` builds on it."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from table import run

import paddle
from paddle import autograd


def leaf(*values):
    return paddle.to_tensor(np.array(values, np.float64), stop_gradient=False)


def layer(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (autograd.PyLayer,), methods).apply


def test_gradients_accumulate_over_uses_and_passes():
    x = leaf(1, 2)
    (x * x + x).backward()
    autograd.backward([x * 2, x * 3], [None, paddle.to_tensor([1.0, 10.0])])
    assert x.gradient().tolist() == [8, 37]


def test_a_graph_is_freed_unless_retained():
    x = leaf(3)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.tolist() == [12]
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


def test_any_order():
    x = leaf(2)
    y, slopes = x**5, []
    for _ in range(5):
        (y,) = paddle.grad(y, x, create_graph=True)
        slopes.append(y.item())
    assert slopes == [80, 160, 240, 240, 120]
    assert x.grad is None


def test_unused_and_stopped_inputs():
    x, z = leaf(2), leaf(3)
    square = x * x
    assert paddle.grad(square + x, x, no_grad_vars=square)[0].item() == 1
    assert paddle.grad(x * 2, [x, z], allow_unused=True)[1] is None
    with pytest.raises(ValueError, match="input 1"):
        paddle.grad(x * 2, [x, z])


def test_a_write_never_gives_a_wrong_gradient():
    x, factor = leaf(1, 2), paddle.to_tensor([3.0, 4.0], "float64")
    y = x * factor
    factor.add_(factor)
    assert paddle.grad(y, x)[0].tolist() == [3, 4]
    y = x * factor
    factor[:1].add_(factor[:1])
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


def test_a_deep_chain_needs_no_recursion():
    y = x = leaf(1)
    for _ in range(30_000):
        y = y + x
    y.backward()
    del y
    assert x.grad.item() == 30_001


def test_threads_have_their_own_mode_and_tape():
    def work(n):
        x = leaf(n)
        for _ in range(50):
            (x * x).backward()
        return x.grad.item()

    with paddle.no_grad(), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [100 * n for n in range(8)]


def test_grad_modes_nest_and_decorate():
    @paddle.no_grad()
    def modes():
        yield paddle.is_grad_enabled()
        with autograd.enable_grad():
            yield paddle.is_grad_enabled()

    assert [(mode, paddle.is_grad_enabled()) for mode in modes()] == [(False, True), (True, True)]


@pytest.mark.parametrize("through", [lambda y: y, lambda y: y.reshape([2, 1]).reshape([2])])
def test_gradients_share_no_memory(through):
    x, z, seed = leaf(1, 2), leaf(3, 4), paddle.ones([2], "float64")
    middle = x + z
    middle.retain_grads()
    through(middle).backward(seed, retain_graph=True)
    tensors = [x.grad, z.grad, middle.grad, seed, *paddle.grad(through(middle), [x, z, x], seed)]
    for at, tensor in enumerate(tensors):
        tensor.add_(paddle.full_like(tensor, at))
    assert [tensor.tolist() for tensor in tensors] == [[1 + at] * 2 for at in range(7)]


def test_hooks_run_once_in_order_and_can_be_removed():
    x, seen = leaf(1), []
    y = x * 2
    y.register_hook(lambda grad: seen.append(grad.item()))
    handle = y.register_hook(lambda grad: grad * 10)
    (y + y).backward(retain_graph=True)
    assert (handle.remove(), handle.remove()) == (True, False)
    y.backward()
    assert (seen, x.grad.item()) == ([2, 1], 42)
    with pytest.raises(RuntimeError, match="stop_gradient"):
        paddle.ones([1]).register_hook(print)


def test_what_a_hook_writes_stays_on_its_branch():
    x, z = leaf(1), leaf(1)
    a, b = x * 1, z * 1
    b.register_hook(lambda grad: grad.add_(grad))
    (a + b).backward()
    assert (x.grad.item(), z.grad.item()) == (1, 2)


def test_grad_fn():
    x = leaf(1)
    assert paddle.exp(x).grad_fn.name() == "exp"
    assert paddle.exp(x).grad_fn.next_functions == [x.grad_fn]
    assert x.detach().grad_fn is None


class Exp(autograd.PyLayer):
    @staticmethod
    def forward(ctx, x, gain=1):
        y = paddle.exp(x)
        ctx.save_for_backward(y)
        ctx.gain = gain
        return y

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensor()[0] * ctx.gain


@pytest.mark.parametrize("mode", ["eager", "static", "unknown", "jit"])
def test_a_py_layer_has_its_own_gradient_of_any_order(mode):
    def slopes(x):
        first = paddle.grad(Exp.apply(x, gain=3), x, create_graph=True)
        return [*first, *paddle.grad(first, x)]

    x = np.array([0.0, 1.0])
    np.testing.assert_allclose(run(mode, slopes, [x], [0]), [3 * np.exp(x), 9 * np.exp(x)])


def test_a_py_layer_in_a_traced_function_on_an_outside_tensor():
    weight = leaf(0)
    paddle.jit.to_static(lambda: Exp.apply(weight, 5), full_graph=True)().backward()
    assert weight.grad.item() == 5


@pytest.mark.parametrize("materialize", [True, False])
def test_a_py_layer_with_several_results(materialize):
    def forward(ctx, pair, constant):
        ctx.set_materialize_grads(materialize)
        ctx.mark_non_differentiable(mark := constant * 1)
        return pair[0] * 2, "text", pair[1] * 3, mark

    def backward(ctx, first, second, third):
        assert first.tolist() == [0] if materialize else first is None
        return [None, second * 3], None

    x, z = leaf(1), leaf(1)
    _, text, y, mark = layer(forward, backward)([x, z], paddle.ones([1]))
    y.backward()
    assert (x.grad, z.grad.item(), text, mark.stop_gradient) == (None, 3, "text", True)


def test_a_py_layer_may_return_or_change_its_input():
    x = leaf(1)
    layer(lambda ctx, x: x, lambda ctx, grad: -grad)(x).backward()
    assert x.is_leaf
    y = x * 1
    doubling = layer(lambda ctx, x: x.add_(x), lambda ctx, grad: grad * 7)
    assert doubling(y) is y
    y.backward()
    assert (y.item(), x.grad.item()) == (2, 6)


def test_a_py_layer_keeps_what_its_backward_returns():
    x, own = leaf(1), paddle.ones([1], "float64")
    for _ in range(2):
        layer(lambda ctx, x: x * 1, lambda ctx, grad: own)(x).backward()
    assert (x.grad.item(), own.item()) == (2, 1)


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda ctx, grad: (grad, grad), "each of the 1 tensors"),
        (lambda ctx, grad: paddle.ones([3]), "shape"),
        (lambda ctx, grad: 1.0, "tensors or None"),
    ],
)
def test_a_wrong_backward_is_refused(backward, message):
    with pytest.raises(ValueError, match=message):
        layer(lambda ctx, x: x * 1, backward)(leaf(1, 2)).backward()


def test_backward_inside_backward():
    weight, x = leaf(3), leaf(2)

    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * weight

    def backward(ctx, grad):
        x = ctx.saved_tensor()[0].detach()
        x.stop_gradient = False
        with paddle.enable_grad():
            (x * x * weight).backward(grad)
        return x.grad

    layer(forward, backward)(x).backward()
    assert (x.grad.item(), weight.grad.item()) == (12, 4)


def test_a_saved_result_does_not_keep_itself_alive():
    gc.disable()
    try:
        y = Exp.apply(leaf(1))
        node = weakref.ref(y._edge.edges[0])
        del y
        assert node() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("exp", [paddle.exp, Exp.apply])
def test_saved_tensors_hooks(exp):
    x = leaf(0)
    with autograd.saved_tensors_hooks(lambda x: x.numpy(), lambda a: paddle.to_tensor(a * 5)):
        packed = exp(x)
    assert paddle.grad(packed, x)[0].item() == 5
    assert paddle.grad(exp(x), x)[0].item() == 1


def test_a_jacobian_computes_only_the_rows_that_are_read():
    matrix, x, passes = np.arange(6.0).reshape(3, 2), leaf(1, 2), []
    x.register_hook(passes.append)
    jacobian = autograd.jacobian(paddle.to_tensor(matrix) @ x, x)
    assert (jacobian.shape, jacobian[-1, 0].item(), len(passes)) == ([3, 2], 4, 1)
    np.testing.assert_array_equal(jacobian[::-2].numpy(), matrix[::-2])
    np.testing.assert_array_equal((jacobian + jacobian).numpy(), 2 * matrix)
    assert len(passes) == 3


def test_hessians_of_a_batch():
    x, z = leaf([1, 2], [3, 4]), leaf([5], [6])
    blocks = autograd.hessian((x**2 * z).sum(1), (x, z), batch_axis=0)
    assert blocks[0][0][:].tolist() == [[[10, 0], [0, 10]], [[12, 0], [0, 12]]]
    assert blocks[0][1][:, :, 0].tolist() == blocks[1][0][:, 0].tolist() == [[2, 4], [6, 8]]
    assert blocks[1][1].tolist() == [[[0]], [[0]]]
    with pytest.raises(ValueError, match="one number"):
        autograd.hessian(x, x, 0)


def test_set_value_through_a_view_does_not_stop_backward():
    """PaddleScience reweighs its losses so. The gradient is Paddle's, at the new weights."""
    weights, x = paddle.ones([2]), paddle.to_tensor(3.0, stop_gradient=False)
    loss = weights[0] * x + weights[1] * x
    for at in range(2):
        weights[at].set_value(paddle.to_tensor(5.0))
    assert paddle.grad(loss, x, retain_graph=True)[0].item() == 10
    weights[0] = 1.0
    weights[1].set_value(paddle.to_tensor(1.0))
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()
