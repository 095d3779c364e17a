"""Random programs give the same values and gradients in every mode, and NumPy's values."""

import random

import numpy as np
import pytest

import paddle
from oarlock.compiler.control import cond
from paddle import static

F = paddle.nn.functional


def softmax(x):
    return (grown := np.exp(x - x.max(-1, keepdims=True))) / grown.sum(-1, keepdims=True)


def assign(target, value):
    target[...] = value
    return target


def add_to(target, value):
    target += value
    return target


def choose(a, b):
    return cond(a.sum() > 0.123, lambda: a * 2 + b, lambda: a - b * b)


# Each step takes two [n, 4, 4] values and gives one: for Paddle, and for NumPy.
STEPS = {
    "add": (lambda a, b: a + b,) * 2,
    "multiply": (lambda a, b: a * b * 0.5,) * 2,
    "affine": (lambda a, b: 0.25 - a * 0.75,) * 2,
    "tanh": (lambda a, b: paddle.tanh(a), lambda a, b: np.tanh(a)),
    "sigmoid": (lambda a, b: F.sigmoid(a) * b, lambda a, b: b / (1 + np.exp(-a))),
    "where": (
        lambda a, b: paddle.where(a > b + 0.0123, a, b * 0.5),
        lambda a, b: np.where(a > b + 0.0123, a, b * 0.5),
    ),
    "row": (lambda a, b: a + b[:, 1:2],) * 2,
    "corner": (lambda a, b: a * b[0, 2, 3],) * 2,
    "centre": (
        lambda a, b: a - (a * b).mean(1, keepdim=True),
        lambda a, b: a - (a * b).mean(1, keepdims=True),
    ),
    "batch sum": (lambda a, b: a + (b * b).sum(0) * 0.125,) * 2,
    "softmax": (lambda a, b: F.softmax(a, -1), lambda a, b: softmax(a)),
    "matmul": (lambda a, b: a @ b * 0.25,) * 2,
    "linear": (
        lambda a, b: F.linear(a, b[0], b[0, 1]) * 0.25,
        lambda a, b: (a @ b[0] + b[0, 1]) / 4,
    ),
    "join": (
        lambda a, b: paddle.concat([a[:, :1], b[:, 1:]], 1),
        lambda a, b: np.concatenate([a[:, :1], b[:, 1:]], 1),
    ),
    "unbind": (
        lambda a, b: paddle.stack(a.unbind(2)[::-1], 1),
        lambda a, b: np.stack(list(np.moveaxis(a, 2, 0))[::-1], 1),
    ),
    "gather": (lambda a, b: a[:, [3, 0, 0, 2]], lambda a, b: a[:, [3, 0, 0, 2]].copy()),
    "clone": (lambda a, b: a.clone(), lambda a, b: a.copy()),
    "transpose": (lambda a, b: a.transpose([0, 2, 1]),) * 2,
    "slice": (lambda a, b: a[:, 0:4],) * 2,
    "reshape": (lambda a, b: (a + 0).reshape([-1, 16]).reshape([-1, 4, 4]),) * 2,
    "branch": (choose, lambda a, b: a * 2 + b if a.sum() > 0.123 else a - b * b),
    "write": (lambda a, b: (assign(a[:, 2], b[:, 0] * 0.5), a)[1],) * 2,
    "add in place": (lambda a, b: a.add_(b * 0.5), lambda a, b: add_to(a, b * 0.5)),
}
WRITES = ("write", "add in place")


def random_program(rng):
    steps, writable = [], [False, False]
    for _ in range(rng.randint(2, 14)):
        name, a, b = rng.choice(list(STEPS)), *rng.choices(range(len(writable)), k=2)
        if name in WRITES:  # to a new value and a view of it, which backward has not yet saved
            view = rng.choice(["transpose", "slice"])
            steps += [("affine", a, a), (view, len(writable), 0)]
            a = len(writable) + rng.randint(0, 1)
            writable += [True, True]
        steps.append((name, a, b))
        writable.append(True)
    return steps, rng.sample(range(2, len(writable)), min(3, len(writable) - 2))


def execute(program, side, *inputs):
    steps, outputs = program
    values = list(inputs)
    for name, a, b in steps:
        values.append(STEPS[name][side](values[a], values[b]))
    return [values[at] for at in outputs]


def loss_of(results):
    return sum((y * y).sum() * weight for y, weight in zip(results, (0.5, -1.0, 0.25)))


def with_gradients(function, arrays):
    inputs = [paddle.to_tensor(array, stop_gradient=False) for array in arrays]
    results = function(*inputs)
    grads = paddle.grad(loss_of(results), inputs, allow_unused=True)
    return [None if x is None else x.numpy() for x in (*results, *grads)]


def in_program(program, arrays):
    paddle.enable_static()
    try:
        with static.program_guard(static.Program()):
            inputs = [static.data(name, [None, 4, 4], arrays[0].dtype) for name in "xy"]
            for x in inputs:
                x.stop_gradient = False
            results = execute(program, 0, *inputs)
            wanted = [*results, *static.gradients(loss_of(results), inputs)]
            fetches = [x for x in wanted if x is not None]
            found = iter(static.Executor().run(None, dict(zip("xy", arrays)), fetches))
            return [None if x is None else next(found) for x in wanted]
    finally:
        paddle.disable_static()


def check(seed):
    rng = random.Random(seed)
    program, dtype = random_program(rng), rng.choice(["float32", "float64", "float64"])
    tolerance = 2e-3 if dtype == "float32" else 1e-9

    def function(x, y):
        return execute(program, 0, x, y)

    lazy = paddle.jit.to_static(function)
    specs = [static.InputSpec([None, 4, 4], dtype)] * 2
    whole = paddle.jit.to_static(function, specs, full_graph=True)
    for size in (3, 1, 3):
        shape = (2, size, 4, 4)
        arrays = np.random.default_rng([seed, size]).uniform(-1, 1, shape).astype(dtype)
        want = with_gradients(function, arrays)
        modes = {
            "numpy": execute(program, 1, *arrays.copy()),
            "lazy": with_gradients(lazy, arrays),
            "whole": with_gradients(whole, arrays),
            "program": in_program(program, arrays) if size == 1 else [],
        }
        for mode, found in modes.items():
            for got, expected in zip(found, want):
                if expected is None or got is None:  # a branch not taken gives zeros in a graph
                    assert got is None or (mode != "lazy" and not got.any()), (mode, program)
                    assert expected is None, (mode, program)
                    continue
                scale = tolerance * max(1, np.abs(expected).max())
                np.testing.assert_allclose(got, expected, 0, scale, err_msg=f"{mode} {program}")


@pytest.mark.parametrize("part", range(2))
def test_random_programs_agree_in_every_mode(part, request):
    for seed in range(part, request.config.getoption("--programs"), 2):
        try:
            check(seed)
        except Exception as error:
            error.add_note(f"with the seed {seed}")
            raise
