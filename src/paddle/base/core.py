"""What Paddle's native module offers to Python: places, dtype codes and scopes."""

from __future__ import annotations

from types import SimpleNamespace

from oarlock.core import dtypes
from oarlock.core.places import CPUPlace, CUDAPlace, Place, PlaceLike, as_place
from oarlock.core.tensor import Tensor
from oarlock.ops.tensor.attributes import TensorKind
from paddle.device import device_count as get_cuda_device_count
from paddle.device import is_compiled_with_cuda, is_compiled_with_rocm, is_compiled_with_xpu
from paddle.static.scope import DenseTensor, Scope

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "DataType",
    "DenseTensor",
    "Place",
    "Scope",
    "VarDesc",
    "eager",
    "get_cuda_device_count",
    "is_bfloat16_supported",
    "is_compiled_with_cuda",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "is_float16_supported",
]

DataType = dtypes.DType
eager = SimpleNamespace(Tensor=Tensor)


class VarDesc:
    class VarType:
        """The dtypes under their older names. `int` gives each one's code."""

        BOOL, UINT8, UINT32, UINT64 = dtypes.bool, dtypes.uint8, dtypes.uint32, dtypes.uint64
        INT8, INT16, INT32, INT64 = dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64
        FP16, BF16, FP32, FP64 = dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64
        FP8_E4M3FN, FP8_E5M2 = dtypes.float8_e4m3fn, dtypes.float8_e5m2
        COMPLEX64, COMPLEX128 = dtypes.complex64, dtypes.complex128
        DENSE_TENSOR = TensorKind.DENSE_TENSOR


def is_float16_supported(place: PlaceLike) -> bool:
    """Whether the device computes in 16 bits. A processor computes in float32, and rounds."""
    return not as_place(place).is_cpu_place()


is_bfloat16_supported = is_float16_supported


def _set_prim_all_enabled(value: bool) -> None:
    """A hint: graphs always decompose the composites that have no kernel."""


_set_prim_forward_enabled = _set_prim_backward_enabled = _set_prim_all_enabled
