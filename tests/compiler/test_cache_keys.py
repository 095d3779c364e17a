"""Two calls that differ in one field of a cache's key must not share what was compiled."""

import dataclasses

import numpy as np
import pytest

import paddle
from oarlock.core.state import scoped, state
from paddle import nn
from paddle.static import InputSpec

RECORDER, WHOLE_GRAPH = [], []


def recorder(case):
    RECORDER.append(case)
    return case


def whole_graph(case):
    WHOLE_GRAPH.append(case)
    return case


def tensor(data=(1.0, 2.0), dtype=None, grad=False):
    return paddle.to_tensor(data, dtype, stop_gradient=not grad)


def seen(y):
    """All that a user can observe of a result."""
    if isinstance(y, list | tuple):
        return [*map(seen, y)]
    if not isinstance(y, paddle.Tensor):
        return repr(y)
    return repr(y.tolist()), list(y.shape), str(y.dtype), y.stop_gradient


def described(y):
    """A result, and what Python was told of it before it was computed."""
    return y, list(y.shape), y.dtype, y.stop_gradient


# Each case takes `compile`, which is `to_static` or nothing, and returns the results of its calls.


@recorder
def op(compile):
    f = compile(lambda function, x: function(x))
    return f(paddle.nn.functional.relu, -tensor()), f(paddle.abs, -tensor())


@recorder
@whole_graph
def gradient_mode(compile):
    f, x = compile(lambda x: x * x), tensor(grad=True)
    with paddle.no_grad():
        first = f(x)
    return first, f(x)


def scaled(x, times=1, plus=0):
    return x * times + plus


@recorder
def attribute_names(compile):
    def apply(x, **attrs):
        return state.mode.apply(scaled, [x], attrs) if state.mode.defers else scaled(x, **attrs)

    f = compile(apply)
    return f(tensor(), times=3), f(tensor(), plus=3)


@recorder
def attribute_values(compile):
    f, x = compile(lambda x, axis: x.sum(axis)), tensor([[1.0, 2.0], [3.0, 4.0]])
    return f(x, 0), f(x, 1)


@recorder
def bool_operand(compile):
    f = compile(lambda x, flag: x + flag)
    return f(tensor(), True), f(tensor(), False)


@recorder
@whole_graph
def type_of_number(compile):
    f = compile(lambda x, number: described(x * number))
    return [f(tensor([True, False]), number) for number in (True, 1, 1.0)]


@recorder
def which_pending_tensor(compile):
    f = compile(lambda x, at: [x + 1, x * 5][at] * 2)
    return f(tensor(), 0), f(tensor(), 1)


@recorder
def which_earlier_input(compile):
    f = compile(lambda x, y, at: (x + y) * [x, y][at])
    return [f(tensor(), tensor([5.0, 7.0]), at) for at in (0, 1)]


@recorder
@whole_graph
def shape(compile):
    f = compile(lambda x: described(x * 2))
    return f(tensor([1.0])), f(tensor())


@recorder
@whole_graph
def dtype(compile):
    f = compile(lambda x: described(x * 2))
    return f(tensor()), f(tensor(dtype="float64"))


@recorder
@whole_graph
def stop_gradient(compile):
    f = compile(lambda x: described(x * 2))
    return f(tensor()), f(tensor(grad=True))


@recorder
def one_array_with_two_edges(compile):
    x = tensor(grad=True)
    return paddle.grad(compile(lambda x, y: x * y)(x, x.detach()), x)


@recorder
def tensors_held(compile):
    f = compile(lambda x, at: [y := x + 1, y * 3][at:])
    return f(tensor(), 1), f(tensor(), 0)


@recorder
@whole_graph
def outputs_differentiated(compile):
    x = tensor(grad=True)
    results = compile(lambda x: (x * 2, x * 3))(x)
    return [paddle.grad(y, x, retain_graph=True) for y in results]


@recorder
@whole_graph
def inputs_differentiated(compile):
    x, y = tensor(grad=True), tensor([5.0, 7.0], grad=True)
    f = compile(lambda x, y: x * y)
    z = f(x, y)
    first = paddle.grad(z, x, retain_graph=True)
    return first, paddle.grad(z, y)


@whole_graph
def one_tensor_twice(compile):
    f, x, y = compile(lambda a, b, c: a - b * c), tensor(), tensor([5.0, 7.0])
    return f(x, x, y), f(x, y, y)


@whole_graph
def type_of_container(compile):
    f = compile(lambda items: items[0] + isinstance(items, list))
    return f([tensor()]), f((tensor(),))


@whole_graph
def keys_of_a_dict(compile):
    f = compile(lambda x, **given: x * given.get("times", 1))
    return f(tensor(), times=3), f(tensor(), other=3)


