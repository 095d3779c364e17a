import numpy as np
from scipy import special
from table import (
    ALL,
    BINARY,
    FLOATS,
    INEXACT,
    INTEGERS,
    NUMBERS,
    REALS,
    UNARY,
    Op,
    Values,
    to_float,
    to_real,
)

import paddle

INF, NAN = np.inf, np.nan
EDGES = Values([0.0, -0.0, INF, -INF, NAN, 1.0, -1.0])


def analytic(name, ref, domain=(-3, 3), dtypes=NUMBERS):
    call = getattr(paddle, name)

    def in_floats(x):
        return ref(x if x.dtype.kind == "c" else x.astype(float))

    return [
        Op(name, call, in_floats, UNARY, dtypes, domain, to_float, order=3),
        Op(f"{name}-edges", call, ref, [(EDGES,)], FLOATS, order=0),
    ]


def logaddexp(x, y):
    return np.logaddexp(x.astype(float), y.astype(float))


OPS = [
    Op("add", paddle.add, np.add, BINARY),
    Op(
        "add-alpha", lambda x, y: paddle.add(x, y, alpha=2), lambda x, y: x + 2 * y, BINARY, NUMBERS
    ),
    Op("subtract", paddle.subtract, np.subtract, BINARY, NUMBERS),
    Op("multiply", paddle.multiply, np.multiply, BINARY),
    Op("divide", paddle.divide, np.divide, BINARY, NUMBERS, (1, 4), to_float, order=3),
    Op(
        "numbers", lambda x: 1 + (2 - x) * 3, lambda x: 1 + (2 - x) * 3, UNARY, NUMBERS, tolerance=2
    ),
    Op("floor_divide", lambda x, y: -x // y, lambda x, y: -x // y, BINARY, REALS, (1, 7)),
    Op("remainder", lambda x, y: -x % y, lambda x, y: -x % y, BINARY, REALS, (1, 7)),
    Op(
        "divide-trunc",
        lambda x, y: paddle.divide(-x, y, rounding_mode="trunc"),
        lambda x, y: np.trunc(-x / y),
        BINARY,
        REALS,
        (1, 7),
    ),
    Op("neg", paddle.neg, np.negative, UNARY, NUMBERS),
    Op("abs", paddle.abs, np.abs, UNARY, ALL, result=to_real),
    Op("sign", paddle.sign, np.sign, UNARY, NUMBERS),
    Op("floor", paddle.floor, np.floor, UNARY, REALS),
    Op("ceil", paddle.ceil, np.ceil, UNARY, REALS),
    Op("trunc", paddle.trunc, np.trunc, UNARY, REALS),
    Op("maximum", paddle.maximum, np.maximum, BINARY, (*REALS, "bool")),
    Op("minimum", paddle.minimum, np.minimum, BINARY, (*REALS, "bool")),
    Op("maximum-edges", paddle.maximum, np.maximum, [(EDGES, Values([[0.5], [NAN]]))], FLOATS),
    Op(
        "lerp",
        paddle.lerp,
        lambda x, y, w: (1 - w) * x + w * y,
        [([2, 3], [3], []), ([2, 1, 2], [3, 1], [2]), ([], [], []), ([0, 3], [1], [3])],
        INEXACT,
        (-1, 2),
    ),
    Op("lerp-number", lambda x, y: x.lerp(y, 0.3), lambda x, y: 0.7 * x + 0.3 * y, BINARY, INEXACT),
    Op("logaddexp", paddle.logaddexp, logaddexp, BINARY, REALS, result=to_float, order=3),
    Op(
        "logaddexp-edges",
        paddle.logaddexp,
        np.logaddexp,
        [(EDGES, Values([[INF], [-INF], [1e4], [-1e4]]))],
        FLOATS,
    ),
    Op("pow", paddle.pow, np.power, BINARY, INEXACT + INTEGERS[:2], (1, 3), order=3),
    *(
        Op(f"pow-{p}", lambda x, p=p: x**p, lambda x, p=p: x**p, UNARY, INEXACT, (0.5, 3))
        for p in (0, 1, 2, 3, 0.5, -0.5, -1, 2.5)
    ),
    *analytic("exp", np.exp),
    *analytic("expm1", np.expm1),
    *analytic("log", np.log, (0.5, 4)),
    *analytic("log1p", np.log1p, (0.1, 4)),
    *analytic("sqrt", np.sqrt, (0.5, 4)),
    *analytic("rsqrt", lambda x: 1 / np.sqrt(x), (0.5, 4)),
    *analytic("reciprocal", lambda x: 1 / x, (0.5, 4)),
    *analytic("tanh", np.tanh, (-1, 1)),
    *analytic("sigmoid", lambda x: 1 / (1 + np.exp(-x)), (-2, 2)),
    *analytic("erf", special.erf, dtypes=REALS),
]
