"""Random subscripts and broadcasts against NumPy."""

import hypothesis.extra.numpy as arrays
import hypothesis.strategies as st
import numpy as np
import pytest
from hypothesis import given, settings
from table import run

import paddle

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
MODES = ("eager", "jit", "unknown")
BOUNDS = st.none() | st.integers(-6, 6)
SLICES = st.builds(slice, BOUNDS, BOUNDS, st.sampled_from([None, 1, 2, 3, -1, -2]))


def numbered(shape, start=0):
    return np.arange(start, start + np.prod(shape, dtype=int), dtype=float).reshape(shape)


@st.composite
def subscripts(draw):
    """A shape, a subscript for it, and the same as a basic subscript and then an advanced one."""
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    common = draw(arrays.array_shapes(max_dims=2, min_side=0, max_side=3))
    key, basic, advanced, axis, kinds = (
        [],
        [],
        [],
        0,
        ["int", "slice", "new", "index", "mask", "..."],
    )
    while axis < len(shape) and (... in basic or draw(st.integers(0, 9))):
        kind, size = draw(st.sampled_from(kinds)), shape[axis]
        if kind == "mask":
            covered = shape[axis : axis + draw(st.integers(1, 2))]
            item = draw(arrays.arrays(bool, covered, fill=st.nothing()))
            used, kept, common = len(covered), [item], (int(item.sum()),)
            kinds.remove("mask")
        elif kind == "index" and size:
            own = [draw(st.sampled_from([n, n, 1])) for n in common]
            item = draw(arrays.arrays(np.int64, own, elements=st.integers(-size, size - 1)))
            used, kept, kinds = 1, [item], [other for other in kinds if other != "mask"]
        elif kind == "int" and size:
            item, used, kept = draw(st.integers(-size, size - 1)), 1, []
        elif kind == "...":
            item, used = ..., draw(st.integers(0, len(shape) - axis))
            kept = [slice(None)] * used
            kinds.remove("...")
        elif kind == "new":
            item, used, kept = None, 0, [slice(None)]
        else:
            item, used, kept = draw(SLICES), 1, [slice(None)]
        key.append(item)
        basic += [slice(None)] * used if isinstance(item, np.ndarray) else [item]
        advanced += kept
        axis += used
    return shape, tuple(key), (*basic, ...) if ... not in basic else tuple(basic), tuple(advanced)


def with_tensors(key, function):
    """The arrays of `key` become inputs of the function, so that a graph cannot see into them."""
    fed = [item for item in key if isinstance(item, np.ndarray)]

    def call(*inputs):
        given = iter(inputs[len(inputs) - len(fed) :])
        own = tuple(next(given) if isinstance(item, np.ndarray) else item for item in key)
        return function(own, *inputs[: len(inputs) - len(fed)])

    return call, fed


@seeded
@given(subscripts())
def test_reading(case):
    shape, key, basic, advanced = case
    x = numbered(shape)
    want = np.asarray(x[basic][advanced])
    weights = numbered(want.shape, 1)
    slope = np.bincount(want.astype(int).ravel(), weights.ravel(), x.size).reshape(shape)

    def read(key, x, weights):
        return x[key], *paddle.grad(x[key], x, weights)

    call, fed = with_tensors(key, read)
    for mode in MODES:
        got, grad = run(mode, call, [x, weights, *fed], [0])
        np.testing.assert_array_equal(got, want, strict=True)
        np.testing.assert_array_equal(grad, slope)
    for spelled in (key, tuple(k.tolist() if getattr(k, "size", 0) else k for k in key)):
        np.testing.assert_array_equal(paddle.to_tensor(x)[spelled].numpy(), want, strict=True)


@seeded
@given(subscripts(), st.data())
def test_writing(case, data):
    shape, key, basic, advanced = case
    x, weights = numbered(shape), numbered(shape, 1)
    target = np.shape(x[basic][advanced])
    sizes = [data.draw(st.sampled_from([n, n, 1])) for n in target]
    value = numbered(sizes[data.draw(st.integers(0, len(sizes))) :], x.size)
    want = x.copy()
    want[basic][advanced] = value
    # Each element's value says where it came from.
    slopes = np.bincount(want.astype(int).ravel(), weights.ravel(), x.size + value.size)

    def write(key, x, value, weights):
        y = x.clone()
        y[key] = value
        return y, *paddle.grad(y, [x, value], weights)

    call, fed = with_tensors(key, write)
    for mode in MODES:
        got, to_x, to_value = run(mode, call, [x, value, weights, *fed], [0, 1])
        np.testing.assert_array_equal(got, want, strict=True)
        np.testing.assert_array_equal(to_x, slopes[: x.size].reshape(shape))
        np.testing.assert_array_equal(to_value, slopes[x.size :].reshape(value.shape))


@seeded
@given(st.integers(0, 5), SLICES)
def test_slice_bounds_that_only_a_running_graph_knows(size, part):
    bounds = [np.array(b) for b in (part.start, part.stop) if b is not None]

    def cut(x, *given):
        start, stop = (
            b if b is None else given[at] for at, b in [(0, part.start), (-1, part.stop)]
        )
        return x[start : stop : part.step]

    x = numbered([size])
    np.testing.assert_array_equal(run("unknown", cut, [x, *bounds])[0], x[part])


@seeded
@given(arrays.mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=3, max_dims=4))
def test_broadcasting(shapes):
    inputs = [numbered(shape, 1) for shape in shapes.input_shapes]
    a, b, c = np.broadcast_arrays(*inputs)
    assert paddle.broadcast_shapes(*shapes.input_shapes) == list(shapes.result_shape)

    def summed(slope, x):
        origins = np.broadcast_to(x - 1, slope.shape).astype(int)
        return np.bincount(origins.ravel(), slope.ravel(), x.size).reshape(x.shape)

    def compute(x, y, z):
        result = paddle.where(x > y, x * y, z) + paddle.broadcast_tensors([x, y, z])[2]
        return result, *paddle.grad(result, [x, y, z])

    slopes = [(a > b) * b, (a > b) * a, 2.0 - (a > b)]
    want = [np.where(a > b, a * b, c) + c, *map(summed, slopes, inputs)]
    for mode in MODES:
        for got, expected in zip(run(mode, compute, inputs, [0, 1, 2]), want, strict=True):
            np.testing.assert_array_equal(got, expected)


@seeded
@given(*[arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)] * 2)
def test_shapes_that_do_not_broadcast_are_refused(first, second):
    try:
        np.broadcast_shapes(first, second)
    except ValueError:
        for mode in MODES:
            with pytest.raises(ValueError):
                run(mode, paddle.add, [numbered(first), numbered(second)])
    else:
        assert (paddle.ones(first) + paddle.ones(second)).shape == np.broadcast_shapes(
            first, second
        )
