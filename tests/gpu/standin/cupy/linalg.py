import threading as _threading

import numpy as _np

from cupy._array import offered as _offered

_errors = _threading.local()


def _quiet(function, like):
    """CuPy reports a failure only under ``cupyx.errstate(linalg="raise")``."""

    def call(*arrays):
        if len({x.shape[:-1] for x in arrays}) > 1:
            raise ValueError("a must have (..., M, M) shape and b must have (..., M, K)")
        try:
            return function(*arrays)
        except _np.linalg.LinAlgError:
            if getattr(_errors, "mode", "ignore") == "raise":
                raise
            return _np.full_like(arrays[like], _np.nan)

    return call


def _det(a):
    """As CuPy has it, in the matrix's own precision."""
    sign, size = _np.linalg.slogdet(a)
    return sign * _np.exp(size)


det = _offered("det", "a!", _det)
cholesky = _offered("cholesky", "a!", _quiet(_np.linalg.cholesky, 0))
inv = _offered("inv", "a!", _quiet(_np.linalg.inv, 0))
solve = _offered("solve", "a!, b!", _quiet(_np.linalg.solve, 1))
for _name, _parameters in {
    "eig": "a!",
    "eigh": "a!, UPLO='L'",
    "eigvalsh": "a!, UPLO='L'",
    "pinv": "a!, rcond=1e-15",
    "qr": "a!, mode='reduced'",
    "slogdet": "a!",
    "svd": "a!, full_matrices=True, compute_uv=True",
}.items():
    globals()[_name] = _offered(_name, _parameters, getattr(_np.linalg, _name))
