"""Where tensors live.

Note [Places]
A tensor's place is the type of its array: NumPy's or CuPy's. An op runs where its operands are, and
one without operands on `state.place`. A public op, a step of backward and a plan set that to the
place of their tensors while they run, so what they make on the way lands beside those. A 0-d
operand on the host may join operands on the GPU, as a Python number does. Graphs have no place.
"""

from __future__ import annotations

import contextlib
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from oarlock.core import backend
from oarlock.core.errors import DeviceError
from oarlock.core.state import State, scoped, state

gpu_in_use = False  # until it is, nothing asks where an array is
device_array: Any = None  # then CuPy's array class
on_first_use: list[Callable[[], None]] = []


class Place:
    """A device."""

    kind = "cpu"

    def is_cpu_place(self) -> bool:
        return self.kind == "cpu"

    def is_gpu_place(self) -> bool:
        return self.kind == "gpu"

    def is_xpu_place(self) -> bool:
        return False

    is_custom_place = is_cuda_pinned_place = is_xpu_place

    def gpu_device_id(self) -> int:
        return 0

    def _equals(self, other: object) -> bool:
        return self == other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.kind == other.kind

    def __hash__(self) -> int:
        return hash(self.kind)

    @property
    def label(self) -> str:
        return "gpu:0" if self.kind == "gpu" else "cpu"

    def __repr__(self) -> str:
        return f"Place({self.label})"


class CPUPlace(Place):
    """The processor and main memory."""


class CUDAPlace(Place):
    """An NVIDIA GPU. Asking for one that cannot be used raises, and says what is missing."""

    kind = "gpu"

    def __init__(self, device_id: int = 0) -> None:
        _start_gpu(operator.index(device_id))

    def get_device_id(self) -> int:
        return 0


CPU, GPU = CPUPlace(), object.__new__(CUDAPlace)
PlaceLike = Place | str | int | None
State.place = CPU


def _start_gpu(index: int) -> None:
    global gpu_in_use, device_array
    if gpu_in_use and index == 0:
        return
    backend.gpus().check(index)
    device_array, gpu_in_use = backend.gpu().xp.ndarray, True
    for forget in on_first_use:
        forget()


def as_place(place: PlaceLike) -> Place:
    """`CPU` or `GPU`, from a place, a device's name or a GPU's number. None is the current one."""
    if place is None:
        return state.place
    name = f"gpu:{place}" if type(place) is int else getattr(place, "label", place)
    found = re.fullmatch(r"cpu(?::0)?|(gpu|cuda)(?::(\d+))?", str(name).lower())
    if found is None:
        raise ValueError(f"the device {place!r} is not supported. Use 'cpu' or 'gpu'.")
    if not found[1]:
        return CPU
    _start_gpu(int(found[2] or 0))
    return GPU


def set_current(place: PlaceLike) -> Place:
    """Set where new tensors go, for the whole process and whatever block this thread is in."""
    State.place = place = as_place(place)
    if "place" in vars(state):
        state.place = place
    return place


def on(place: PlaceLike) -> contextlib.AbstractContextManager[None]:
    """A block in which this thread's new tensors go to that place. None changes nothing."""
    return contextlib.nullcontext() if place is None else scoped(place=as_place(place))


def place_of(data: Any) -> Place:
    """The place of an array. A graph's value counts as being on the current one."""
    if type(data) is np.ndarray:
        return CPU
    return GPU if type(data) is device_array else state.place


def common_place(operands: Iterable[Any]) -> Place:
    """Where an op on these arrays and numbers runs."""
    on_gpu = on_host = shaped = None
    for x in operands:
        if type(x) is device_array:
            on_gpu = x
        elif type(x) is np.ndarray:
            on_host, shaped = x, x if x.ndim else shaped
    if on_gpu is None:
        return state.place if on_host is None else CPU
    if shaped is not None:
        raise DeviceError(
            f"got a tensor of shape {list(on_gpu.shape)} on {GPU} and one of shape "
            f"{list(shaped.shape)} on {CPU}. Move one with .cuda() or .cpu()."
        )
    return GPU


def move(array: Any, place: Place) -> Any:
    """The array if it is there already, and otherwise a row-major copy that is."""
    if place is CPU:
        return array.get() if type(array) is device_array else array
    return backend.gpu().upload(array) if type(array) is np.ndarray else array
