"""Converted control flow against the same Python run eagerly, in values and gradients."""

import contextlib

import numpy as np
import pytest

import paddle
from oarlock.compiler.control import cond, while_loop
from paddle.jit.conversion import convert
from paddle.static import InputSpec

CASES = []


def case(function):
    CASES.append(function)
    return function


def compiled(function, *specs):
    return paddle.jit.to_static(function, list(specs) or None, full_graph=True)


@case
def branches(x):
    if x.sum() > 3:
        y = x * x
    elif x.sum() > 0 and not x.max() > 100:
        scratch = x.sum()
        y = x * scratch
    else:
        scratch = "unused"
        y = paddle.exp(x)
    return y


@case
def early_return(x):
    if x.mean() < 0:
        return -x
    x = x.sum(0)
    if 0 < x[0] < 2 or x[1] > 50:
        return x[None] * 3
    return paddle.stack([x, x * x])


@case
def error_skips_an_assignment(x):
    y, table = x, {}
    try:
        if x.sum() > 0:
            y = x * 3
        y = table["absent"]
    except KeyError:
        pass
    return y * x


@case
def suppressed_error_skips_an_assignment(x):
    y, table = x, {}
    with contextlib.suppress(KeyError):
        if x.sum() > 0:
            y = x * 3
        y = table["absent"]
    return y * x


@case
def expression(x):
    scale = 2 if x.sum() > 0 else 0.5
    return x * scale if x.shape[0] > 2 else x[:1]


@case
def doubling(x):
    count = 0
    while x.abs().sum() < 40:
        x = x * 2 + paddle.sin(x)
        count += 1
    return x * count


@case
def rows(x):
    total = 0
    for at, row in enumerate(x):
        if row[0] < -0.5:
            continue
        total = total + row * row * at
        if total.sum() > 9:
            break
    else:
        total = total - 1
    return total + x.sum()


@case
def growing(x):
    seen = x[:1]
    for i in range(1, len(x)):
        seen = paddle.concat([seen, seen[-1:] * x[i]])
    return seen


@case
def filling(x):
    out = paddle.zeros_like(x)
    first = out[0]
    for i in range(x.shape[0] - 1, -1, -1):
        for j in range(i):
            out[i] = out[i] + x[j] * x[i]
        if i == 0:
            out[0] = x[0] * 5
    return out + first


@case
def search(x):
    for limit in (0.5, 1.0, 4.0):
        if x.max() < limit:
            return x * limit
    while True:
        x = x / 2
        if x.max() < 1:
            return x


@case
def selected(x):
    if x.sum() > 0:
        y = paddle.masked_select(x, x > 0.6) ** 2
    else:
        y = paddle.ones([x.shape[0] * 2]) * x.sum()
    return y


@case
def stopped(x):
    h = paddle.zeros([2])
    for row, other in zip(x, x * 2):
        with paddle.no_grad():
            bias = row * 3
        last = h = paddle.tanh(h.detach() + h * row + bias + other)
    return last


@case
def calling(x):
    def inner(y):
        return y + 1 if y.sum() > 0 else y * y

    return branches(inner(x)) + (lambda y: y if y.max() > 1 else -y)(x)


@case
def collecting(x):
    states, positive, h = [], [x[0]], paddle.zeros_like(x)
    for row in x:
        h = paddle.tanh(h + row)
        states.append(h)
        if row[0] > 0.5:
            positive.append(positive[-1] * row)
    total = paddle.concat(positive).sum() * len(states)
    return paddle.stack(states, axis=1) + states[-1][:, None] + total


@case
def decoding(x):
    tokens = []
    for _ in range(4):
        if x.sum() > 20:
            break
        x = x * x + 1
        tokens.append(x)
    return paddle.concat(tokens, -1)


@case
def containers(x):
    found, pair = {"sum": x[0]}, []
    for row in x:
        found["sum"] = found["sum"] * row + x.max().item()
    if x.sum() > 0:
        found["sign"] = 1
        pair += [x, x * 2]
    else:
        found["sign"] = -1
        pair.extend([-x, x * x])
    return found["sum"] * found["sign"] + pair[0] * pair[1]


@case
def primitives(x):
    def body(i, y):
        return i + 1, cond(y.sum() > 1, lambda: y * 0.5, lambda: y + x)

    return while_loop(lambda i, y: i < 3, body, [paddle.zeros([1]), x])[1]


INPUTS = [
    [[0.1, 0.2]],
    [[-1.0, -2.0], [0.3, 0.1], [0.7, -0.4]],
    [[1.0, 2.0], [0.9, 0.8], [3.0, 5.0], [0.2, 1.5]],
]


@pytest.mark.parametrize("function", CASES, ids=lambda f: f.__name__)
def test_a_graph_agrees_with_python(function):
    graph = compiled(function, InputSpec([None, 2]))
    for data in INPUTS:
        found = []
        for version in (function, convert(function), graph):
            x = paddle.to_tensor(data, stop_gradient=False)
            y = version(x)
            (y * y).sum().backward()
            found.append((y.numpy(), x.grad.numpy()))
        for values in found[1:]:
            for got, expected in zip(values, found[0]):
                np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-6, strict=True)


