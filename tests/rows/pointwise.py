import numpy as np
from scipy import special
from table import (
    BINARY,
    COMPLEXES,
    FLOATS,
    INEXACT,
    INTEGERS,
    NUMBERS,
    REALS,
    UNARY,
    Op,
    Values,
    always,
    to_float,
    to_real,
)

import paddle

INF, NAN = np.inf, np.nan
EDGES = Values([0.0, -0.0, INF, -INF, NAN, 1.0, -1.0, 2.5])
WIDE = ("float64", "float32")
SIGNED = INTEGERS[:-1]


def floats(ref):
    return lambda *xs: ref(*[x if x.dtype.kind == "c" else x.astype(float) for x in xs])


def smooth(name, ref, domain=(-3, 3), dtypes=NUMBERS, cases=UNARY, args=(), **options):
    def call(*xs):
        return getattr(paddle, name)(*xs, *args)

    label = "-".join(map(str, (name, *args)))
    return Op(label, call, floats(ref), cases, dtypes, domain, to_float, **options)


def predicate(name, ref):
    return [
        Op(name, getattr(paddle, name), floats(ref), UNARY, REALS, result=always("bool"), order=0),
        Op(
            f"{name}-edges",
            getattr(paddle, name),
            ref,
            [(EDGES,)],
            FLOATS,
            result=always("bool"),
            order=0,
        ),
    ]


def to_complex(dtype):
    return "complex128" if dtype == "float64" else "complex64"


def zero_filled_shift(x, y):
    return (x.astype(f"u{x.itemsize}").astype(object) // 2 ** y.astype(object)).astype(
        f"u{x.itemsize}"
    )


