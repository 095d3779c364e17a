"""Loops as decoders and detectors write them, compiled and exported, against eager Python."""

import collections

import numpy as np
import pytest

import paddle
from paddle import static
from paddle.static import InputSpec
from paddle.tensor import array_length, array_read, array_write, create_array
from paddle.tensor.manipulation import tensor_array_to_tensor

CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def late_variable(x):
    for row in x:
        scores = row[None] * x
    return scores


@case
def growing_cache(x):
    cache, step = paddle.zeros([0, 2]), paddle.zeros([], "int64")
    while step < x.shape[0]:
        new = x[step] * cache[-1] if step > 0 else x[0]
        cache = paddle.concat([cache, new[None]])
        step += 1
    return cache


@case
def positives(x):
    found = []
    for row in x:
        found.append(paddle.masked_select(row, row > 0))
    return paddle.concat(found)


@case
def prefixes(x):
    found = []
    for i in range(len(x)):
        found.append(x[: i + 1].T * (i + 1))
    last = found[-1].sum() + found[0].sum()
    return paddle.concat(found, axis=1) * last + paddle.concat(found[::-1], axis=-1)


@case
def starting_ragged(x):
    found = [x[0, :1], x[0]]
    if x.sum() > 0:
        found.append(x.flatten())
    total = 0
    for item in found:
        total = total + item.max()
    return paddle.concat(found) * total


@case
def both_branches_append(x):
    found = [x[0, :1], x[0]]
    if x.sum() > 0:
        found.append(x.flatten())
    else:
        found.append(x[0] * 2)
    return found.pop() * sum(map(paddle.sum, found))


@case
def reading_before_widening(x):
    found = [x[0]]
    for row in x:
        found.append(paddle.concat([found[-1], row]))
    return found[-1]


@case
def starting_empty(x):
    found = []
    for row in x:
        found.append(row * found[-1] if len(found) > 0 else row)
    return paddle.stack(found, 1)


@case
def nested(x):
    outer = []
    for i in range(len(x)):
        inner = []
        for j in range(i + 1):
            inner.append(x[i] * x[j])
        outer.append(paddle.stack(inner))
    return paddle.concat(outer)


@case
def overwriting(x):
    array, zero = create_array("float32", [x[0]]), paddle.zeros([1], "int64")
    for i in range(len(x)):
        array_write(x[i] * array_read(array, zero).sum(), zero + i + 1, array)
        if x[i, 0] > 0.5:
            array_write(x[: i + 1, 0], zero, array)
    joined, sizes = tensor_array_to_tensor(array, axis=0)
    return joined * sizes[0].astype("float32")


def attend(cache, new):
    if cache.get("keys") is not None:
        new = paddle.concat([cache["keys"], new])
    cache["keys"] = new
    return new.mean(0, keepdim=True)


@case
def generating(x):
    caches, tokens, h = [{}, {}], [], x[:1]
    for step in range(3000):
        for layer in range(2):
            h = paddle.tanh(attend(caches[layer], h) + x.mean(0) * step)
        tokens.append(h)
        if paddle.concat(tokens).abs().sum() > 4:
            break
    return paddle.concat(tokens)


@case
def generating_briefly(x):
    caches, h = [{}], x[:1]
    for _ in range(3):
        h = attend(caches[0], h * 2)
        if h.sum() > 0.8:
            break
    return caches[0]["keys"]


@case
def generating_while(x):
    caches = [{"keys": x[:0]}]
    while caches[0]["keys"].abs().sum() < 3:
        attend(caches[0], x * 2)
    return caches[0]["keys"]


INPUTS = [
    [[0.1, 0.2]],
    [[-1.0, -2.0], [0.3, 0.1], [0.7, -0.4]],
    [[1.0, 2.0], [0.9, -0.8], [-3.0, -0.5], [0.2, 1.5]],
]


def close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-6, strict=True)


@pytest.mark.parametrize("function", CASES, ids=lambda f: f.__name__)
def test_a_graph_and_its_file_agree_with_python(function, tmp_path):
    graph = paddle.jit.to_static(function, [InputSpec([None, 2])], full_graph=True)
    paddle.jit.save(graph, tmp_path / "model")
    loaded = paddle.jit.load(tmp_path / "model")
    for data in INPUTS:
        found = []
        for version in (function, graph):
            x = paddle.to_tensor(data, stop_gradient=False)
            y = version(x)
            (y * y).sum().backward()
            found.append((y.numpy(), x.grad.numpy()))
        close(found[1][0], found[0][0])
        close(found[1][1], found[0][1])
        close(loaded(paddle.to_tensor(data)).numpy(), found[0][0])


