"""Linear algebra for which CuPy's calls differ from SciPy's."""

from __future__ import annotations

import warnings
from typing import Any

import cupy
import numpy as np

from oarlock.core.arrays import scipy_of
from oarlock.core.backend import Kernel
from oarlock.core.spec import Spec
from oarlock.cuda.device import tuned
from oarlock.ops.linalg.factors import lu_op
from oarlock.ops.linalg.powers import matrix_exp_op
from oarlock.ops.linalg.solving import triangular_solve_op


@tuned(lu_op)
def lu(x: Spec) -> Kernel:
    batch, steps = x.shape[:-2], min(x.shape[-2:])

    def run(x: Any) -> Any:
        factors, pivots = cupy.empty(x.shape, x.dtype), cupy.empty((*batch, steps), np.int32)
        if not x.size:
            return factors, pivots, cupy.zeros(batch, np.int32)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a zero pivot
            for at in np.ndindex(batch):
                factors[at], pivots[at] = scipy_of(x, "linalg").lu_factor(x[at], check_finite=False)
        zeros = factors.diagonal(0, -2, -1) == 0
        return factors, pivots + 1, ((zeros.argmax(-1) + 1) * zeros.any(-1)).astype(np.int32)

    return run


@tuned(triangular_solve_op)
def triangular_solve(a: Spec, b: Spec, *, upper: bool, unit: bool) -> Kernel:
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])

    def run(*operands: Any) -> Any:
        a, b = (cupy.broadcast_to(x, (*batch, *x.shape[-2:])).copy() for x in operands)
        if not b.size:
            return b
        return scipy_of(a, "linalg").solve_triangular(a, b, lower=not upper, unit_diagonal=unit)

    return run


@tuned(matrix_exp_op)
def matrix_exp(x: Spec) -> Kernel:
    def run(x: Any) -> Any:
        result = cupy.full(x.shape, np.nan, x.dtype)
        for at in np.ndindex(x.shape[:-2]) if x.size else ():
            if cupy.isfinite(x[at]).all():
                result[at] = scipy_of(x, "linalg").expm(x[at])
        return result

    return run
