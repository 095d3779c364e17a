"""Linear algebra: factorizations, systems of equations, eigenvalues and norms."""

from oarlock.ops import cross, diagonal, matmul, matrix_transpose, vecdot
from oarlock.ops.linalg.determinants import det, slogdet
from oarlock.ops.linalg.factors import (
    cholesky,
    householder_product,
    lu,
    lu_solve,
    lu_unpack,
    ormqr,
    qr,
)
from oarlock.ops.linalg.least_squares import lstsq, matrix_rank, pca_lowrank, pinv, svd_lowrank
from oarlock.ops.linalg.moments import corrcoef, cov
from oarlock.ops.linalg.norms import cond, matrix_norm, norm, vector_norm
from oarlock.ops.linalg.powers import matrix_exp, matrix_power, multi_dot
from oarlock.ops.linalg.solving import cholesky_inverse, cholesky_solve, solve, triangular_solve
from oarlock.ops.linalg.solving import inverse as inv
from oarlock.ops.linalg.spectra import eig, eigh, eigvals, eigvalsh, svd, svdvals

__all__ = [
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "cond",
    "corrcoef",
    "cov",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "householder_product",
    "inv",
    "lstsq",
    "lu",
    "lu_solve",
    "lu_unpack",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "ormqr",
    "pca_lowrank",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svd_lowrank",
    "svdvals",
    "triangular_solve",
    "vecdot",
    "vector_norm",
]
