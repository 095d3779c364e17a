"""Numbers, and PyTorch's names for dtypes."""

from math import e, inf, nan, pi

from oarlock.core import dtypes

newaxis = None
short, int, long = dtypes.int16, dtypes.int32, dtypes.int64
half, float, double = dtypes.float16, dtypes.float32, dtypes.float64
cfloat, cdouble = dtypes.complex64, dtypes.complex128
uint16 = dtypes.bfloat16  # Paddle stores one as the other

__all__ = [
    "cdouble",
    "cfloat",
    "double",
    "e",
    "float",
    "half",
    "inf",
    "int",
    "long",
    "nan",
    "newaxis",
    "pi",
    "short",
    "uint16",
]
