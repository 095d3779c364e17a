"""Paddle's op types of mathematics and matrices, called as `_C_ops` and legacy programs do."""

import numpy as np
import scipy.linalg
from scipy import special
from table import Op, Values, always

import paddle
from paddle import _C_ops as C
from paddle.base.layer_helper import LayerHelper

NAN = float("nan")
WIDE, WHOLE = ("float64", "float32"), ("int64", "int32")
MATRIX, SQUARE, CUBE, PAIR = [([3, 4],)], [([3, 3],)], [([2, 3, 4],)], [([2, 3], [2, 3])]
REPEATS = [(Values([3, 1, 3, 3, 2, 1]),)]
GAPS = [(Values([[1, 5, 3, NAN], [4, 7, 0, 2]]),)]


def row(name, call, ref, cases=MATRIX, dtypes=WIDE, order=1, **options):
    return Op(name, call, ref, cases, dtypes, order=order, **options)


def legacy(kind, inputs, results=None, **attrs):
    """An op by its legacy type. `results` has a dtype by slot, if it is not that of the input."""
    helper = LayerHelper(kind)
    results = results or {"Out": next(iter(inputs.values())).dtype}
    outputs = {slot: helper.create_variable_for_type_inference(d) for slot, d in results.items()}
    helper.append_op(type=kind, inputs=inputs, outputs=outputs, attrs=attrs)
    return list(outputs.values())


def to_complex(dtype):
    return "complex128" if dtype == "float64" else "complex64"


def and_positions(dtype):
    return [dtype, "int64"]


def same(name, ref, *options, cases=MATRIX, **facts):
    """A row for an op whose tensors come first."""
    return row(name, lambda *xs: getattr(C, name.split("-")[0])(*xs, *options), ref, cases, **facts)


def from_the_end(scan, nothing):
    """Along axis 1, of the elements after each one."""
    return lambda x: np.pad(
        scan(x[:, :0:-1], 1)[:, ::-1], [(0, 0), (0, 1)], constant_values=nothing
    )


