"""Moving tensors between the processor and the GPU. See Note [Places] in `core/places.py`."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.autograd.nodes import Function
from oarlock.core import dtypes
from oarlock.core.interrupts import AtomicBlock, Guard, Steps
from oarlock.core.modes import catch_up, untraced
from oarlock.core.places import CPU, GPU, Place, as_place, move, named, on
from oarlock.core.state import state
from oarlock.core.tensor import edge_of, is_symbolic, wrap
from oarlock.ops.define import DTypeLike, PlaceAttribute, PlaceLike, Tensor, method, native, public
from oarlock.ops.define.lazy_copies import distinct
from oarlock.ops.define.native import Native
from oarlock.ops.define.public import check_pinning
from oarlock.ops.define.views import copy_op
from oarlock.ops.define.writes import rebind


def moved(x: Tensor, place: Place) -> Tensor:
    """`x` on that place, with a gradient that comes back. A graph runs on one place, whole."""
    if state.mode.traces or (source := x._place) is place or is_symbolic(x):
        return x
    result = wrap(move(x._data, place))
    if state.grad_enabled and (edge := edge_of(x)) is not None:
        result._edge = Function("to", [edge], lambda grad: [moved(grad, source)])
    return result


def placed(x: Tensor, place: PlaceLike) -> Tensor:
    return x if place is None else moved(x, as_place(place))


def relocate(x: Tensor, place: Place) -> None:
    """Move the handle `x` itself, with the gradient that it has gathered."""
    if is_symbolic(x) or x._place is place:
        return
    catch_up()
    with untraced(grad_enabled=False):
        rebind(x, moved(x, place))
        if (node := x._edge or x._parked) is not None and node.grad is not None:
            node.grad = moved(node.grad, place)


def _on_device(name: str) -> list[AtomicBlock]:
    return [on(name)]


class Device(str, AtomicBlock):
    """A device as PyTorch names it: a string with a `type` and an `index`.

    As a context manager it is the current device of this thread.
    """

    type: str
    index: Any

    def __new__(cls, type: PlaceLike = None, index: int | None = None) -> Device:
        numbered = index is not None and type in ("gpu", "cuda")
        on_gpu = (place := named(index if numbered else type)).is_gpu_place()
        device = super().__new__(cls, f"cuda:{place.index}" if on_gpu else "cpu")
        device.type, device.index = ("cuda", place.index) if on_gpu else ("cpu", None)
        return device

    @property
    def _guard(self) -> Guard:
        return vars(self).setdefault("guard", Guard(functools.partial(_on_device, str(self))))

    def entering(self) -> Steps:
        return self._guard.entering()

    def leaving(self) -> Steps:
        return self._guard.leaving()

    @property
    def entered(self) -> Device:
        return self


@public(method=True)
def get_device(input: Tensor | None = None) -> Any:
    """Return the current device's name, or a tensor's device number, which is -1 on the CPU.

    >>> paddle.get_device()
    'cpu'
    """
    if input is None:
        return state.place.label
    return GPU.index if input._place is GPU else -1


@method
def cpu(self: Tensor) -> Tensor:
    """Return a copy in main memory, or this tensor if it is there already."""
    return moved(self, CPU)


@method
def cuda(self: Tensor, device_id: PlaceLike = None, blocking: bool = True) -> Tensor:
    """Return a copy on the GPU, or this tensor if it is there already. `blocking` is a hint."""
    if (place := as_place("gpu" if device_id is None else device_id)) is not GPU:
        raise ValueError(f"cuda: expected a GPU, got {device_id!r}. Use cpu().")
    return moved(self, place)


@method
def pin_memory(self: Tensor, blocking: bool = True) -> Tensor:
    """Return this tensor in main memory. CuPy pins what it uploads by itself."""
    check_pinning(True)
    return moved(self, CPU)


@method
def to(
    self: Tensor,
    *args: Any,
    device: PlaceLike = None,
    dtype: DTypeLike | None = None,
    blocking: bool | None = None,
    non_blocking: bool | None = None,
    copy: bool = False,
    other: Tensor | None = None,
) -> Tensor:
    """Convert to a device, a dtype or both, or to those of another tensor.

    If nothing changes, the result is this tensor itself. As in Paddle, it is a copy if `copy` is
    set, or if the dtype is given by its name or as NumPy's.
    """
    if (
        len(args) == 1
        and type(dtype_given := args[0]) is dtypes.DType
        and not copy
        and device is None
    ):
        return ops.cast(self, dtype_given)
    switches = [arg for arg in args if isinstance(arg, bool)]  # blocking, then copy
    for arg in (*args, other):
        if isinstance(arg, Tensor):
            dtype, device = arg.dtype, arg._place
        elif isinstance(arg, dtypes.DType | np.dtype | type) or (
            isinstance(arg, str) and arg.lower() in (*dtypes.BY_NAME, "uint16")
        ):
            dtype = arg.lower() if isinstance(arg, str) else arg
        elif arg is not None and not isinstance(arg, bool):
            device = arg
    result = self if dtype is None else ops.cast(self, dtype)
    result = result if device is None else moved(result, as_place(device))
    copies = copy or any(switches[1:]) or not isinstance(dtype, dtypes.DType | None)
    return distinct(result, self) if copies else result


Tensor.device = property(lambda self: Device(self._place), doc="Its place, as PyTorch names it.")
Tensor.is_cuda = property(lambda self: self._place is GPU, doc="Whether it is on the GPU.")


# Paddle's op types.


def _transfer(name: str, **facts: Any) -> Native[[Tensor, int], Tensor]:
    """Declare a copy between a model's devices. Ours runs on one, so the destination is a hint."""

    def body(x: Tensor, dst_place_type: int) -> Tensor:
        return copy_op(x)

    return native(name, saved=False, **facts)(body)


memcpy_native = _transfer("memcpy")
memcpy_d2h_native = _transfer("memcpy_d2h")
memcpy_h2d_native = _transfer("memcpy_h2d")


@native(legacy=None, saved=False)
def copy_to_native(x: Tensor, place: PlaceAttribute, blocking: bool = True) -> Tensor:
    """`blocking` is a hint."""
    result = placed(x, place)
    return copy_op(x) if result is x else result
