"""One step of each optimizer's op type. A row returns the tensors that the step has changed."""

import functools

import numpy as np
from table import Op, Values

import paddle
from paddle import _C_ops

WIDE = ("float64", "float32")
RATE, B1, B2, EPS = 0.25, 0.75, 0.875, 0.125


def after(results, *changed):
    """Paddle exports an op only if one of its results is used."""
    while isinstance(results, list | tuple):
        results = results[0]
    return [x.astype(results.dtype) + 0 * results.sum() for x in changed]


def step(name, call, ref, count, more=(), **options):
    """`call` gets copies of a parameter, its gradient, `count` states and `more`."""

    def stepped(*inputs):
        copies = [x.clone() for x in inputs]
        return after(call(*copies), copies[0], *copies[2:])

    case = (*[[2, 3]] * (2 + count), *more)
    return Op(name, stepped, ref, [case], WIDE, (0.1, 0.9), order=0, tolerance=4, **options)


def one(like, value=RATE):
    return paddle.full([1], value, like.dtype)


def mean(old, new, keep):
    return keep * old + (1 - keep) * new


def momentum(p, g, v):
    g = g + 0.5 * p
    return p - RATE * (g + B1 * (B1 * v + g)), B1 * v + g


def lars(p, g, v):
    size, length = np.linalg.norm(p), np.linalg.norm(2 * g)
    v = B1 * v + RATE * 0.5 * size / (length + 0.25 * size + EPS) * (2 * g + 0.25 * p)
    return p - v, v


POWERS = Values([B1**2]), Values([B2**2])


def adam(p, g, m, v, first, second, peak=None):
    m, v = mean(m, g, B1), mean(v, g * g, B2)
    used = v if peak is None else np.maximum(peak, v)
    p = p - RATE * m / (1 - first) / (np.sqrt(used / (1 - second)) + EPS)
    return [p, m, v, *[used] * (peak is not None), first * B1, second * B2]


def call_adam(p, g, m, v, first, second, skip=None):
    options = B1, B2, EPS, False, 1000, False, False, False
    return _C_ops.adam_(p, g, one(p), m, v, None, first, second, None, skip, *options)


def call_adamw(p, g, m, v, peak, first, second):
    options = B1, B2, EPS, 1.0, 0.25, True, False, 1000, False, False, True
    return _C_ops.adamw_(p, g, one(p), m, v, peak, first, second, None, None, *options)


def call_merged_adam(p, g, m, v, first, second):
    p, g, rate, m, v, first, second = ([x.clone(), x] for x in (p, g, one(p), m, v, first, second))
    options = B1, B2, EPS, False, False, False
    return _C_ops.merged_adam_(p, g, rate, m, v, None, first, second, None, *options)


def call_merged_momentum(p, g, v):
    lists = [[x.clone(), x] for x in (p, g, v, one(p))]
    return _C_ops.merged_momentum_(*lists, None, B1, True, ["", "l2_decay"], [0.0, 0.5], False, 1.0)


def adamax(p, g, m, norm):
    m, norm = mean(m, g, B1), np.maximum(np.abs(g), B2 * norm + EPS)
    return p - RATE / (1 - 0.5) * m / norm, m, norm


def lamb(p, g, m, v, first, second):
    moved, *state = adam(p, g, m, v, first, second)
    direction = (p - moved) / RATE + 0.5 * p
    return p - RATE * np.linalg.norm(p) / np.linalg.norm(direction) * direction, *state


def nadam(p, g, power, second, product, m, v):
    power, second, m, v = power * 0.96, second * B2, mean(m, g, B1), mean(v, g * g, B2)
    mu, ahead = B1 * (1 - 0.5 * power**0.5), B1 * (1 - 0.5 * (power * 0.96) ** 0.5)
    product = product * mu
    guess = ahead * m / (1 - product * ahead) + (1 - mu) * g / (1 - product)
    return p - RATE * guess / (np.sqrt(v / (1 - second)) + EPS), power, second, product, m, v


