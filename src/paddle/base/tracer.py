"""The switches of eager mode, as the one object through which libraries read and set them."""

from __future__ import annotations

from typing import Any

from oarlock.core.places import Place, PlaceLike, set_current
from oarlock.core.state import state
from paddle.base.core import AmpLevel


class Tracer:
    """This thread's state. It records nothing: the name is Paddle's."""

    __slots__ = ()

    @property
    def _has_grad(self) -> bool:
        return state.grad_enabled

    @_has_grad.setter
    def _has_grad(self, enabled: bool) -> None:
        state.grad_enabled = bool(enabled)

    @property
    def _expected_place(self) -> Place:
        return state.place

    @_expected_place.setter
    def _expected_place(self, place: PlaceLike) -> None:
        set_current(place)

    @property
    def _amp_level(self) -> Any:
        """O0 wherever nothing is cast, as on a CPU."""
        return AmpLevel["O0" if state.autocast is None else state.autocast.level]

    @property
    def _amp_dtype(self) -> str:
        return "float32" if state.autocast is None else state.autocast.dtype.label

    _use_promote = True

    def _get_amp_op_list(self) -> tuple[set[str], set[str]]:
        """The white and the black list with which `auto_cast` casts as it does now."""
        policy = state.autocast
        return (set(), set()) if policy is None else (set(policy.narrow), set(policy.wide))
