"""Names that libraries built on Paddle import from one place."""

from oarlock.core.dtypes import DTypeLike, as_dtype, bfloat16
from paddle.framework import (
    LayerHelper,
    ParamAttr,
    convert_np_dtype_to_dtype_,
    core,
    in_dynamic_mode,
)

__all__ = [
    "LayerHelper",
    "ParamAttr",
    "convert_dtype",
    "convert_np_dtype_to_dtype_",
    "core",
    "in_dynamic_mode",
]


def convert_dtype(dtype: DTypeLike) -> str:
    """Return the name of a dtype. As in Paddle, bfloat16's is ``"uint16"``."""
    return "uint16" if as_dtype(dtype) is bfloat16 else as_dtype(dtype).label
