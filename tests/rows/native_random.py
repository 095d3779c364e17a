"""Samplers, by what must hold of every draw. `ops/test_sampling.py` tests their distributions."""

import numpy as np
from table import Op, Values, always

import paddle
from paddle import _C_ops
from paddle.base.layer_helper import LayerHelper

WIDE = ("float64", "float32")
CPU = paddle.CPUPlace()
MANY = [4000]
ZEROS = Values([0, 0])
ONE_HOT = Values([[0, 0, 1], [1, 0, 0]])


def drawn(name, call, want, case=(ZEROS,), **options):
    """A row whose results, which are numbers or truths, do not depend on what was drawn."""

    def numbers(*inputs):
        zero = 0 * inputs[0].sum().astype("float64")  # Paddle exports no model that skips an input
        return [paddle.cast(y, "float64") + zero for y in call(*inputs)]

    options |= {"result": always("float64"), "order": 0}
    return Op(name, numbers, lambda *_: want, [case], WIDE, **options)


def spread(x):
    return [x.min(), x.max()]


def moments(x):
    """Rounded, so chance cannot change them."""
    x = x.astype("float64")
    return [x.mean().round(), ((x - x.mean()) ** 2).mean().sqrt().round()]


def within(x, low, high):
    return [(x.min() >= low) & (x.max() <= high), x.max() - x.min() > (high - low) / 2]


def many(x, value=0):
    return paddle.full(MANY, value, x.dtype)


def differ(draw):
    return [(draw() != draw()).any()]


def sampling_id(x):
    helper = LayerHelper("sampling_id")
    out = helper.create_variable_for_type_inference("int64")
    helper.append_op(type="sampling_id", inputs={"X": x}, outputs={"Out": out})
    return [out]


def batch_like(x):
    y = _C_ops.uniform_random_batch_size_like(x, [3, 1], 0, 1, 0.0, 0.4, 0, 2, 2, 7.0, x.dtype)
    return [y.round()]


def top_p(x):
    limits = paddle.full([2, 1], 0.5, x.dtype)
    return _C_ops.top_p_sampling(x, limits, None, None, -1, 1, "truncated")


def seeded_top_p(x):
    limits, seeds = paddle.ones([2, 1], x.dtype), paddle.full([2, 1], 7, "int64")
    ids = paddle.tensor.top_p_sampling(paddle.full([2, 64], 1 / 64, x.dtype), limits, None, seeds)[
        1
    ]
    return [ids[0] == ids[1]]


OPS = [
    drawn("uniform", lambda x: within(paddle.uniform(MANY, x.dtype, 2, 3), 2, 3), [1, 1]),
    drawn("normal", lambda x: moments(paddle.normal(5.0, 2.0, MANY)), [5, 2]),
    drawn(
        "uniform_inplace",
        lambda x: within(_C_ops.uniform_inplace(many(x), 2.0, 3.0, 0, 0, 0, 1.0), 2, 3),
        [1, 1],
    ),
    drawn("uniform_random_batch_size_like", batch_like, [[[7, 0], [0, 7], [0, 0]]]),
    drawn(
        "gaussian_inplace", lambda x: moments(_C_ops.gaussian_inplace(many(x), 5.0, 2.0, 0)), [5, 2]
    ),
    drawn(
        "truncated_gaussian_random",
        lambda x: within(
            _C_ops.truncated_gaussian_random(MANY, 5.0, 2.0, 0, 1.0, 2.0, x.dtype, CPU), 1, 2
        ),
        [1, 1],
    ),
    drawn("exponential_", lambda x: moments(_C_ops.exponential_(many(x), 0.5)), [2, 2]),
    drawn("standard_gamma", lambda x: moments(paddle.standard_gamma(many(x, 4))), [4, 2]),
    drawn(
        "dirichlet",
        lambda x: [(_C_ops.dirichlet(x) * 4).round()],
        [[1, 3]],
        (Values([1e4, 3e4]),),
    ),
    drawn("poisson", lambda x: moments(paddle.poisson(many(x, 4))), [4, 2]),
    drawn("geometric_", lambda x: moments(many(x).geometric_(0.9)), [1, 0]),
    drawn("bernoulli", lambda x: [paddle.bernoulli(x)], [ONE_HOT.numbers], (ONE_HOT,)),
    drawn("native_bernoulli", lambda x: [_C_ops.bernoulli(x)], [ONE_HOT.numbers], (ONE_HOT,)),
    drawn("binomial", lambda x: moments(paddle.binomial(many(x, 16), many(x, 0.5))), [8, 2]),
    drawn("randint", lambda x: spread(paddle.randint(-2, 3, MANY)), [-2, 2]),
    drawn(
        "wide_randint",
        lambda x: spread(paddle.randint(2**60, 2**60 + 3, MANY) - 2**60),
        [0, 2],
    ),
    drawn(
        "widest_randint",
        lambda x: [
            *spread((y := paddle.randint(-(2**63), 2**63 - 2, MANY)) % 2),
            *spread(y // 2**62),
        ],
        [0, 1, -2, 1],
    ),
    drawn("random", lambda x: spread(_C_ops.random(many(x), 3, 6)), [3, 5]),
    drawn("randperm", lambda x: [paddle.randperm(5).sort()], [np.arange(5)]),
    drawn("randperm_of_a_size", lambda x: [paddle.randperm(paddle.shape(x)[0]).sort()], [[0, 1]]),
    drawn(
        "multinomial", lambda x: [paddle.multinomial(x, 2, True)], [[[2, 2], [0, 0]]], (ONE_HOT,)
    ),
    drawn("sampling_id", sampling_id, [[2, 0]], (ONE_HOT,)),
    drawn("top_p_sampling", top_p, [[[1], [1]], [[2], [0]]] * 2, (ONE_HOT,)),
    drawn("seeded_top_p_sampling", seeded_top_p, [[1]]),
    drawn(
        "equal_calls_are_two_draws",
        lambda x: [
            *differ(lambda: paddle.randint(0, 9, [40])),
            *differ(lambda: paddle.randperm(40)),
            *differ(lambda: paddle.multinomial(many(x, 1), 9)),
            *differ(lambda: paddle.poisson(many(x, 1))),
            *differ(lambda: paddle.standard_gamma(many(x, 1))),
            *differ(lambda: paddle.bernoulli(many(x, 0.5))),
            *differ(lambda: paddle.binomial(many(x, 9), many(x, 0.5))),
        ],
        [1] * 7,
    ),
]
