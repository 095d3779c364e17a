"""Where tensors live.

Note [Places]
A tensor's place is the type of its array: NumPy's or CuPy's. An op runs where its operands are, and
one without operands on `state.place`. A public op, a step of backward and a plan set that to the
place of their tensors while they run, so what they make on the way lands beside those. A 0-d
operand on the host may join operands on the GPU, as a Python number does. Graphs have no place.

The CPU is always there, and another place joins `accelerators` when a program first names it. Until
one has, no tensor can be elsewhere, so the paths of every small op do not look for one that is.
A process computes on one card at a time. `GPU` is that one, with the index that was last named.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from oarlock.core import backend
from oarlock.core.devices import Device
from oarlock.core.errors import DeviceError
from oarlock.core.interrupts import AtomicBlock
from oarlock.core.locks import cached_property
from oarlock.core.state import State, scoped, state

accelerators: list[Place] = []


class Place:
    """The name of a device."""

    kind = "cpu"
    index = 0

    @cached_property
    def device(self) -> Device:
        return backend.device(self.kind if self is GPU else as_place(self).kind)

    def __getstate__(self) -> dict[str, int] | None:
        return {"index": self.index} if self.index else None

    def is_cpu_place(self) -> bool:
        return self.kind == "cpu"

    def is_gpu_place(self) -> bool:
        return self.kind == "gpu"

    def is_xpu_place(self) -> bool:
        return False

    is_custom_place = is_cuda_pinned_place = is_xpu_pinned_place = is_ipu_place = is_xpu_place

    def gpu_device_id(self) -> int:
        return self.index

    def set_place(self, place: PlaceLike) -> None:
        """Make a blank ``Place()`` name that device."""
        if type(self) is not Place:
            raise TypeError(f"set_place: {self} cannot change. Make a new core.Place().")
        found = as_place(place)
        self.kind, self.index = found.kind, found.index

    def _equals(self, other: object) -> bool:
        return self == other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and (self.kind, self.index) == (other.kind, other.index)

    def __hash__(self) -> int:
        return hash(self.kind)

    @property
    def label(self) -> str:
        return f"gpu:{self.index}" if self.kind == "gpu" else "cpu"

    def __repr__(self) -> str:
        return f"Place({self.label})"


class CPUPlace(Place):
    """The processor and main memory."""


class CUDAPlace(Place):
    """An NVIDIA GPU. Asking for one that cannot be used raises, and says what is missing."""

    kind = "gpu"

    def __init__(self, device_id: int = 0) -> None:
        self.index = operator.index(device_id)
        backend.gpus().check(self.index)

    def get_device_id(self) -> int:
        return self.index


CPU, GPU = CPUPlace(), object.__new__(CUDAPlace)
PlaceLike = Place | str | int | None
State.place = CPU


def _parse(place: PlaceLike) -> int | None:
    """A GPU's index, or None for the CPU."""
    name = f"gpu:{place}" if type(place) is int else getattr(place, "label", place)
    found = re.fullmatch(r"cpu(?::0)?|(gpu|cuda)(?::(\d+))?", str(name).lower())
    if found is None:
        raise ValueError(f"the device {place!r} is not supported. Use 'cpu' or 'gpu'.")
    if found[2] or not found[1]:
        return int(found[2]) if found[1] else None
    return GPU.index if accelerators else backend.gpus().default()


def gpu_index(place: PlaceLike) -> int:
    """The index of that GPU, or of the one in use. This does not take the card."""
    if (index := _parse("gpu" if place is None else place)) is None:
        raise ValueError(f"expected a GPU, got {place!r}.")
    backend.gpus().check(index)
    return index


def named(place: PlaceLike) -> Place:
    """As `as_place`, for a question or a label: it takes no card."""
    return state.place if place is None else CPU if (n := _parse(place)) is None else CUDAPlace(n)


def as_place(place: PlaceLike) -> Place:
    """`CPU` or `GPU`, from a place, a device's name or a GPU's number. None is the current one."""
    if place is None:
        return state.place
    if (index := _parse(place)) is None:
        return CPU
    if not accelerators or index != GPU.index:
        backend.gpus().check(index)
        GPU.device.take(index)
        GPU.index, accelerators[:] = index, [GPU]
    return GPU


def set_current(place: PlaceLike) -> Place:
    """Set where new tensors go, for the whole process and whatever block this thread is in."""
    State.place = place = as_place(place)
    if "place" in vars(state):
        state.place = place
    return place


def on(place: PlaceLike) -> AtomicBlock:
    """A block in which this thread's new tensors go to that place. None changes nothing."""
    return scoped() if place is None else scoped(place=as_place(place))


def accelerator_of(data: Any) -> Place | None:
    """The place of an array that is not in main memory, and None for anything else."""
    for place in accelerators:
        if place.device.holds(data):
            return place
    return None


def place_of(data: Any) -> Place:
    """The place of an array. A graph's value counts as being on the current one."""
    return CPU if type(data) is np.ndarray else accelerator_of(data) or state.place


def common_place(operands: Iterable[Any]) -> Place:
    """Where an op on these arrays and numbers runs."""
    place = elsewhere = on_host = shaped = None
    for x in operands:
        if type(x) is np.ndarray:
            on_host, shaped = x, x if x.ndim else shaped
        elif accelerators and (found := accelerator_of(x)):
            place, elsewhere = found, x
    if place is None or elsewhere is None:
        return state.place if on_host is None else CPU
    if shaped is not None:
        raise DeviceError(
            f"got a tensor of shape {list(elsewhere.shape)} on {place} and one of shape "
            f"{list(shaped.shape)} on {CPU}. Move one with .cuda() or .cpu()."
        )
    return place


def move(array: Any, place: Place) -> Any:
    """The array if it is there already, and otherwise a row-major copy that is."""
    if type(array) is np.ndarray:
        return array if place is CPU else place.device.upload(array)
    if place is CPU and (source := accelerator_of(array)):
        return source.device.download(array)
    return array
