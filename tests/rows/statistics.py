import numpy as np
from scipy import special, stats
from table import (
    ALL,
    FLOATS,
    INEXACT,
    INTEGERS,
    NUMBERS,
    REALS,
    Op,
    Values,
    always,
    to_float,
    to_real,
)

import paddle

INF, NAN = np.inf, np.nan
CUBE, EMPTY = [([2, 3, 4],)], [([2, 0, 3],)]
TIES = [(Values([[[2, 0, 2, 1], [1, 1, 3, 3]]]),)]
GAPS = [(Values([[1, NAN, 3, 2], [NAN] * 4, [4, 0, 1, 2]]),)]
WIDE = ("float64", "float32")
INT64 = {"result": always("int64"), "order": 0}


def summed(dtype):
    return dtype if dtype in INEXACT else "int64"


def with_positions(dtype):
    return [dtype, "int64"]


def reductions(name, ref, cases=CUBE, axes=(None, 1, (0, -1)), **options):
    call = getattr(paddle, name)
    return [
        Op(
            f"{name}-{axis}",
            lambda x, axis=axis: call(x, axis, keepdim=axis == 1),
            lambda x, axis=axis: ref(x, axis, keepdims=axis == 1),
            cases,
            **options,
        )
        for axis in axes
    ]


def scans(name, ref, cases=CUBE + EMPTY, **options):
    call = getattr(paddle, name)
    return [
        Op(name, lambda x: call(x, 1), lambda x: ref(x, 1), cases, **options),
        Op(f"{name}-flat", call, lambda x: ref(x.ravel(), 0), [([],), ([7],)], **options),
    ]


def running(function):
    def ref(x, axis):
        best = function.accumulate(x, axis)
        where = np.zeros(x.shape, int)
        for at in np.ndindex(x.shape):
            before = x[(*at[:axis], slice(at[axis] + 1), *at[axis + 1 :])]
            where[at] = np.flatnonzero(before == best[at])[-1]
        return best, where

    return ref


def order(x, axis, descending):
    return np.argsort(-x.astype(float) if descending else x, axis, kind="stable")


def ranked(x, ranks, axis, descending=False):
    where = order(x, axis, descending).take(ranks, axis)
    return np.take_along_axis(x, where, axis), where


def mode(x):
    value = stats.mode(x.astype(float), -1, keepdims=True).mode
    where = x.shape[-1] - 1 - (x == value)[..., ::-1].argmax(-1)
    return value[..., 0], where


