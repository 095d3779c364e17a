"""Looking for NaN, infinities and overflow in a tensor."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from oarlock.core import dtypes
from oarlock.ops.define import Array, Primitive, Spec, Tensor, check_choice, native

# Raise at a NaN or an infinity; report it; also report what overflows float16; report all.
ABORT, REPORT, REPORT_OVERFLOW, REPORT_ALL = LEVELS = range(4)


def inspect_numbers(
    array: Array, op: str, name: str, level: int, folder: str | None
) -> tuple[Array, Array]:
    """The counts of NaN, infinity and 0, and the max, min and mean. The array is on the host."""
    dtype = dtypes.dtype_of(array.dtype)
    array = np.asarray(array, dtypes.widened(dtype).numpy)
    counts = np.array([np.isnan(array).sum(), np.isinf(array).sum(), (array == 0).sum()], np.int64)
    with np.errstate(all="ignore"):
        real = np.abs(array) if dtype.is_complex else array
        real = real.ravel() if real.size else np.zeros(1)
        values = np.array([np.fmax.reduce(real), np.fmin.reduce(real), real.mean()], np.float32)
    bad = bool(counts[:2].any())
    overflows = level == REPORT_OVERFLOW and np.abs(values[:2]).max() > 65504
    if bad or overflows or level == REPORT_ALL:
        report = (
            f"op={op}, tensor={name}, dtype={dtype.label}, numel={array.size}, "
            f"num_nan={counts[0]}, num_inf={counts[1]}, num_zero={counts[2]}, "
            f"max={values[0]:e}, min={values[1]:e}, mean={values[2]:e}"
        )
        if level == ABORT:
            raise RuntimeError(f"{op}: found NaN or infinity ({report}).")
        line = f"[PRECISION] {'[ERROR] ' * bad}{report}"
        if folder is None:
            print(line)
        else:
            os.makedirs(folder, exist_ok=True)
            with open(os.path.join(folder, f"worker_cpu.{os.getpid()}.log"), "a") as log:
                print(line, file=log)
    return counts, values


class CheckNumerics(Primitive):
    runs_on_host = True

    def infer(self, x: Spec, *, level: int, **names: str) -> tuple[Spec, Spec]:
        check_choice("the level", level, LEVELS)
        return Spec([3], dtypes.int64), Spec([3], dtypes.float32)

    def kernel(self, x: Array, *, op_type: str, var_name: str, level: int) -> Any:
        return inspect_numbers(x, op_type, var_name, level, None)


check_numerics_op = CheckNumerics()


# Paddle's op types.


@native(slots={"tensor": "tensor"}, results=("stats", "values"))
def check_numerics_native(
    tensor: Tensor,
    op_type: str = "",
    var_name: str = "",
    check_nan_inf_level: int = 0,
    stack_height_limit: int = -1,
    output_dir: str = "",
) -> tuple[Tensor, Tensor]:
    """`stack_height_limit` is a hint. A model may not write files, so `output_dir` is refused."""
    if output_dir:
        raise NotImplementedError(
            "output_dir is not supported. Use amp.debugging.enable_tensor_checker."
        )
    return check_numerics_op(tensor, op_type=op_type, var_name=var_name, level=check_nan_inf_level)
