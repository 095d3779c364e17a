"""Several streams of random numbers, switched by index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.places import PlaceLike
from oarlock.ops.random import generator
from paddle import _paths

_states: list[Any] = [None]  # the one in use is out of date until another takes over
_current = 0


def get_rng_state(device: PlaceLike = None, use_index: bool = False) -> list[Any]:
    """Return the generator's state, or with `use_index` the index of the stream in use."""
    return [_current] if use_index else generator.get_rng_state(device)


def set_rng_state(
    state_list: Sequence[Any], device: PlaceLike = None, use_index: bool = False
) -> None:
    """Set the generator's state, or with `use_index` go on with that stream where it stopped."""
    global _current
    if use_index:
        if len(state_list) != 1 or state_list[0] not in range(len(_states)):
            raise ValueError(
                f"set_rng_state: expected one index below {len(_states)}, got {state_list!r}."
            )
        _states[_current], _current = generator.get_rng_state(device), state_list[0]
        state_list = _states[_current]
    generator.set_rng_state(state_list, device)


def register_rng_state_as_index(
    state_list: Sequence[Any] | None = None, device: PlaceLike = None
) -> list[int]:
    """Start a stream from this state or the current one, switch to it, and return its index."""
    _states.append(state_list or generator.get_rng_state(device))
    set_rng_state([len(_states) - 1], device, use_index=True)
    return [_current]


_paths.complete(__name__)
