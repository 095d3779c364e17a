from cupy import _array
from scipy import linalg as _linalg


def _one_matrix(function):
    def call(a, **options):
        assert a.ndim == 2, "CuPy takes no batch here"
        return function(a, **options)

    return call


def _solve_triangular(a, b, **options):
    assert a.shape[:-1] == b.shape[:-1], "incompatible batch count"
    return _linalg.solve_triangular(a, b, check_finite=False, **options)


expm = _array.offered("expm", "a!", _one_matrix(_linalg.expm))
lu_factor = _array.offered("lu_factor", "a!, *, check_finite=True", _one_matrix(_linalg.lu_factor))
solve_triangular = _array.offered(
    "solve_triangular", "a!, b!, *, lower=False, unit_diagonal=False", _solve_triangular
)