@whole_graph
def python_value(compile):
    f = compile(lambda x, number: x * number)
    return f(tensor(), 2), f(tensor(), 3)


@whole_graph
def sign_of_zero(compile):
    f = compile(lambda x, number: x * number)
    return f(tensor(), 0.0), f(tensor(), -0.0)


@dataclasses.dataclass(repr=False)
class Options:
    times: int


@whole_graph
def fields_of_a_dataclass(compile):
    f, options = compile(lambda x, options: x * options.times), Options(2)
    first, options.times = f(tensor(), options), 3
    return first, f(tensor(), options)


class Scale(nn.Layer):
    def __init__(self, times=1):
        super().__init__()
        self.times = times

    def forward(self, x):
        x = x * self.times + self.training
        return x * getattr(self, "weight", 1) + getattr(self, "shift", 0)


@whole_graph
def which_layer(compile):
    f = compile(lambda layer, x: layer(x))
    return f(Scale(2), tensor()), f(Scale(3), tensor())


@whole_graph
def eval_mode_of_a_sublayer(compile):
    net = nn.Sequential(Scale())
    f = compile(net.forward)
    first = f(tensor())
    net[0].eval()
    return first, f(tensor())


@whole_graph
def parameter_of_a_layer_in_a_closure(compile):
    layer, results = Scale(), []
    f = compile(lambda x: layer(x))
    for value in 2, 3:
        start = nn.initializer.Constant(value)
        layer.weight = layer.create_parameter([2], default_initializer=start)
        results.append(f(tensor()))
    return results


@whole_graph
def buffer(compile):
    layer, results = Scale(), []
    f = compile(layer.forward)
    for value in 2.0, 3.0:
        layer.register_buffer("shift", tensor([value]))
        results.append(f(tensor()))
    return results


@dataclasses.dataclass
class Owner:
    times: int

    def scale(self, x):
        return x * self.times


@whole_graph
def owner_of_a_method(compile):
    f = compile((owner := Owner(2)).scale)
    first, owner.times = f(tensor()), 3
    return first, f(tensor())


@whole_graph
def default_dtype(compile):
    f, x = compile(lambda x: x + paddle.ones([2])), tensor()
    first = f(x)
    paddle.set_default_dtype("float64")
    try:
        return first, f(x)
    finally:
        paddle.set_default_dtype("float32")


@whole_graph
def autocast(compile):
    """It changes ops only on a GPU, so this function looks at the policy itself."""
    f = compile(lambda x: x + (state.autocast is None))
    first = f(tensor())
    with scoped(autocast=lambda name, dtype: dtype):
        return first, f(tensor())


@whole_graph
def tensor_from_outside(compile):
    outside = tensor()
    f = compile(lambda x: x * outside)
    first, outside.stop_gradient = f(tensor()), False
    return first, f(tensor())


@whole_graph
def argument_that_is_also_outside(compile):
    outside = tensor()
    f = compile(lambda x: x * outside)
    return f(outside), f(tensor([5.0, 7.0]))


@whole_graph
def written_argument_that_becomes_an_outside_one(compile):
    outside = tensor()
    f = compile(lambda x: x.add_(tensor()) * outside)
    return f(tensor([5.0, 7.0])), f(outside)


@whole_graph
def written_argument_that_becomes_a_leaf(compile):
    f = compile(lambda x: x.add_(tensor()) * 2)
    first = f(tensor(grad=True) * 2)
    try:
        return first, f(tensor(grad=True))
    except (ValueError, RuntimeError) as error:
        return first, type(error)


@whole_graph
def assumption(compile):
    settings = {"times": 2}

    def scale(x):
        times = settings["times"]
        state.mode.assume(lambda: settings["times"] == times)
        return x * times

    f = compile(scale)
    first, settings["times"] = f(tensor()), 3
    return first, f(tensor())


@pytest.mark.parametrize("case", RECORDER, ids=lambda case: case.__name__)
def test_the_recorder_tells_calls_apart_by(case):
    assert seen(case(paddle.jit.to_static)) == seen(case(lambda f: f))


@pytest.mark.parametrize("case", WHOLE_GRAPH, ids=lambda case: case.__name__)
def test_whole_graphs_tell_calls_apart_by(case):
    assert seen(case(paddle.jit.to_static(full_graph=True))) == seen(case(lambda f: f))


def test_a_declared_shape_stands_for_all_that_fit_it():
    f = paddle.jit.to_static(lambda x: x * 2, [InputSpec([None])], full_graph=True)
    for size in 1, 3:
        np.testing.assert_array_equal(f(paddle.ones([size])), np.full(size, 2))
    assert f.get_traced_count() == 1
