import numpy as np
import scipy.linalg
from scipy.spatial import distance
from table import COMPLEXES, FLOATS, INEXACT, Op, to_real

import paddle
from paddle import linalg

WIDE = ("float64", "float32", *COMPLEXES)
REAL = ("float64", "float32")
SQUARES = [([3, 3],), ([2, 2, 2],), ([0, 2, 2],), ([0, 0],)]
MATRICES = [([3, 2],), ([2, 3],), ([2, 2, 2],), ([0, 3, 2],)]
SYSTEMS = [([3, 3], [2, 3, 2]), ([2, 1, 2, 2], [2, 2, 1]), ([2, 2], [2, 0])]
INF = float("inf")


def row(name, call, ref, cases, dtypes=WIDE, tolerance=10, **options):
    return Op(name, call, ref, cases, dtypes, domain=(-1, 1), tolerance=tolerance, **options)


def H(x):
    return x.conj().mT


def regular(x):
    """Far from singular, for arrays and tensors alike."""
    module = np if isinstance(x, np.ndarray) else paddle
    return x + 4 * module.tril(module.triu(module.ones_like(x)))


def positive(x):
    return regular(x @ H(x))


def each(function, *arrays):
    return np.array([function(*items) for items in zip(*arrays)])


def lu_packed(x):
    _, lower, upper = scipy.linalg.lu(x)
    packed, k = np.zeros_like(x), min(x.shape[-2:])
    packed[..., :k] += np.tril(lower, -1)
    packed[..., :k, :] += upper
    return packed


def reflections(x, tau):
    q = np.eye(len(x))
    for at, scale in enumerate(tau):
        v = np.concatenate([np.zeros(at), [1], x[at + 1 :, at]])
        q = q @ (np.eye(len(x)) - scale * np.outer(v, v.conj()))
    return q[:, : x.shape[1]]


# Vectors are unique only up to a phase, so these combine them in ways that it drops out of.
def from_svd(svd):
    def call(x):
        u, s, vh = svd(x, False)
        return s, u @ vh, (u * s[..., None, :]) @ H(u)

    return call


def from_eigh(eigh, triangle):
    def call(x):
        values, v = eigh(x + H(x), triangle)
        return values, abs(v), (v * values[..., None, :] ** 2) @ H(v)

    return call


def from_eig(eig):
    def call(x):
        values, v = eig(x)
        return (values**3).sum(-1) + 0j, (v * values[..., None, :]) @ H(v) + 0j

    return call


def to_complex(dtype):
    return "complex128" if to_real(dtype) == "float64" else "complex64"


def triangular(upper, transpose, unit):
    def ref(a, b):
        a = (np.triu if upper else np.tril)(regular(a))
        a = np.where(np.eye(a.shape[-1], dtype=bool), 1, a) if unit else a
        return np.linalg.solve(a.mT if transpose else a, b)

    return row(
        f"triangular_solve-{upper}-{transpose}-{unit}",
        lambda a, b: linalg.triangular_solve(regular(a), b, upper, transpose, unit),
        ref,
        SYSTEMS,
    )


