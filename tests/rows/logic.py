import numpy as np
from table import ALL, BINARY, FLOATS, INTEGERS, REALS, UNARY, Op, Values, always, to_real

import paddle

BOOL, BITS, ORDERED = always("bool"), (*INTEGERS, "bool"), (*REALS, "bool")
MASK = np.array([True, False, True])
EDGES = [(Values([0.0, np.inf, -np.inf, np.nan]),)]


def test(name, ref, cases=BINARY, dtypes=ALL):
    return Op(name, getattr(paddle, name), ref, cases, dtypes, result=BOOL, order=0)


OPS = [
    test("equal", np.equal),
    test("not_equal", np.not_equal),
    test("less_than", np.less, dtypes=ORDERED),
    test("less_equal", np.less_equal, dtypes=ORDERED),
    test("greater_than", np.greater, dtypes=ORDERED),
    test("greater_equal", np.greater_equal, dtypes=ORDERED),
    test("logical_and", np.logical_and),
    test("logical_or", np.logical_or),
    test("logical_xor", np.logical_xor),
    test("logical_not", np.logical_not, UNARY),
    test("isnan", np.isnan, EDGES, FLOATS),
    test("isinf", np.isinf, EDGES, FLOATS),
    Op("bitwise_and", paddle.bitwise_and, np.bitwise_and, BINARY, BITS, order=0),
    Op("bitwise_or", paddle.bitwise_or, np.bitwise_or, BINARY, BITS, order=0),
    Op("bitwise_xor", paddle.bitwise_xor, np.bitwise_xor, BINARY, BITS, order=0),
    Op("bitwise_not", paddle.bitwise_not, np.invert, UNARY, BITS, order=0),
    Op("where", paddle.where, np.where, [(MASK, [2, 3], [1]), (MASK, [], [0, 1])]),
    Op(
        "cast", lambda x: x.cast("float32"), np.real, UNARY, result=always("float32"), tolerance=100
    ),
    Op("clone", paddle.clone, np.copy, UNARY),
    Op("conj", paddle.conj, np.conj, UNARY),
    Op("real", paddle.real, np.real, UNARY, result=to_real),
    Op("imag", paddle.imag, np.imag, UNARY, result=to_real),
]
