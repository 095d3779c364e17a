"""Where tensors live."""

from __future__ import annotations


class Place:
    """A device. The processor is the only one."""

    def is_cpu_place(self) -> bool:
        return True

    def is_gpu_place(self) -> bool:
        return False

    is_xpu_place = is_custom_place = is_cuda_pinned_place = is_gpu_place

    def _equals(self, other: object) -> bool:
        return self == other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place)

    def __hash__(self) -> int:
        return hash(Place)

    def __repr__(self) -> str:
        return "Place(cpu)"


class CPUPlace(Place):
    """The processor and main memory."""


CPU = CPUPlace()
PlaceLike = Place | str | None


def as_place(place: PlaceLike) -> Place:
    """Read a place or a device name; None is the current device."""
    if place is None or isinstance(place, Place):
        return CPU
    if isinstance(place, str) and place.lower() in ("cpu", "cpu:0"):
        return CPU
    raise ValueError(f"the device {place!r} is not available in this build. Use 'cpu'.")