OPS = [
    row(
        "inv",
        lambda x: linalg.inv(regular(x)),
        lambda x: np.linalg.inv(regular(x)),
        SQUARES,
        INEXACT,
        order=3,
    ),
    row(
        "solve",
        lambda a, b: linalg.solve(regular(a), b),
        lambda a, b: np.linalg.solve(regular(a), b),
        [*SYSTEMS, ([2, 2, 2], [2])],
    ),
    row(
        "solve-right",
        lambda a, b: linalg.solve(regular(a), b, left=False),
        lambda a, b: b @ np.linalg.inv(regular(a)),
        [([3, 3], [2, 3])],
    ),
    row(
        "solve-vectors",
        lambda a, b: linalg.solve(regular(a), b),
        lambda a, b: each(np.linalg.solve, regular(a), b),
        [([2, 2, 2], [2, 2])],
        unknown_dims=False,
    ),
    triangular(True, False, False),
    triangular(False, True, True),
    row("det", linalg.det, np.linalg.det, SQUARES, order=3),
    row("slogdet", linalg.slogdet, lambda x: np.stack(np.linalg.slogdet(x)), SQUARES),
    row(
        "cholesky",
        lambda x: linalg.cholesky(positive(x)),
        lambda x: np.linalg.cholesky(positive(x)),
        SQUARES,
    ),
    row(
        "cholesky-upper",
        lambda x: linalg.cholesky(positive(x), True),
        lambda x: H(np.linalg.cholesky(positive(x))),
        SQUARES[:1],
    ),
    *[
        row(
            f"cholesky_solve-{upper}",
            lambda a, b, upper=upper: [
                linalg.cholesky_solve(b, f := linalg.cholesky(positive(a), upper), upper),
                linalg.cholesky_inverse(f, upper),
            ],
            lambda a, b: [np.linalg.solve(positive(a), b), np.linalg.inv(positive(a))],
            [([2, 2], [2, 3])],
        )
        for upper in (False, True)
    ],
    row("qr", linalg.qr, np.linalg.qr, MATRICES),
    row("qr-r", lambda x: linalg.qr(x, "r"), lambda x: np.linalg.qr(x, "r"), MATRICES[:2], order=1),
    row(
        "qr-complete",
        lambda x: linalg.qr(x, "complete"),
        lambda x: np.linalg.qr(x, "complete"),
        MATRICES,
        order=0,
    ),
    row("lu", lambda x: linalg.lu(x)[0], lu_packed, [([4, 3],), ([3, 4],), ([2, 2, 2],)]),
    row(
        "lu_unpack",
        lambda x: linalg.lu_unpack(*linalg.lu(x)),
        scipy.linalg.lu,
        MATRICES[:3],
        order=1,
    ),
    *[
        row(
            f"lu_solve-{trans}",
            lambda a, b, trans=trans: linalg.lu_solve(b, *linalg.lu(a), trans),
            lambda a, b, change=change: np.linalg.solve(change(a), b),
            [([3, 3], [3, 2])],
            order=1,
            tolerance=50,
        )
        for trans, change in {"N": np.asarray, "T": np.transpose, "C": H}.items()
    ],
    row(
        "householder_product",
        linalg.householder_product,
        reflections,
        [([4, 3], [2]), ([3, 3], [3])],
    ),
    row(
        "ormqr",
        lambda x, tau, y: [linalg.ormqr(x, tau, y), linalg.ormqr(x, tau, y, False, True)],
        lambda x, tau, y: [reflections(x, tau) @ y, y @ H(reflections(x, tau))],
        [([3, 2], [2], [2, 2])],
        order=1,
    ),
    row(
        "svd",
        from_svd(linalg.svd),
        from_svd(np.linalg.svd),
        MATRICES,
        result=lambda d: [to_real(d), d, d],
    ),
    row("svdvals", linalg.svdvals, np.linalg.svdvals, MATRICES, result=to_real),
    *[
        row(
            f"eigh-{side}",
            from_eigh(linalg.eigh, side),
            from_eigh(np.linalg.eigh, side),
            SQUARES,
            result=lambda d: [to_real(d), to_real(d), d],
            order=order,
        )
        for side, order in (("L", 2), ("U", 0))
    ],
    row(
        "eigvalsh",
        lambda x: linalg.eigvalsh(x + H(x)),
        lambda x: np.linalg.eigvalsh(x + H(x)),
        SQUARES,
        result=to_real,
    ),
    row("eig", from_eig(linalg.eig), from_eig(np.linalg.eig), SQUARES, result=to_complex),
    row(
        "eigvals",
        lambda x: linalg.eigvals(x).prod(-1),
        lambda x: np.linalg.det(x) + 0j,
        SQUARES[:2],
        result=to_complex,
    ),
    row(
        "pinv-truncated",
        lambda x: linalg.pinv(x, 0.7),
        lambda x: np.linalg.pinv(x, 0.7),
        [([3, 4],), ([2, 3, 2],)],
    ),
    row("pinv", linalg.pinv, np.linalg.pinv, MATRICES),
    row(
        "pinv-deficient",
        lambda x: linalg.pinv(x @ H(x), 1e-5, True),
        lambda x: np.linalg.pinv(x @ H(x), 1e-5),
        [([3, 1],)],
    ),
    row(
        "lstsq",
        lambda a, b: linalg.lstsq(a, b, driver="gelsd"),
        np.linalg.lstsq,
        [([4, 2], [4, 2]), ([2, 3], [2, 1])],
        result=lambda d: [d, to_real(d), "int32", to_real(d)],
        unknown_dims=False,
        order=1,
    ),
    row(
        "matrix_rank",
        lambda x: [
            linalg.matrix_rank(x @ H(x)),
            linalg.matrix_rank(x, 0.7),
            linalg.matrix_rank(x @ H(x), hermitian=True, rtol=0.3),
        ],
        lambda x: [
            np.linalg.matrix_rank(x),
            np.linalg.matrix_rank(x, 0.7),
            np.linalg.matrix_rank(x @ H(x), rtol=0.3),
        ],
        MATRICES,
        result=lambda d: "int64",
        order=0,
    ),
    row("matrix_exp", linalg.matrix_exp, scipy.linalg.expm, SQUARES[:2]),
    *[
        row(
            f"matrix_power-{n}",
            lambda x, n=n: linalg.matrix_power(regular(x), n),
            lambda x, n=n: np.linalg.matrix_power(regular(x), n),
            SQUARES[:3],
            order=1,
        )
        for n in (0, 1, 5, -2)
    ],
    row(
        "multi_dot",
        lambda *xs: linalg.multi_dot(xs),
        lambda *xs: np.linalg.multi_dot(xs),
        [([2, 3], [3, 1], [1, 2]), ([2], [2, 3], [3, 2], [2]), ([2], [2, 3])],
    ),
    row("cov", linalg.cov, np.cov, [([2, 4],), ([4],)], unknown_dims=False),
    row(
        "cov-weighted",
        lambda x, f, a: linalg.cov(x, False, True, f, a),
        lambda x, f, a: np.cov(x, None, False, fweights=f, aweights=a),
        [([3, 2], np.array([1, 2, 3]), np.array([0.5, 1, 2]))],
        unknown_dims=False,
    ),
    row("corrcoef", linalg.corrcoef, np.corrcoef, [([2, 4],)], unknown_dims=False),
    *[
        row(
            f"vector_norm-{p}",
            lambda x, p=p: linalg.vector_norm(x, p, (0, 2), True),
            lambda x, p=p: np.linalg.vector_norm(x, ord=p, axis=(0, 2), keepdims=True),
            [([2, 2, 2],)],
            INEXACT,
            result=to_real,
            order=2 * bool(p),
        )
        for p in (0, 1, 2, 3, 0.5, -1.5, INF, -INF)
    ],
    *[
        row(
            f"matrix_norm-{p}",
            lambda x, p=p: paddle.norm(x, p, (2, 0), True),
            lambda x, p=p: np.linalg.norm(x, p, (2, 0), True),
            [([2, 2, 3],)],
            result=to_real,
            order=1,
        )
        for p in ("fro", "nuc", 1, -1, 2, -2, INF, -INF)
    ],
    row(
        "norm", paddle.norm, np.linalg.norm, [([2, 3],), ([],), ([0, 2],)], INEXACT, result=to_real
    ),
    *[
        row(
            f"cond-{p}",
            lambda x, p=p: linalg.cond(regular(x), p),
            lambda x, p=p: np.linalg.cond(regular(x), p).real,
            SQUARES[:2],
            result=to_real,
            order=1,
        )
        for p in (None, -2, 1, "nuc")
    ],
    row(
        "dist",
        lambda x, y: paddle.dist(x, y, 3),
        lambda x, y: np.linalg.norm((x - y).ravel(), 3),
        [([2, 1], [3])],
        FLOATS,
    ),
    *[
        row(
            f"cdist-{p}-{mode}",
            lambda x, y, p=p, mode=mode: paddle.cdist(x, y, p, mode),
            lambda x, y, p=p: distance.cdist(x, y, "minkowski", p=p),
            [([3, 2], [2, 2]), ([2, 2], [0, 2])],
            REAL,
        )
        for p, mode in [(2, "use_mm_for_euclid_dist"), (1.5, "donot_use_mm_for_euclid_dist")]
    ],
    row("pdist", paddle.pdist, distance.pdist, [([4, 2],), ([1, 2],)], REAL),
]
