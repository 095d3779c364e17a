"""Element types, their NumPy counterparts and their promotion."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from oarlock.core.locks import cached_property


class DType:
    """An element type, such as ``paddle.float32``. There is one object for each.

    >>> paddle.ones([2]).astype(paddle.int64).dtype
    paddle.int64
    """

    def __init__(self, label: str, kind: str, itemsize: int, code: int) -> None:
        self.label = label
        self.kind = kind  # as NumPy has it: b, i, u, f or c
        self.itemsize = itemsize
        self.value = code  # its number in model files
        self.name = label.upper()
        self.is_floating_point = kind == "f"
        self.is_complex = kind == "c"
        self.is_integer = kind in "iu"
        self.is_inexact = kind in "fc"  # these carry gradients
        self.is_narrow = kind == "f" and itemsize < 4  # these compute in float32
        self.is_half = kind == "f" and itemsize == 2
        BY_NAME[label] = BY_CODE[code] = _OF[self] = self
        setattr(DType, self.name, self)  # as in `core.DataType.FLOAT32`

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.label.startswith(("bfloat", "float8")):
            import ml_dtypes

            return np.dtype(getattr(ml_dtypes, self.label))
        return np.dtype(self.label)

    def __repr__(self) -> str:
        return f"paddle.{self.label}"

    def __int__(self) -> int:
        return self.value

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.label,)


class _ByArrayType(dict[Any, DType]):
    def __missing__(self, key: np.dtype[Any]) -> DType:
        # NumPy's name for bool is that of its scalar type, which libraries can change.
        name = "bool" if key.kind == "b" else key.name
        if name not in BY_NAME or not key.isnative:
            raise TypeError(f"dtype {key} is not supported. Use one of: {', '.join(BY_NAME)}.")
        return self.setdefault(key, BY_NAME[name])


BY_NAME: dict[str, DType] = {}
BY_CODE: dict[int, DType] = {}
_OF = _ByArrayType()
dtype_of = _OF.__getitem__  # from an array's or a Spec's `.dtype`

bool = DType("bool", "b", 1, 0)
uint8 = DType("uint8", "u", 1, 20)
int8 = DType("int8", "i", 1, 21)
int16 = DType("int16", "i", 2, 1)
int32 = DType("int32", "i", 4, 2)
int64 = DType("int64", "i", 8, 3)
uint32 = DType("uint32", "u", 4, 37)
uint64 = DType("uint64", "u", 8, 38)
float8_e4m3fn = DType("float8_e4m3fn", "f", 1, 32)
float8_e5m2 = DType("float8_e5m2", "f", 1, 33)
float16 = DType("float16", "f", 2, 4)
bfloat16 = DType("bfloat16", "f", 2, 22)
float32 = DType("float32", "f", 4, 5)
float64 = DType("float64", "f", 8, 6)
complex64 = DType("complex64", "c", 8, 23)
complex128 = DType("complex128", "c", 16, 24)

DTypeLike = DType | str | type | np.dtype[Any]
OF_PYTHON: dict[type, DType] = {
    builtins.bool: bool,
    int: int64,
    float: float64,
    complex: complex128,
}

_default = float32


def as_dtype(dtype: DTypeLike) -> DType:
    """Read any spelling of a dtype. As in Paddle, ``uint16`` means bfloat16."""
    if isinstance(dtype, DType):
        return dtype
    if isinstance(dtype, str) and (known := BY_NAME.get(dtype.removeprefix("paddle."))):
        return known
    if dtype is None:
        raise TypeError("a dtype is needed, got None. Pass one such as 'float32'.")
    if isinstance(dtype, str) and (known := BY_NAME.get(dtype.lower())):
        return known
    numpy = np.dtype(dtype).newbyteorder("=")
    return bfloat16 if numpy == np.uint16 else dtype_of(numpy)


def default_dtype() -> DType:
    return _default


def set_default_dtype(d: DTypeLike) -> None:
    """Set the dtype of new floating-point tensors, for the whole process."""
    global _default
    dtype = as_dtype(d)
    if dtype not in (float16, bfloat16, float32, float64):
        raise TypeError(f"set_default_dtype: expected a 16, 32 or 64-bit float, got {dtype}.")
    _default = dtype


def widened(dtype: DType) -> DType:
    """The dtype in which arithmetic on `dtype` is done."""
    return float32 if dtype.is_narrow else dtype


def inexact(dtype: DType) -> DType:
    """`dtype`, or float32 for integers and bool."""
    return dtype if dtype.is_inexact else float32


def real_of(dtype: DType) -> DType:
    return {complex64: float32, complex128: float64}.get(dtype, dtype)


def complex_of(dtype: DType) -> DType:
    return complex128 if dtype in (float64, complex128) else complex64


def category(dtype: DType) -> int:
    """bool < integer < float < complex."""
    return "bifc".index("i" if dtype.is_integer else dtype.kind)


def promote(a: DType, b: DType) -> DType:
    """The dtype of an operation on two tensors. A float keeps its width against any integer."""
    if a is b:
        return a
    low, high = sorted((a, b), key=category)
    if not low.is_inexact and high.is_inexact:
        return high
    if low.is_integer and uint64 in (a, b):
        return uint64 if a.kind == b.kind else int64
    return dtype_of(np.promote_types(widened(a).numpy, widened(b).numpy))
