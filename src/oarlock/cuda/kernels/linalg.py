"""Linear algebra for which CuPy's calls differ from SciPy's."""

from __future__ import annotations

import math
import warnings
from typing import Any

import cupy
import numpy as np

from oarlock.core.arrays import scipy_of
from oarlock.core.backend import Kernel
from oarlock.core.dtypes import DType
from oarlock.core.spec import Spec
from oarlock.cuda.device import tuned
from oarlock.ops.linalg.factors import lu_op
from oarlock.ops.linalg.powers import matrix_exp_op
from oarlock.ops.linalg.solving import triangular_solve_op

SAFE_NORM = 16


def _widening(kernel: Kernel, dtype: DType) -> Kernel:
    """cuSOLVER has no 16-bit floats. The first result is rounded once."""

    def run(*arrays: Any) -> Any:
        results = kernel(*[x.astype(np.float32) for x in arrays])
        first, *rest = results if type(results) is tuple else [results]
        return (first.astype(dtype.numpy), *rest) if rest else first.astype(dtype.numpy)

    return run if dtype.is_narrow else kernel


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

    return _widening(run, x.dtype)


@tuned(triangular_solve_op)
def triangular_solve(a: Spec, b: Spec, *, upper: bool, unit: bool) -> Kernel:
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])

    def run(*operands: Any) -> Any:
        a, b = (cupy.broadcast_to(x, (*batch, *x.shape[-2:])).copy() for x in operands)
        if not b.size:
            return b
        return scipy_of(a, "linalg").solve_triangular(a, b, lower=not upper, unit_diagonal=unit)

    return _widening(run, a.dtype)


@tuned(matrix_exp_op)
def matrix_exp(x: Spec) -> Kernel:
    def run(x: Any) -> Any:
        result = cupy.full(x.shape, np.nan, x.dtype)
        for at in np.ndindex(x.shape[:-2]) if x.size else ():
            if math.isfinite(norm := abs(x[at]).sum(0).max().item()):
                # CuPy takes the mean of the diagonal out as a factor, which would overflow.
                halvings = max(math.frexp(norm / SAFE_NORM)[1], 0)
                power = scipy_of(x, "linalg").expm(x[at] * 0.5**halvings)
                for _ in range(halvings):
                    power = power @ power
                result[at] = power
        return result

    return _widening(run, x.dtype)