def radam_counters(t):
    """After that many steps."""
    return [np.full([2, 3], x) for x in (B1**t, B2**t, t * B2**t / (1 - B2**t))]


def radam(t, p, g, m, v, *counters):
    (first, second, lag), limit = radam_counters(t + 1), 2 / (1 - B2) - 1
    m, v, length = mean(m, g, B1), mean(v, g * g, B2), limit - 2 * lag
    damping = np.sqrt((length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length))
    factor = np.where(length > 5, damping * np.sqrt(1 - second) / (np.sqrt(v) + EPS), 1)
    return p - RATE * m / (1 - first) * factor, m, v, first, second, lag


def adadelta(p, g, grads, steps):
    grads = mean(grads, g * g, B1)
    change = np.sqrt((steps + EPS) / (grads + EPS)) * g
    return p - RATE * change, grads, mean(steps, change**2, B1)


def rmsprop(p, g, square, v, centre):
    square, centre = mean(square, g * g, B1), mean(centre, g, B1)
    v = B2 * v + RATE * g / np.sqrt(square - centre**2 + 1)
    return p - v, square, v, centre


def call_rprop(p, g, rates, last):
    limits, etas = (paddle.concat([one(p, a), one(p, b)]) for a, b in [(0.25, 1), (0.5, 1.5)])
    return _C_ops.rprop_(p, g, last, rates, None, limits, etas, False)


def rprop(p, g, rates, last):
    rates = np.clip(rates * np.select([last > 0, last < 0], [1.5, 0.5], 1), 0.25, 1)
    g = np.where(last < 0, 0, g)
    return p - np.sign(g) * rates, rates, g


def ftrl(p, squares, linear, g):
    total = squares + g * g
    linear = linear + g - (np.sqrt(total) - np.sqrt(squares)) / RATE * p
    shrunk = np.sign(linear) * np.maximum(np.abs(linear) - 0.5, 0)
    return -shrunk / (np.sqrt(total) / RATE + 2 * EPS), total, linear


def unscale(x, y):
    x, y = x.clone(), y.clone()
    results = _C_ops.check_finite_and_unscale_([x, y], one(x, 4))
    return after(results, x, results[1])


def scale_loss(x, found, scale, good, bad):
    x, scale, good, bad = (y.clone() for y in (x, scale, good, bad))
    results = _C_ops.update_loss_scaling_([x], found, scale, good, bad, 3, 2, 2.0, 0.25, False)
    return after(results, x, scale, good, bad)


def scaled_loss(x, found, scale, good, bad):
    if found:
        return 0 * x, np.maximum(scale / 4, 1) if bad == 1 else scale, [0], (bad + 1) % 2
    return x, scale * 2 if good == 2 else scale, (good + 1) % 3, [0]


def average(p, *state):
    state = [x.clone() for x in state]
    return after(_C_ops.average_accumulates_(p, *state, 0.5, 6, 3), *state)


