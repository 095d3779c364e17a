"""A strict stand-in for CuPy, on NumPy, for machines without a GPU.

It offers a part of what CuPy does, and `test_standin.py` holds it to the real package's names and
parameters. It refuses NumPy's arrays and implicit conversion, and checks no array of indices.
"""

import types as _types

import numpy as _np

from cupy import _array, cuda, linalg
from cupy._array import from_dlpack, ndarray, ufunc
from cupy._kernels import RawKernel

__version__ = "14.3.0"

for _name in (
    "abs absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or "
    "bitwise_xor ceil conjugate copysign cos cosh divide divmod equal exp expm1 floor floor_divide "
    "fmod frexp gcd greater greater_equal hypot invert isfinite isinf isnan lcm ldexp left_shift "
    "less less_equal log log10 log1p log2 logaddexp maximum minimum multiply negative nextafter "
    "not_equal power remainder right_shift rint signbit sin sinh sqrt subtract tan tanh trunc"
).split():
    globals()[_name] = ufunc(getattr(_np, _name))


def _empty(shape, dtype=float):
    """Filled with a pattern, so that an element that nothing wrote shows."""
    result = _np.empty(shape, dtype)
    if result.nbytes < 1 << 30:
        result.reshape(-1).view(_np.uint8)[...] = 1 if result.dtype == bool else 0x7B
    return result


def _broadcast_to(array, shape):
    return _array.writable(_np.broadcast_to(array, shape))


def _matmul(a, b):
    narrow = a.dtype.itemsize == 2 and a.dtype.kind in "fV"  # cuBLAS adds in float32
    return _np.matmul(a, b) if not narrow else (a.astype("f") @ b.astype("f")).astype(a.dtype)


def _as_strided(x, shape=None, strides=None):
    return _np.lib.stride_tricks.as_strided(
        x.view(f"u{x.itemsize}" if x.dtype.kind == "V" else x.dtype), shape, strides
    ).view(x.dtype)


def _widening(function):
    """`where` has no loop for bfloat16, so what is built on it gives float32."""

    def call(*args, **kwargs):
        result = function(*args, **kwargs)
        return result.astype("f") if result.dtype.kind == "V" else result

    return call


_OWN = {"empty": _empty, "broadcast_to": _broadcast_to, "matmul": _matmul}
_OWN |= {name: _widening(getattr(_np, name)) for name in ("where", "tril", "triu")}
_OWN["bincount"] = lambda x, weights=None, minlength=None: _np.bincount(x, weights, minlength or 0)
for _name, _parameters in {
    "arange": "start, stop=None, step=1, dtype=None",
    "array_equal": "a1!, a2!",
    "ascontiguousarray": "a!",
    "bincount": "x!, weights=None, minlength=None",
    "broadcast_to": "array!, shape",
    "concatenate": "tup, axis=0, out=None",
    "copyto": "dst!, src!, *, where=None",
    "diff": "a!, *, append=None",
    "empty": "shape, dtype=float",
    "empty_like": "prototype!",
    "eye": "N, M=None, *, dtype=float",
    "flatnonzero": "a!",
    "flip": "a!, axis=None",
    "full": "shape, fill_value, dtype=None",
    "histogramdd": "sample!, bins=10, *, weights=None, density=False",
    "imag": "val!",
    "isin": "element!, test_elements!, *, invert=False",
    "lexsort": "keys!",
    "linspace": "start, stop, num=50",
    "matmul": "a!, b!",
    "moveaxis": "a!, source, destination",
    "nanmax": "a!",
    "nanmin": "a!",
    "ones": "shape, dtype=float",
    "pad": "array!, pad_width, **kwargs",
    "put_along_axis": "arr!, indices!, values, axis",
    "real": "val!",
    "repeat": "a!, repeats",
    "round": "a!, decimals=0",
    "sort": "a!",
    "split": "ary!, indices_or_sections, axis=0",
    "stack": "tup, axis=0",
    "sum": "a!, axis=None, dtype=None, *, keepdims=False",
    "take_along_axis": "a!, indices!, axis",
    "tri": "N, M=None, k=0, dtype=float",
    "tril": "m!, k=0",
    "triu": "m!, k=0",
    "unravel_index": "indices!, dims",
    "where": "condition!, x, y",
    "zeros": "shape, dtype=float",
    "zeros_like": "a!",
}.items():
    globals()[_name] = _array.offered(_name, _parameters, _OWN.get(_name) or getattr(_np, _name))

may_share_memory = _array.offered("may_share_memory", "a!, b!", _np.may_share_memory)
shares_memory = _array.offered("shares_memory", "a!, b!", _np.shares_memory)
lib = _types.SimpleNamespace(
    stride_tricks=_types.SimpleNamespace(
        as_strided=_array.offered("as_strided", "x!, shape=None, strides=None", _as_strided),
        sliding_window_view=_array.offered(
            "sliding_window_view",
            "x!, window_shape, axis=None",
            _np.lib.stride_tricks.sliding_window_view,
        ),
    )
)


def asarray(a, dtype=None):
    if type(a) is ndarray:
        return a if dtype is None else a.astype(dtype, copy=False)
    if hasattr(a, "__cuda_array_interface__"):
        foreign = _types.SimpleNamespace(__array_interface__=a.__cuda_array_interface__, owner=a)
        return asarray(_array.wrap(_np.asarray(foreign)), dtype)
    return _array.wrap(_np.array(a, dtype))


def get_default_memory_pool():
    return _array.pool
