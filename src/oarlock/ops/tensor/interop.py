"""Sharing memory with other libraries, and pickling."""

from __future__ import annotations

import copy as copying
import functools
import itertools
import types
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import on_gpu
from oarlock.core.places import CPU, GPU, as_place, move
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Storage, edge_of, is_symbolic, memory_of, wrap
from oarlock.ops.define import (
    ArgumentTypeError,
    Array,
    DTypeLike,
    PlaceLike,
    Tensor,
    as_dtype,
    method,
    public,
)
from oarlock.ops.define.public import check_pinning
from oarlock.ops.define.views import copy_op, detached, export
from oarlock.ops.tensor.creation import read_array

# DLPack's numbers for the dtypes that NumPy cannot pass. They travel through it as unsigned.
UNSIGNED, FOREIGN = 1, {dtypes.bfloat16: 4, dtypes.float8_e4m3fn: 10, dtypes.float8_e5m2: 12}
HOST, CUDA = 1, 2  # its numbers for devices
DEVICE_TO_CODE = 12  # bytes from a capsule's kind of device to its kind of dtype
CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}  # of the dtype's number in dlpack.h
ENGINE_FIELDS = ("_data", "_edge", "_parked", "_storage", "_view", "_past_writes")
_copy_numbers = itertools.count()


@functools.cache
def _capsule_functions() -> tuple[Any, Any]:
    import ctypes

    return (
        ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
            ("PyCapsule_GetName", ctypes.pythonapi)
        ),
        ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        ),
    )


def _dtype_code(capsule: Any) -> Any:
    """The byte of a DLPack capsule that holds its kind of dtype."""
    import ctypes

    name_of, pointer_of = _capsule_functions()
    if (name := name_of(capsule)) not in CODE_OFFSETS:
        raise ValueError("this is not an unused DLPack capsule. Each can be read only once.")
    return ctypes.c_uint8.from_address(pointer_of(capsule, name) + CODE_OFFSETS[name])


def _is_on_gpu(dlpack: Any) -> bool:
    import ctypes

    if hasattr(dlpack, "__dlpack_device__"):
        return dlpack.__dlpack_device__()[0] == CUDA
    if type(dlpack).__name__ != "PyCapsule":
        return False
    address = ctypes.addressof(_dtype_code(dlpack)) - DEVICE_TO_CODE
    return ctypes.c_int32.from_address(address).value == CUDA


def _export(x: Tensor, **options: Any) -> Any:
    if is_symbolic(x):
        raise BufferError("a tensor of a graph has no memory to share until that runs.")
    export(x)
    array = memory_of(x)
    if min(array.strides, default=0) < 0 and options.get("copy") is not False:
        array = array.copy()  # PyTorch aborts on negative strides
    if x.dtype not in FOREIGN or on_gpu(array):
        return array.__dlpack__(**options)
    capsule = array.view(f"u{array.itemsize}").__dlpack__(**options)
    _dtype_code(capsule).value = FOREIGN[x.dtype]
    return capsule


@method
def __dlpack__(
    self: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if edge_of(self) is not None:
        raise BufferError("a tensor that needs a gradient cannot be shared. Share its detach().")
    return _export(self, stream=stream, max_version=max_version, dl_device=dl_device, copy=copy)


@method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    return (CUDA, GPU.index) if self._place is GPU else (HOST, 0)


def _cuda_array_interface(self: Tensor) -> dict[str, Any]:
    if is_symbolic(self) or self._place is not GPU:
        raise AttributeError("only a tensor on a GPU has __cuda_array_interface__. Use cuda().")
    if edge_of(self) is not None:
        raise RuntimeError("a tensor that needs a gradient cannot be shared. Share its detach().")
    export(self)
    return memory_of(self).__cuda_array_interface__  # type: ignore[attr-defined]


Tensor.__cuda_array_interface__ = property(_cuda_array_interface)  # type: ignore[attr-defined]


@public()
def to_dlpack(x: Tensor) -> Any:
    """Return a DLPack capsule on the memory of `x`, for one other library to take."""
    if not isinstance(x, Tensor):
        raise ArgumentTypeError(f"expected a Tensor, got {type(x).__name__}.")
    return _export(x)


def _adopt(array: Array, copy: bool | None) -> Tensor:
    """A tensor on the array's memory, or on a copy if kernels could not read that."""
    usable = array.flags.aligned and array.dtype.isnative and not state.mode.traces
    if copy is False and not usable:
        raise BufferError(
            "memory that is unaligned, byte-swapped or used in a graph cannot be shared. "
            "Leave copy=False out."
        )
    if copy or not usable or array.dtype.kind in "OSUMm" or array.dtype.names:
        return ops.to_tensor(array, place="cpu")
    return _on_foreign_memory(array.view(as_dtype(array.dtype).numpy))


def _on_foreign_memory(array: Array) -> Tensor:
    x = wrap(array)
    x._storage = Storage(shared=True)
    x._storage.exported = True
    return x


@public()
def from_numpy(ndarray: Array) -> Tensor:
    """Return a tensor on the array's memory. An unaligned or byte-swapped array is copied."""
    if not isinstance(ndarray, np.ndarray):
        raise ArgumentTypeError(f"expected a NumPy array, got {type(ndarray).__name__}.")
    return _adopt(np.asarray(ndarray), None)


def _writable(array: Array) -> Array:
    """NumPy takes capsules from before DLPack 1.0 as read-only, though they cannot say so."""
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=array))