def test_a_branch_has_a_second_gradient():
    graph = compiled(lambda x: x**3 if x > 0 else x**4)
    for value, expected in (2.0, 12.0), (-1.0, 12.0), (-2.0, 48.0):
        x = paddle.to_tensor(value, stop_gradient=False)
        (slope,) = paddle.grad(graph(x), x, create_graph=True)
        assert paddle.grad(slope, x)[0].item() == pytest.approx(expected)


def test_random_ops_draw_as_they_do_eagerly():
    def walk(x):
        while paddle.rand([]) < 0.9:
            x = x + paddle.rand([2]) if x.sum() < 3 else x - 1
        return x + paddle.rand([2])

    found = []
    for version in (walk, compiled(walk)):
        paddle.seed(3)
        found.append([version(paddle.zeros([2])).numpy() for _ in range(4)])
    np.testing.assert_allclose(*found, rtol=1e-6)


class Gate(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.norm, self.__gain = paddle.nn.BatchNorm1D(2), 3

    @paddle.enable_grad()
    def forward(self, x):
        if x.sum() > 0:
            return self.norm(x) * self.__gain
        return x * self.norm.weight


class Shifted(Gate):
    def forward(self, x):
        return super().forward(x) + 1 if self.training else x


def test_sublayers_are_converted_and_only_the_chosen_branch_writes():
    eager, traced = (paddle.nn.Sequential(Shifted(), paddle.nn.Tanh()) for _ in range(2))
    graph = compiled(lambda x: traced(x))
    for data in INPUTS[1:]:
        for version in (eager, graph):
            version(paddle.to_tensor(data)).sum().backward()
        for a, b in zip(eager.parameters(), traced.parameters()):
            np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-5)
        np.testing.assert_allclose(traced[0].norm.weight.grad, eager[0].norm.weight.grad, 1e-4)
    assert "forward" not in vars(traced[0])


class Counting(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", paddle.zeros([1]))

    def forward(self, x):
        before = self.seen
        if x > 0:
            self.seen += x
        return self.seen * 10 + before


def test_assigning_to_a_buffer_lasts():
    layer = paddle.jit.to_static(Counting(), full_graph=True)
    assert [layer(paddle.to_tensor([x])).item() for x in (1.0, -1.0, 2.0)] == [10, 11, 31]
    assert layer.seen.item() == 3


def test_assigning_to_an_attribute_spares_what_it_held():
    class Keeping(paddle.nn.Layer):
        def forward(self, x):
            self.last = x
            return x + 1

    layer, mine = Keeping(), paddle.zeros([1])
    layer(mine)
    graph = compiled(layer.forward)
    for value in 1.0, 2.0, 3.0:
        graph(paddle.to_tensor([value]))
        assert (layer.last.item(), mine.item()) == (value, 0)


def test_raise_assert_and_print_happen_when_the_graph_runs(capsys):
    def checked(x):
        if x.sum() < 0:
            raise KeyError("negative")
        assert x.max() < 10, "too large"
        print("sum", x.sum())
        return x + 1

    graph = compiled(checked)
    assert [graph(paddle.ones([1])).item() for _ in range(2)] == [2, 2]
    assert capsys.readouterr().out.count("sum Tensor") == 2
    with pytest.raises(KeyError, match="negative"):
        graph(-paddle.ones([1]))
    with pytest.raises(AssertionError, match="too large"):
        graph(paddle.full([1], 11.0))


def appending(x):
    found = []
    for row in x:
        found.insert(0, row)
    return paddle.stack(found)


def ranks(x):
    y = x
    if x.sum() > 0:
        y = x.sum()
    return y


def reading(x):
    y = x + 1
    return y.numpy()


def from_none(x):
    h = None
    for row in x:
        h = row
    return h


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (appending, "`found` is changed"),
        (ranks, "`y` is a float32"),
        (from_none, "`h` is None"),
        (reading, "not known until"),
    ],
)
def test_what_cannot_be_converted_names_its_line(function, message):
    line = function.__code__.co_firstlineno + 2
    with pytest.raises(TypeError, match=rf"test_control_flow.py:{line}: .*{message}"):
        compiled(function, InputSpec([None, 2]))(paddle.ones([3, 2]))


def test_python_keeps_its_meaning():
    def plain(items, *, start=1):
        found: list = []
        for item in items:
            try:
                if item == 2:
                    continue
                if (half := 12 // item) < 3:
                    break
            except ZeroDivisionError as error:
                found.append(type(error))
            else:
                found.append(half or "none")
            finally:
                start += 1
        else:
            return None
        return found, start, next(items), [a for a in found if a and a != 4]

    assert convert(plain)(iter(range(9))) == plain(iter(range(9)))
    assert convert(plain)(iter(range(3))) is None
    plain._not_to_static = True
    assert convert(plain) is plain