OPS = [
    smooth("sin", np.sin, order=3),
    smooth("cos", np.cos, order=3),
    smooth("tan", np.tan, (-1.2, 1.2)),
    smooth("asin", np.arcsin, (-0.9, 0.9)),
    smooth("acos", np.arccos, (-0.9, 0.9)),
    smooth("atan", np.arctan),
    smooth("sinh", np.sinh),
    smooth("cosh", np.cosh),
    smooth("asinh", np.arcsinh),
    smooth("acosh", np.arccosh, (1.2, 4)),
    smooth("atanh", np.arctanh, (-0.9, 0.9)),
    smooth("sinc", np.sinc, dtypes=REALS),
    Op("sinc-small", paddle.sinc, np.sinc, UNARY, WIDE, (-0.1, 0.1)),
    smooth("stanh", lambda x: 3 * np.tanh(0.5 * x), dtypes=REALS, args=(0.5, 3.0)),
    smooth("rad2deg", np.rad2deg, dtypes=REALS),
    smooth("deg2rad", np.deg2rad, dtypes=REALS),
    smooth("hypot", np.hypot, dtypes=REALS, cases=BINARY),
    Op(
        "atan2",
        paddle.atan2,
        floats(np.arctan2),
        BINARY,
        REALS,
        result=lambda dtype: dtype if dtype in FLOATS else "float64",
    ),
    smooth("log2", np.log2, (0.5, 4)),
    smooth("log10", np.log10, (0.5, 4)),
    smooth("ldexp", lambda x, y: x * 2**y, dtypes=REALS, cases=BINARY),
    Op(
        "ldexp-far",
        paddle.ldexp,
        lambda x, y: x * 2**y,
        [(Values([2.0**-100, 0]), Values([200, 200]))],
        WIDE,
        order=0,
    ),
    smooth("erfinv", special.erfinv, (-0.9, 0.9), REALS),
    smooth("logit", special.logit, (0.1, 0.9), FLOATS),
    smooth("logit", lambda x: special.logit(x.clip(0.25, 0.75)), (0, 1), FLOATS, args=(0.25,)),
    smooth("lgamma", special.gammaln, (0.5, 4), REALS, order=3),
    smooth("digamma", special.digamma, (0.5, 4), REALS),
    smooth("polygamma", lambda x: special.polygamma(2, x), (0.5, 4), REALS, args=(2,)),
    smooth(
        "multigammaln",
        np.vectorize(lambda x: special.multigammaln(x, 3), "d"),
        (1.5, 4),
        REALS,
        args=(3,),
    ),
    smooth("gammainc", special.gammainc, (0.5, 4), REALS, BINARY),
    smooth("gammaincc", special.gammaincc, (0.5, 4), REALS, BINARY),
    *(smooth(name, getattr(special, name), dtypes=REALS) for name in ("i0", "i0e", "i1", "i1e")),
    Op("square", paddle.square, np.square, UNARY, NUMBERS),
    Op("scale", lambda x: x.scale(2.0, 1.0), lambda x: x * 2 + 1, UNARY, NUMBERS),
    Op(
        "scale-by-tensor",
        lambda x, s: x.scale(s, 1.0, False, "tanh"),
        lambda x, s: np.tanh((x + 1) * s),
        [([3], [])],
        FLOATS,
        tolerance=2,
    ),
    Op("clip", lambda x: x.clip(1, 2), lambda x: x.clip(1, 2), UNARY, REALS),
    Op("clip-min", lambda x: x.clip(1), lambda x: np.maximum(x, 1), UNARY, REALS),
    Op("clip-max", lambda x: x.clip(max=300), lambda x: x, UNARY, REALS),
    Op("clip-tensors", paddle.clip, np.clip, [([4, 3], [3], [4, 1])], REALS),
    Op("round", paddle.round, np.round, [*UNARY, (Values([0.5, 1.5, 2.5]),)], NUMBERS),
    Op("round-decimals", lambda x: x.round(1), lambda x: x.round(1), UNARY, NUMBERS),
    Op("round-tens", lambda x: x.round(-1), lambda x: x.round(-1), UNARY, REALS, (0, 100)),
    Op("frac", paddle.frac, lambda x: np.fmod(x, 1), UNARY, REALS),
    Op(
        "nan_to_num",
        lambda x: x.nan_to_num(1, 2, -3),
        lambda x: np.nan_to_num(x, nan=1, posinf=2, neginf=-3),
        [*UNARY, (EDGES,)],
        INEXACT,
    ),
    Op("fmax", paddle.fmax, np.fmax, [*BINARY, (EDGES, Values([NAN]))], FLOATS),
    Op("fmin", paddle.fmin, np.fmin, [*BINARY, (EDGES, Values([NAN]))], FLOATS),
    Op(
        "heaviside", paddle.heaviside, floats(np.heaviside), [*BINARY, (Values([0, 1]), [2])], REALS
    ),
    Op("copysign", paddle.copysign, floats(np.copysign), BINARY, REALS),
    Op("frexp", paddle.frexp, np.frexp, UNARY, FLOATS),
    Op("gcd", paddle.gcd, np.gcd, BINARY, INTEGERS, (-30, 30), order=0),
    Op("lcm", paddle.lcm, np.lcm, BINARY, INTEGERS, (-9, 9), order=0),
    Op("left_shift", lambda x, y: x << y, lambda x, y: x * 2**y, BINARY, INTEGERS, (0, 4), order=0),
    Op(
        "right_shift",
        lambda x, y: -x >> y,
        lambda x, y: -x // 2**y,
        BINARY,
        SIGNED,
        (0, 4),
        order=0,
    ),
    Op(
        "right_shift-logical",
        lambda x, y: (-x).bitwise_right_shift(y, False),
        lambda x, y: zero_filled_shift(-x, y),
        BINARY[:2],
        INTEGERS,
        (0, 4),
        order=0,
    ),
    Op(
        "add_n",
        lambda *xs: paddle.add_n(xs),
        lambda *xs: sum(xs),
        [([2, 3],) * 3, ([],), ([], [1], [])],
        NUMBERS,
    ),
    Op("complex", paddle.complex, lambda x, y: x + 1j * y, BINARY, WIDE, result=to_complex),
    Op("polar", paddle.polar, lambda x, y: x * np.exp(1j * y), BINARY, WIDE, result=to_complex),
    Op("angle", paddle.angle, np.angle, UNARY, INEXACT, result=to_real),
    Op(
        "as_complex",
        paddle.as_complex,
        lambda x: x @ [1, 1j],
        [([3, 2],), ([2],), ([0, 2],)],
        WIDE,
        result=to_complex,
    ),
    Op(
        "as_real",
        paddle.as_real,
        lambda x: np.stack([x.real, x.imag], -1),
        UNARY,
        COMPLEXES,
        result=to_real,
    ),
    *predicate("isfinite", np.isfinite),
    *predicate("isposinf", np.isposinf),
    *predicate("isneginf", np.isneginf),
    *predicate("isreal", np.isreal),
    *predicate("signbit", np.signbit),
    Op(
        "isclose",
        lambda x, y: x.isclose(y, 0.3, 0.55),
        lambda x, y: np.isclose(x, y, 0.3, 0.55),
        BINARY,
        NUMBERS,
        result=always("bool"),
        order=0,
    ),
    Op(
        "allclose",
        lambda x, y: [x.allclose(y), x.allclose(y, equal_nan=True)],
        lambda x, y: [np.allclose(x, y), np.allclose(x, y, equal_nan=True)],
        [(EDGES, EDGES), (Values([1, INF]), Values([INF, INF]))],
        FLOATS,
        result=always("bool"),
        order=0,
    ),
    Op(
        "equal_all",
        paddle.equal_all,
        np.array_equal,
        [*BINARY, (Values([1, 0]),) * 2],
        result=always("bool"),
        order=0,
    ),
]