def test_a_declared_dynamic_shape_holds_from_the_first_trace():
    def repeating(x):
        cache = x[0][None]
        paddle.jit.api.set_dynamic_shape(cache, [-1, 2])
        for i in range(len(x)):
            cache = paddle.concat([cache, (x[i] * 2 if i == 0 else cache[1])[None]])
        return cache

    graph = paddle.jit.to_static(repeating, [InputSpec([None, 2])], full_graph=True)
    assert graph(paddle.ones([2, 2])).tolist() == [[1, 1], [2, 2], [2, 2]]


class Counter:
    count = 0

    def next(self):
        self.count += 1
        return self.count


def indexing_a_list(x):
    weights = list(range(70))
    for at in range(70):
        x = x + weights[at]
        if x > 20:
            break
    return x


def counting_in_python(x):
    counter = Counter()
    for _ in range(70):
        x = x + counter.next()
        if x > 20:
            break
    return x


@pytest.mark.parametrize("function", [indexing_a_list, counting_in_python])
def test_a_long_loop_that_needs_python_on_each_turn_is_unrolled(function):
    assert paddle.jit.to_static(function, full_graph=True)(paddle.zeros([])).item() == 21


def stacking_ragged(x):
    found = []
    for row in x:
        found.append(paddle.masked_select(row, row > 0))
    return paddle.stack(found)


def reading_past_the_end(x):
    found = []
    for row in x:
        found.append(row)
    return found[3]


@pytest.mark.parametrize(
    ("function", "error"), [(stacking_ragged, ValueError), (reading_past_the_end, IndexError)]
)
def test_what_a_list_refuses_fails_when_the_graph_runs(function, error):
    graph = paddle.jit.to_static(function, [InputSpec([None, 2])], full_graph=True)
    close(graph(paddle.ones([4, 2])).numpy(), function(paddle.ones([4, 2])).numpy())
    with pytest.raises(error):
        graph(paddle.to_tensor([[1.0, -1.0], [1.0, 1.0], [-1.0, -1.0]]))


def test_a_list_of_unknown_length_cannot_be_returned():
    def rows(x):
        found = []
        for row in x:
            found.append(row)
        return found

    with pytest.raises(TypeError, match="length of this list is not known"):
        paddle.jit.to_static(rows, [InputSpec([None])], full_graph=True)(paddle.ones([2]))


def test_an_eager_array_is_a_list():
    x, zero = paddle.ones([2, 3]), paddle.zeros([1], "int64")
    array = array_write(x, zero)
    assert array_write(x[:, :1], zero + 1, array) is array
    assert type(array) is list and array_length(array) == 2 and array_read(array, zero) is x
    joined, sizes = tensor_array_to_tensor(array)
    assert (joined.shape, sizes.tolist()) == ([2, 4], [3, 1])
    with pytest.raises(AssertionError, match="past the end"):
        array_write(x, zero + 3, array)
    with pytest.raises(TypeError, match="list of tensors"):
        create_array("float32", [1])


def test_an_array_in_a_program_has_gradients():
    paddle.enable_static()
    try:
        with static.program_guard(static.Program()):
            x, count = static.data("x", [2]), static.data("count", [1], "int64")
            x.stop_gradient = False
            zero = paddle.zeros([1], "int64")

            def turn(i, powers):
                return i + 1, array_write(array_read(powers, i) * x, i + 1, powers)

            first = [zero, array_write(x, zero)]
            _, powers = static.nn.while_loop(lambda i, _: i < count, turn, first)
            stacked, sizes = tensor_array_to_tensor(powers, 0, use_stack=True)
            skipping = array_write(x, count)
            fetches = [stacked, sizes, array_length(powers), static.gradients(stacked, x)]
            fetches += [array_length(skipping), array_read(skipping, count)]
            feed = {"x": np.float32([2, 3]), "count": np.int64([2])}
            results = static.Executor().run(feed=feed, fetch_list=fetches)
    finally:
        paddle.disable_static()
    expected = [[[2, 3], [4, 9], [8, 27]], [2, 2, 2], [3], [17, 34], [3], [2, 3]]
    assert [y.tolist() for y in results] == expected


def test_dicts_go_in_and_out_by_sorted_key(tmp_path):
    def named(given):
        inner = given["a"]
        return collections.OrderedDict(z=given["b"] + 1, m={"y": inner["q"] + 1, "c": inner["p"]})

    spec = {"b": InputSpec([1]), "a": {"q": InputSpec([2]), "p": InputSpec([3])}}
    paddle.jit.save(named, tmp_path / "model", [spec])
    loaded = paddle.jit.load(tmp_path / "model")
    assert [s.name for s in loaded._input_spec()] == ["p", "q", "b"]
    given = {"b": paddle.zeros([1]), "a": {"p": paddle.zeros([3]), "q": paddle.zeros([2])}}
    assert [y.tolist() for y in loaded(given)] == [[0, 0, 0], [1, 1], [1]]
    assert list(paddle.jit.to_static(named, [spec], full_graph=True)(given)) == ["z", "m"]