def _without_uint16(array: Array, copy: bool | None) -> Array:
    """DLPack has a code for bfloat16, so its uint16 holds integers. No tensor has that dtype."""
    if array.dtype.kind != "u" or array.itemsize != 2:
        return array
    if copy is False:
        raise BufferError("uint16 becomes int32, which needs a copy. Leave copy=False out.")
    return array.astype(np.int32)


@public()
def from_dlpack(dlpack: Any, *, device: PlaceLike = None, copy: bool | None = None) -> Tensor:
    """Return a tensor on the memory of a DLPack capsule or of an object with `__dlpack__`.

    uint16 is copied to int32.

    >>> import numpy as np
    >>> array = np.zeros(2)
    >>> paddle.from_dlpack(array)[0] = 5
    >>> array.tolist()
    [5.0, 0.0]
    """
    if isinstance(dlpack, Tensor):
        return ops.to_tensor(dlpack, place=dlpack._place) if copy else detached(dlpack)
    if isinstance(dlpack, np.ndarray):
        return _adopt(_without_uint16(np.asarray(dlpack), copy), copy)
    if _is_on_gpu(dlpack):
        as_place(dlpack.__dlpack_device__()[1] if hasattr(dlpack, "__dlpack_device__") else "gpu")
        array = GPU.device.xp.from_dlpack(dlpack)
        array = _without_uint16(array, copy)
        dtypes.dtype_of(array.dtype)  # raises for one that tensors lack
        return wrap(array.copy()) if copy else _on_foreign_memory(array)
    capsule = dlpack
    if hasattr(dlpack, "__dlpack__"):
        try:
            capsule = dlpack.__dlpack__(max_version=(1, 0))
        except TypeError:  # the protocol's way to tell that a producer predates versions
            capsule = dlpack.__dlpack__()
    if type(capsule).__name__ != "PyCapsule":
        raise ArgumentTypeError(
            f"expected a DLPack capsule or an object with __dlpack__, got {type(dlpack).__name__}."
        )
    code, versioned = _dtype_code(capsule), _capsule_functions()[0](capsule) != b"dltensor"
    foreign = next((dtype for dtype, number in FOREIGN.items() if number == code.value), None)
    if foreign is not None:
        code.value = UNSIGNED
    source: Any = types.SimpleNamespace(__dlpack__=lambda **options: capsule)
    array = np.from_dlpack(source)
    array = array if versioned or not array.size else _writable(array)
    array = _without_uint16(array, copy) if foreign is None else array.view(foreign.numpy)
    return _adopt(array, copy)


@public()
def as_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    device: PlaceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`to_tensor` with PyTorch's arguments. It always copies."""
    check_pinning(pin_memory)
    return ops.to_tensor(data, dtype, device, stop_gradient=not requires_grad)


@public()
def asarray(
    obj: Any,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Copy `obj` into a tensor. With ``copy=False`` an array or a tensor is shared instead."""
    if copy is not False or not isinstance(obj, Tensor | np.ndarray):
        return ops.to_tensor(obj, dtype)
    result = detached(obj) if isinstance(obj, Tensor) else _adopt(np.asarray(obj), copy)
    if dtype is not None and as_dtype(dtype) is not result.dtype:
        raise ValueError(f"converting {result.dtype.label} to {dtype} needs a copy.")
    return result


def _attributes(x: Tensor) -> dict[str, Any]:
    return {name: value for name, value in vars(x).items() if name not in ENGINE_FIELDS}


def restore_tensor(cls: type[Tensor], array: Array, stop_gradient: bool) -> Tensor:
    """Pickles name this function, so its path and arguments must stay."""
    x = object.__new__(cls)
    x._data = array.copy() if on_gpu(array) else move(read_array(array), state.place)
    Tensor.stop_gradient.fset(x, stop_gradient)  # type: ignore[attr-defined]
    return x


@method
def __reduce_ex__(self: Tensor, protocol: int) -> tuple[Any, ...]:
    if is_symbolic(self):
        raise TypeError("a tensor of a graph has no elements to pickle. Fetch it first.")
    array = np.asarray(move(self._data, CPU), order="C")
    return restore_tensor, (type(self), array, edge_of(self) is None), _attributes(self)


@method
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    """A leaf of the same class, with copies of the elements and of the program's attributes."""
    stop = edge_of(self) is None
    if is_symbolic(self):
        with scoped(grad_enabled=False):
            twin = copy_op(self)
        twin.stop_gradient = stop
    else:
        with scoped(place=self._place):
            twin = restore_tensor(type(self), memory_of(self), stop)
    memo[id(self)] = twin
    vars(twin).update(copying.deepcopy(_attributes(self), memo))
    if self._name is not None:
        twin._name = f"{self._name}_deepcopy_{next(_copy_numbers)}"
    return twin