def middles(x):
    order, count = np.argsort(x, 1), (x == x).sum(1, keepdims=True)
    return np.nanmedian(x, 1), np.take_along_axis(order, np.hstack([count - 1, count]) // 2, 1)


def as_they_come(x):
    values = list(dict.fromkeys(x.tolist()))
    return values, [values.index(n) for n in x], [(x == n).sum() for n in values]


def spectrogram(x, window):
    frames = np.stack([x[:, at : at + 4] for at in (0, 2, 4)], -1)
    return np.fft.rfft(frames * window[:, None], axis=1, norm="ortho")


def regular(x):
    return x + 9 * (np.eye(3) if isinstance(x, np.ndarray) else paddle.eye(3, dtype=x.dtype))


POINTWISE = [
    same("rint", np.rint, order=0),
    same("gammaln", special.gammaln, domain=(0.5, 3)),
    same(
        "trunc_divide",
        lambda x, y: np.trunc(x / y),
        cases=[(Values([-7, 7]), Values([2, 2]))],
        dtypes=WIDE + WHOLE,
        order=0,
    ),
    same("div_scale", lambda x: x / 2, 2.0),
    same("div_scale-whole", lambda x: np.trunc(x / 2), 2.0, dtypes=WHOLE, order=0),
    row("imag", lambda x, y: C.imag(paddle.complex(x, y)), lambda x, y: y, PAIR),
    row(
        "nextafter",
        lambda x, y: (C.nextafter(x, y) - x) * 2**23,
        lambda x, y: np.array([1, -0.5]),
        [(Values([1, 1]), Values([2, 0]))],
        ("float32",),
        order=0,
    ),
    same("angle", np.angle, order=0),
    same("heaviside", np.heaviside, cases=[(Values([-1, 0, 2]), [3])], order=0),
    same("lerp", lambda x, y, w: x + w * (y - x), cases=[([3], [3], [3])]),
    same("logit", lambda x: special.logit(x.clip(0.25, 0.75)), 0.25, domain=(0, 1)),
    same("stanh", lambda x: 2 * np.tanh(x / 2), 0.5, 2.0),
    same("square", np.square),
    same("pow", lambda x: x**3, 3.0),
    same("increment", lambda x: x + 2, 2.0, cases=[([1],)], order=0),
    row("add_n", lambda x, y: C.add_n([x, y, x]), lambda x, y: 2 * x + y, PAIR),
    row("minus", lambda x, y: legacy("minus", {"X": x, "Y": y}), np.subtract, PAIR),
    *[
        same(
            name,
            lambda x, y, ref=ref: ref(x, y, 0.5, 0.25),
            0.5,
            0.25,
            False,
            cases=PAIR,
            result=always("bool"),
            order=0,
        )
        for name, ref in (("isclose", np.isclose), ("allclose", np.allclose))
    ],
]

REDUCTIONS = [
    same("mean_all", np.mean),
    same("amax", lambda x: x.max(1, keepdims=True), [1], True),
    same("amin", lambda x: x.min(), [], False),
    same("logsumexp", lambda x: special.logsumexp(x, 1), [1], False, False),
    same("nansum", lambda x: np.nansum(x, 1), [1], None, False, cases=GAPS, order=0),
    same("var", lambda x: x.var(1, ddof=2), [1], False, True, 2.0),
    same("std", lambda x: x.std(keepdims=True), [], True, False, 0.0),
    same("variance", lambda x: x.var(0), [0], False),
    same("renorm", lambda x: x / np.maximum(np.linalg.norm(x, axis=0) / 3, 1), 2.0, 1, 3.0),
    same("reduce_as", lambda x, _: x.sum(0), cases=[([3, 4], [4])]),
    same("median", middles, [1], False, "avg", result=and_positions),
    same(
        "median-min",
        lambda x: (np.sort(x, None)[5], np.argsort(x, None)[5]),
        [0, 1],
        False,
        "min",
        result=and_positions,
    ),
    same("nanmedian", middles, [1], False, "avg", cases=GAPS, result=and_positions, order=0),
    same(
        "kthvalue",
        lambda x: (np.sort(x)[:, 1], np.argsort(x)[:, 1]),
        2,
        1,
        False,
        result=and_positions,
    ),
    same(
        "max_with_index", lambda x: (x.max(0), x.argmax(0)), 0, False, False, result=and_positions
    ),
    same(
        "min_with_index",
        lambda x: ([[x.min()]], [[x.argmin()]]),
        0,
        True,
        True,
        result=and_positions,
    ),
    same("cumsum", from_the_end(np.cumsum, 0), 1, False, True, True, dtypes=WIDE),
    same("cumsum-whole", np.cumsum, 0, True, False, False, dtypes=("int32",), order=0),
    same("cumprod", from_the_end(np.cumprod, 1), 1, True, True),
    row(
        "logcumsumexp",
        lambda x: C.logcumsumexp(x, 1, False, True, True).exp(),
        lambda x: from_the_end(np.cumsum, 0)(np.exp(x)),
    ),
    same(
        "check_numerics",
        lambda x: ([0, 0, 1], [4, -1, 1]),
        "op",
        "x",
        0,
        -1,
        "",
        cases=[(Values([0, 4, -1]),)],
        result=always(["int64", "float32"]),
        order=0,
    ),
    row(
        "unique",
        lambda x: legacy("unique", {"X": x}, {"Out": x.dtype, "Index": "int64"}, dtype=3),
        lambda x: as_they_come(x)[:2],
        REPEATS,
        result=and_positions,
        order=0,
    ),
    row(
        "unique_with_counts",
        lambda x: legacy(
            "unique_with_counts",
            {"X": x},
            {"Out": x.dtype, "Index": "int32", "Count": "int32"},
            dtype=2,
        ),
        as_they_come,
        REPEATS,
        result=lambda dtype: [dtype, "int32", "int32"],
        order=0,
    ),
    same(
        "unique_consecutive",
        lambda x: ([3, 1, 3, 2, 1], [0, 1, 2, 2, 3, 4], [1, 1, 2, 1, 1]),
        True,
        True,
        [],
        paddle.int32,
        cases=REPEATS,
        result=lambda dtype: [dtype, "int32", "int32"],
        order=0,
    ),
]

FOURIER = [
    row(
        "fft_c2c",
        lambda x, y: C.fft_c2c(paddle.complex(x, y), [0], "ortho", True),
        lambda x, y: np.fft.fft(x + 1j * y, axis=0, norm="ortho"),
        PAIR,
        result=to_complex,
    ),
    same(
        "fft_r2c",
        lambda x: np.fft.ifft2(x, norm="forward"),
        [0, 1],
        "forward",
        False,
        False,
        result=to_complex,
    ),
    row(
        "fft_c2r",
        lambda x, y: C.fft_c2r(paddle.complex(x, y), [1, 0], "ortho", False, 3),
        lambda x, y: np.fft.irfftn(x + 1j * y, (3, 3), (1, 0), "ortho"),
        PAIR,
    ),
    same("stft", spectrogram, 4, 2, True, True, cases=[([2, 8], [4])], result=to_complex),
]

PRODUCTS = [
    same("bmm", np.matmul, cases=[([2, 2, 3], [2, 3, 2])]),
    same("dot", np.dot, cases=[([3], [3])]),
    same("mv", np.matmul, cases=[([2, 3], [3])]),
    same("kron", np.kron, cases=PAIR),
    same("cross", np.cross, 1, cases=PAIR),
    same("trace", lambda x: np.trace(x, 1, 1, 2), 1, 1, 2, cases=CUBE),
    same("addmm", lambda b, x, y: 2 * b + x @ y / 2, 2.0, 0.5, cases=[([2, 2], [2, 3], [3, 2])]),
    same("baddbmm", lambda b, x, y: 2 * b + x @ y / 2, 2.0, 0.5, cases=[([2, 2, 2],) * 3]),
    row("einsum", lambda x, y: C.einsum([x, y], "ij,kj->ik")[0], lambda x, y: x @ y.T, PAIR),
    row(
        "multi_dot", lambda x, y: C.multi_dot([x, y, x]), lambda x, y: x @ y @ x, [([2, 3], [3, 2])]
    ),
    same("matrix_power", lambda x: x @ x @ x, 3, cases=SQUARE),
    row(
        "legacy_matmul",
        lambda x, y: legacy("matmul", {"X": x, "Y": y}, transpose_Y=True, alpha=0.5),
        lambda x, y: x @ y.T / 2,
        PAIR,
    ),
    row(
        "matmul_with_flatten",
        lambda x, y: legacy("mul", {"X": x, "Y": y}, y_num_col_dims=2),
        np.tensordot,
        [([2, 3, 2], [3, 2, 4])],
    ),
]

MATRICES = [
    same("l1_norm", lambda x: np.abs(x).sum()),
    same("squared_l2_norm", lambda x: (x * x).sum().reshape(1)),
    same(
        "clip_by_norm",
        lambda x: x / max(np.linalg.norm(x), 1),
        1.0,
        cases=[*MATRIX, (Values([0, 0.5]),)],
        order=0,
    ),
    same(
        "frobenius_norm", lambda x: np.linalg.norm(x, axis=(1, 2)), [1, 2], False, False, cases=CUBE
    ),
    same("p_norm", lambda x: np.linalg.norm(x, 3, 0), 3.0, 0, 1e-12, False, False),
    same("dist", lambda x, y: np.abs(x - y).sum(), 1.0, cases=PAIR),
    row(
        "eigh",
        lambda x: C.eigh(x, "UPLO")[0],
        lambda x: np.linalg.eigvalsh(x, "U"),
        SQUARE,
        order=0,
        tolerance=10,
    ),
    same("slogdet", lambda x: np.stack(np.linalg.slogdet(x)), cases=SQUARE, tolerance=10),
    row(
        "eigvals",
        lambda x: C.eigvals(x).real().sort(),
        lambda x: np.sort(np.linalg.eigvals(x).real),
        SQUARE,
        order=0,
        tolerance=10,
    ),
    row(
        "cholesky_solve",
        lambda b, x: C.cholesky_solve(b, regular(x).tril(), False),
        lambda b, x: scipy.linalg.cho_solve((regular(x), True), b),
        [([3, 2], [3, 3])],
    ),
    row(
        "lu_solve",
        lambda b, x: C.lu_solve(b, *C.lu(x, True)[:2], "T"),
        lambda b, x: np.linalg.solve(x.T, b),
        [([3, 2], [3, 3])],
        order=0,
        tolerance=100,
    ),
    row(
        "lstsq",
        lambda x, y: C.lstsq(x, y, 1e-6, "gelsd"),
        np.linalg.lstsq,
        [([4, 2], [4, 1])],
        result=lambda dtype: [dtype, dtype, "int32", dtype],
        order=0,
        tolerance=10,
        unknown_dims=False,
    ),
    *[
        row(
            name,
            call,
            lambda x: np.linalg.matrix_rank(x, 2.5),
            [(Values(np.diag([1, 2, 5])),)],
            result=always("int64"),
            order=0,
        )
        for name, call in {
            "matrix_rank": lambda x: C.matrix_rank(x, 2.5, False, False),
            "matrix_rank_tol": lambda x: C.matrix_rank_tol(x, x.max() / 2, False, True),
            "matrix_rank_atol_rtol": lambda x: C.matrix_rank_atol_rtol(
                x, x.min(), x.max() / 10, False
            ),
        }.items()
    ],
]

OPS = POINTWISE + REDUCTIONS + FOURIER + PRODUCTS + MATRICES