def lower_median(x):
    value = np.sort(x, -1)[..., (x.shape[-1] - 1) // 2]
    return value, (x == value[..., None]).argmax(-1)


def renorm(x):
    norms = (np.abs(x) ** 3).sum((0, 2), keepdims=True) ** (1 / 3)
    return x * np.minimum(1, 3.7 / norms)


def unique(x, axis):
    values, first, inverse, counts = np.unique(x, True, True, True, axis)
    return values, first, inverse.ravel(), counts


def histogramdd(x, weights):
    counts, edges = np.histogramdd(x, (2, 3), [(-3, 3), (0, 3)], True, weights)
    return [counts, *edges]


def flat_histogramdd(x, weights):
    counts, edges = paddle.histogramdd(x, [2, 3], [-3, 3, 0, 3], True, weights)
    return [counts, *edges]


OPS = [
    *reductions("all", np.all, CUBE + EMPTY + TIES, result=always("bool"), order=0),
    *reductions("any", np.any, CUBE + EMPTY + TIES, result=always("bool"), order=0),
    *reductions("count_nonzero", np.count_nonzero, CUBE + EMPTY, **INT64),
    *reductions("argmax", np.argmax, CUBE + TIES, (None, 1, -1), dtypes=(*REALS, "bool"), **INT64),
    *reductions("argmin", np.argmin, CUBE + TIES, (None, 1, -1), dtypes=(*REALS, "bool"), **INT64),
    *reductions(
        "logsumexp",
        lambda x, axis, **keep: np.log(np.exp(x).sum(axis, **keep)),
        CUBE + EMPTY,
        dtypes=FLOATS,
    ),
    Op(
        "logsumexp-far",
        lambda x: x.logsumexp(1),
        lambda x: special.logsumexp(x, 1),
        [(Values([[1e4, 1e4], [-INF, -INF], [INF, 1], [NAN, 1]]),)],
        WIDE,
        order=0,
    ),
    *reductions("nansum", np.nansum, CUBE + GAPS, dtypes=FLOATS),
    *reductions("nanmean", np.nanmean, CUBE, dtypes=NUMBERS, result=to_float),
    *reductions(
        "var",
        lambda *a, **k: np.var(*a, **k, ddof=1),
        dtypes=NUMBERS,
        result=lambda dtype: to_real(to_float(dtype)),
    ),
    *reductions("std", lambda *a, **k: np.std(*a, **k, ddof=1), dtypes=REALS, result=to_float),
    Op("var-biased", lambda x: x.var(1, False), lambda x: x.var(1), CUBE, FLOATS),
    *reductions("median", np.median, CUBE + GAPS, (None, 1), dtypes=WIDE),
    Op(
        "median-min",
        lambda x: x.median(dim=-1),
        lower_median,
        CUBE + TIES,
        REALS,
        result=with_positions,
    ),
    *reductions("nanmedian", np.nanmedian, dtypes=FLOATS),
    Op(
        "skipping-nan",
        lambda x: [x.nanmedian(0), x.nanmean(0), x.nanquantile(0.3, 0)],
        lambda x: [np.nanmedian(x, 0), np.nanmean(x, 0), np.nanquantile(x, 0.3, 0)],
        GAPS,
        FLOATS,
        order=0,
    ),
    *(
        Op(
            f"quantile-{how}",
            lambda x, how=how: x.quantile([0, 0.3, 1], [0, -1], True, how),
            lambda x, how=how: np.quantile(x, [0, 0.3, 1], (0, -1), keepdims=True, method=how),
            CUBE + GAPS,
            FLOATS,
        )
        for how in ("linear", "lower", "higher", "nearest", "midpoint")
    ),
    Op("renorm", lambda x: x.renorm(3, 1, 3.7), renorm, CUBE, INEXACT),
    Op(
        "reduce_as",
        paddle.reduce_as,
        lambda x, _: x.sum((0, 2))[:, None],
        [([2, 3, 4], np.ones([3, 1]))],
        result=summed,
    ),
    *scans("cumsum", np.cumsum, result=summed),
    *scans("cumprod", np.cumprod, dtypes=NUMBERS, domain=(-1.5, 1.5), order=3),
    Op(
        "cumprod-zeros",
        lambda x, m: (x * m).cumprod(0),
        lambda x, m: (x * m).cumprod(0),
        [([5], Values([1, 0, 2, 0, 1]))],
        INEXACT,
    ),
    *scans("logcumsumexp", np.logaddexp.accumulate, dtypes=FLOATS),
    *scans("cummax", running(np.maximum), CUBE + EMPTY + TIES, dtypes=REALS, result=with_positions),
    *scans("cummin", running(np.minimum), CUBE + EMPTY + TIES, dtypes=REALS, result=with_positions),
    Op("diff", lambda x: x.diff(2, 1), lambda x: np.diff(x, 2, 1), CUBE + EMPTY + TIES),
    Op(
        "diff-ends",
        lambda x, y: x.diff(prepend=y, append=y),
        lambda x, y: np.diff(x, prepend=y, append=y),
        [([2, 3], [2, 1])],
        FLOATS,
    ),
    Op(
        "trapezoid",
        lambda y, x: y.trapezoid(x, axis=0),
        lambda y, x: np.trapezoid(y, x, axis=0),
        [([3, 2], [3]), ([3, 2], [3, 2])],
        FLOATS,
    ),
    Op(
        "cumulative_trapezoid",
        lambda y: y.cumulative_trapezoid(dx=3.0),
        lambda y: (1.5 * (y[..., 1:] + y[..., :-1])).cumsum(-1),
        CUBE,
        FLOATS,
    ),
    Op("sort", lambda x: x.sort(1), lambda x: np.sort(x, 1), CUBE + EMPTY, (*REALS, "bool")),
    Op(
        "sort-descending",
        lambda x: x.sort(descending=True),
        lambda x: np.sort(x)[..., ::-1],
        CUBE + GAPS,
        FLOATS,
    ),
    Op(
        "argsort",
        lambda x: x.argsort(-1, True),
        lambda x: order(x, -1, True),
        CUBE + EMPTY + TIES,
        REALS,
        **INT64,
    ),
    Op(
        "topk",
        lambda x: x.topk(2, 1),
        lambda x: ranked(x, [0, 1], 1, True),
        CUBE + TIES,
        REALS,
        result=with_positions,
    ),
    Op(
        "kthvalue",
        lambda x: x.kthvalue(2, 1, True),
        lambda x: ranked(x, [1], 1),
        CUBE + TIES,
        REALS,
        result=with_positions,
    ),
    Op("mode", paddle.mode, mode, CUBE + TIES, REALS, result=with_positions),
    Op("nonzero", paddle.nonzero, np.argwhere, CUBE + EMPTY + TIES, **INT64),
    Op("where-positions", paddle.where, np.nonzero, TIES, **INT64),
    Op(
        "masked_select",
        paddle.masked_select,
        lambda x, m: x[:, m].ravel(),
        [([2, 3], np.array([True, False, True])), ([2, 1], np.array([False]))],
    ),
    Op(
        "searchsorted",
        lambda x, v: paddle.searchsorted(x.sort(), v, right=True),
        lambda x, v: (x[..., None, :] <= v[..., None]).sum(-1),
        [([5], [2, 3]), ([2, 5], [2, 3]), ([0], [2])],
        REALS,
        **INT64,
    ),
    Op(
        "bucketize",
        lambda x, e: x.bucketize(e, True),
        lambda x, e: (e < x[..., None]).sum(-1),
        [([2, 3], Values([0, 1, 2]))],
        REALS,
        result=always("int32"),
        order=0,
    ),
    Op(
        "isin",
        paddle.isin,
        np.isin,
        [([2, 3], [4]), ([3], [0])],
        INTEGERS,
        result=always("bool"),
        order=0,
    ),
    Op("unique", paddle.unique, np.unique, CUBE + EMPTY + TIES, order=0),
    *(
        Op(
            f"unique-{axis}",
            lambda x, axis=axis: x.unique(True, True, True, axis),
            lambda x, axis=axis: unique(x, axis),
            [(Values([[1, 0, 1, 1], [2, 3, 2, 0]]),)],
            ALL,
            result=lambda dtype: [dtype, *["int64"] * 3],
            order=0,
        )
        for axis in (None, 1)
    ),
    Op(
        "unique_consecutive",
        lambda x: x.unique_consecutive(True, True),
        lambda x: [x[[0, 2, 3]], [0, 0, 1, 2], [2, 1, 1]],
        [(Values([2, 2, 0, 2]),)],
        result=lambda dtype: [dtype, "int64", "int64"],
        order=0,
    ),
    Op(
        "histogram",
        lambda x: x.histogram(4),
        lambda x: np.histogram(x, 4)[0],
        CUBE + EMPTY,
        REALS,
        **INT64,
    ),
    Op(
        "histogram-density",
        lambda x, w: x.histogram(2, 1, 2, w, True),
        lambda x, w: np.histogram(x, 2, (1, 2), True, w)[0],
        [([20], [20])],
        FLOATS,
        (0.5, 3),
        always("float32"),
        order=0,
    ),
    Op(
        "histogram_bin_edges",
        lambda x: x.histogram_bin_edges(3),
        lambda x: np.histogram_bin_edges(x, 3),
        CUBE,
        REALS,
        result=always("float32"),
        order=0,
    ),
    Op(
        "histogramdd",
        flat_histogramdd,
        histogramdd,
        [([20, 2], [20])],
        WIDE,
        (0.1, 3),
        order=0,
        unknown_dims=False,
    ),
    Op(
        "bincount",
        lambda x: x.bincount(minlength=2),
        lambda x: np.bincount(x, minlength=2),
        [([9],), ([0],)],
        INTEGERS,
        (0, 5),
        **INT64,
    ),
    Op(
        "bincount-weights",
        paddle.bincount,
        np.bincount,
        [(np.array([3, 0, 3]), [3])],
        FLOATS,
        order=0,
    ),
]
