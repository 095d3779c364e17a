"""Random chains of views and writes. NumPy gives the values, and a complex step the gradients."""

import hypothesis.extra.numpy as arrays
import hypothesis.strategies as st
import numpy as np
from hypothesis import given, settings
from table import run

import paddle

# Shrinking a program that is traced for each try takes minutes.
seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=80, phases=["generate"]
)
SHAPE = (2, 3, 2)


def unfolded(x, size):
    shape, stride = (*x.shape[:-1], x.shape[-1] // size, size), x.strides[-1]
    return np.lib.stride_tricks.as_strided(x, shape, (*x.strides[:-1], stride * size, stride))


def diagonal(x, offset):
    view = x.diagonal(offset)
    view.flags.writeable = True
    return view


def assign(x, key, value):
    x[key] = value.copy() if isinstance(value, np.ndarray) else value


# For each step, its text for tensors and for arrays. A step that returns a value adds a variable.
STEPS = {
    "slice": (lambda x, key: x[key], lambda x, key: x[(*key, ...)]),
    "transpose": (paddle.transpose, np.transpose),
    "reshape": (paddle.reshape, np.reshape),
    "diagonal": (paddle.diagonal, diagonal),
    "unfold": (lambda x, size: x.unfold(-1, size, size), unfolded),
    "unbind": (lambda x, at: x.unbind()[at], lambda x, at: x[at, ...]),
    "clone": (paddle.clone, np.ndarray.copy),
    "assign": (assign, assign),
    "fill": (lambda x: (x.fill_(0.5), None)[1], lambda x: x.fill(0.5)),
    "add": (lambda x, y: (x.add_(y), None)[1], lambda x, y: assign(x, ..., x + y)),
    "multiply": (lambda x, y: (x.multiply_(y + 0), None)[1], lambda x, y: assign(x, ..., x * y)),
    "out": (
        lambda x, y: (paddle.subtract(y, x, out=x), None)[1],
        lambda x, y: assign(x, ..., y - x),
    ),
}


class Variable(int):
    def __repr__(self):
        return f"v{int(self)}"


def execute(program, variables, side):
    for name, *args in program:
        result = STEPS[name][side](*[variables[a] if type(a) is Variable else a for a in args])
        variables += [] if result is None else [result]
    return variables


def start(x, y, with_gradient):
    """Two tensors that need gradients, and one that gets them only by being written to."""
    return [x + 0, y + 0, with_gradient(np.ones(SHAPE))]


@st.composite
def programs(draw):
    variables, program = [np.ones(SHAPE) for _ in range(3)], []

    def fitting(shape):
        fits = [at for at, v in enumerate(variables) if v.shape in (shape, shape[1:], ())]
        return Variable(draw(st.sampled_from(fits[::-1]))) if fits else 1.5

    for _ in range(draw(st.integers(2, 10))):
        name = draw(st.sampled_from([*STEPS, "slice", "assign"]))
        at = draw(st.sampled_from(range(len(variables))[::-1]))
        x, args = variables[at], []
        keys = arrays.basic_indices(x.shape, allow_newaxis=True, allow_ellipsis=False)
        key = draw(keys.map(lambda key: key if type(key) is tuple else (key,)))
        if not x.size or x.ndim < {"diagonal": 2, "unfold": 1, "unbind": 1}.get(name, 0):
            continue
        if name == "slice":
            args = [key]
        elif name == "transpose":
            args = [draw(st.permutations(range(x.ndim)))]
        elif name == "reshape":
            rows = draw(st.sampled_from([n for n in range(1, x.size + 1) if x.size % n == 0]))
            args = [[rows, x.size // rows]]
        elif name == "diagonal":
            args = [draw(st.integers(-1, 1))]
        elif name == "unfold":
            args = [draw(st.integers(1, x.shape[-1]))]
        elif name == "unbind":
            args = [draw(st.integers(0, len(x) - 1))]
        elif name == "assign":
            if x.ndim and draw(st.booleans()):
                key = draw(st.lists(st.integers(-len(x), len(x) - 1), min_size=1, max_size=3))
            args = [key, fitting(np.shape(x[key]))]
        elif name in ("add", "multiply", "out"):
            args = [fitting(x.shape)]
        program.append((name, Variable(at), *args))
        execute(program[-1:], variables, 1)
    return program


def loss(variables, convert):
    weights = [np.cos(np.arange(v.size) + at).reshape(v.shape) for at, v in enumerate(variables)]
    return sum((v * convert(w)).sum() for v, w in zip(variables, weights))


INPUTS = list(np.random.default_rng(0).uniform(0.5, 1.5, (2, *SHAPE)))


def oracle(program):
    """Every variable at the end, then the gradients for the two inputs."""

    def variables(x, y):
        return execute(program, start(x, y, lambda a: a.astype(x.dtype)), 1)

    slopes = np.zeros((2, *SHAPE))
    for place in np.ndindex(slopes.shape):
        moved = np.array(INPUTS, complex)
        moved[place] += 1e-30j
        slopes[place] = loss(variables(*moved), np.asarray).imag / 1e-30
    return [*variables(*INPUTS), *slopes]


def with_gradients(variables, x, y):
    grads = paddle.grad(loss(variables, paddle.to_tensor), [x, y], allow_unused=True)
    return [*variables, *[paddle.zeros_like(x) if grad is None else grad for grad in grads]]


def check(got, want):
    for result, expected in zip(got, want, strict=True):
        np.testing.assert_allclose(result, expected, 1e-9, 1e-12, strict=True)


@seeded
@given(programs())
def test_views_and_writes(program):
    def compute(x, y):
        return with_gradients(execute(program, start(x, y, paddle.to_tensor), 0), x, y)

    want = oracle(program)
    for mode in ("eager", "jit", "static"):
        check(run(mode, compute, INPUTS, [0, 1]), want)


@seeded
@given(programs(), st.integers(0, 5), st.booleans())
def test_a_traced_function_writes_through_views_made_outside(program, cut, as_arguments):
    def compute(x, y):
        variables = execute(program[:cut], start(x, y, paddle.to_tensor), 0)

        def rest(*given):
            return execute(program[cut:], list(given or variables), 0)[len(variables) :]

        traced = paddle.jit.to_static(rest, full_graph=True)
        try:
            made = traced(*variables * as_arguments)
        except ValueError as error:
            assert as_arguments and "shares memory" in str(error)
            made = rest()
        return with_gradients([*variables, *made], x, y)

    check(run("eager", compute, INPUTS, [0, 1]), oracle(program))