def averaged(p, first, second, third, count, old, steps):
    first, count, steps = first + p, count + 1, steps + 1
    if steps == 16384:
        first, second = 0 * p, first + second
    if count >= max(3, min(6, steps // 2)):
        return 0 * p, 0 * p, first + second, [0], count, steps
    return first, second, third, count, old, steps


def pure(name, call, ref, cases):
    return Op(name, call, ref, cases, WIDE, (0.1, 0.9), order=0, tolerance=4)


OPS = [
    step("sgd_", lambda p, g: _C_ops.sgd_(p, one(p), g, None, False), lambda p, g: p - RATE * g, 0),
    step(
        "momentum_",
        lambda p, g, v: _C_ops.momentum_(
            p, g, v, one(p), None, B1, True, "l2_decay", 0.5, False, 1.0
        ),
        momentum,
        1,
    ),
    step("merged_momentum_", call_merged_momentum, momentum, 1),
    step(
        "lars_momentum_",
        lambda p, g, v: _C_ops.lars_momentum_(
            [p], [g], [v], [one(p)], None, B1, 0.5, [0.25], EPS, False, 2.0
        ),
        lars,
        1,
    ),
    step("adam_", call_adam, adam, 2, POWERS),
    step(
        "skipped_adam_",
        lambda *given: call_adam(*given, paddle.full([1], True, "bool")),
        lambda p, g, *state: [p, *state],
        2,
        POWERS,
    ),
    step("merged_adam_", call_merged_adam, adam, 2, POWERS),
    step(
        "adamw_",
        call_adamw,
        lambda p, g, m, v, peak, *powers: adam(p * (1 - RATE * 0.25), g, m, v, *powers, peak),
        3,
        POWERS,
    ),
    step(
        "adamax_",
        lambda p, g, m, norm: _C_ops.adamax_(
            p, g, one(p), m, norm, one(p, 0.5), None, B1, B2, EPS, False
        ),
        adamax,
        2,
    ),
    step(
        "lamb_",
        lambda p, g, *state: _C_ops.lamb_(
            p, g, one(p), *state, None, None, 0.5, B1, B2, EPS, False, False
        ),
        lamb,
        2,
        POWERS,
    ),
    step(
        "nadam_",
        lambda p, g, *state: _C_ops.nadam_(p, g, one(p), *state, None, B1, B2, EPS, 0.5, False),
        nadam,
        5,
    ),
    *[
        step(
            f"radam_after_{t}",
            lambda p, g, m, v, *counters: _C_ops.radam_(
                p, g, one(p), *counters, m, v, None, B1, B2, EPS, False
            ),
            functools.partial(radam, t),
            2,
            [*map(Values, radam_counters(t))],
        )
        for t in (2, 9)
    ],
    step(
        "adagrad_",
        lambda p, g, total: _C_ops.adagrad_(p, g, total, one(p), None, EPS, False),
        lambda p, g, total: (p - RATE * g / (np.sqrt(total + g * g) + EPS), total + g * g),
        1,
    ),
    step(
        "adadelta_",
        lambda p, g, *state: _C_ops.adadelta_(p, g, *state, one(p), None, B1, EPS, False),
        adadelta,
        2,
    ),
    step(
        "rmsprop_",
        lambda p, g, square, v, centre: _C_ops.rmsprop_(
            p, square, g, v, one(p), centre, None, 1.0, B1, B2, True, False
        ),
        rmsprop,
        3,
    ),
    step(
        "asgd_",
        lambda p, g, d, y: _C_ops.asgd_(p, g, one(p), d, y, one(p, 2), None, False),
        lambda p, g, d, y: (p - RATE / 2 * (d - y + g), d - y + g, g),
        2,
    ),
    step("rprop_", call_rprop, rprop, 1, [Values([[1, -1, 0], [-1, 1, 1]])]),
    pure(
        "decayed_adagrad",
        lambda p, g, v: _C_ops.decayed_adagrad(p, g, v, one(p), B1, EPS),
        lambda p, g, v: (p - RATE * g / (np.sqrt(v := mean(v, g * g, B1)) + EPS), v),
        [([2, 3],) * 3],
    ),
    pure("ftrl", lambda p, *a: _C_ops.ftrl(p, *a, one(p), 0.5, EPS, -0.5), ftrl, [([2, 3],) * 4]),
    pure(
        "check_finite_and_unscale_",
        unscale,
        lambda x, y: (x / 4, [not np.isfinite(y).all()]),
        [([2, 3], [2]), ([2, 3], Values([1, np.inf]))],
    ),
    pure(
        "update_loss_scaling_",
        scale_loss,
        scaled_loss,
        [
            ([2], np.array([found]), Values([3]), np.int32([good]), np.int32([bad]))
            for found, good, bad in [(True, 2, 1), (True, 1, 0), (False, 2, 1), (False, 0, 0)]
        ],
    ),
    pure(
        "average_accumulates_",
        average,
        averaged,
        [
            (*[[2]] * 4, np.array([count]), np.array([7]), np.array([steps]))
            for count, steps in [(1, 1), (3, 7), (3, 16383)]
        ],
    ),
]
