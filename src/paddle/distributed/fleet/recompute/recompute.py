"""Dropping what a function saves for backward, and running it again when that is needed.

The tape is recorded as usual, with an empty slot for each saved tensor. The first slot that
backward opens runs the function again, which fills them all in order.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock.autograd.saved import Saved
from oarlock.core.errors import GradientError
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, edge_of
from oarlock.core.trees import tree_map
from oarlock.ops.random.generator import generator
from paddle.distributed.fleet.layers.mpu.random import current_state, get_rng_state_tracker


class _Slot:
    saved: Saved | None = None

    def __init__(self, x: Tensor) -> None:
        self.spec = x._shape, x.dtype


class _Input:
    def __init__(self, x: Tensor) -> None:
        self.saved, self.edge = Saved(x), edge_of(x)


def _streams() -> Any:
    return current_state(), get_rng_state_tracker().get_states_tracker()


def _set_streams(default: Any, named: Any) -> None:
    generator.set_state(default)
    get_rng_state_tracker().set_states_tracker(named)


class _Replay:
    def __init__(self, function: Callable[..., Any], arguments: Any, same_draws: bool) -> None:
        self.function, self.streams = function, _streams() if same_draws else None
        self.arguments = tree_map(lambda x: _Input(x) if isinstance(x, Tensor) else x, arguments)
        self.autocast = state.autocast  # backward runs outside the block that set it
        self.slots: list[weakref.ref[_Slot]] = []

    def pack(self, x: Tensor) -> _Slot:
        self.slots.append(weakref.ref(slot := _Slot(x)))
        return slot

    def unpack(self, slot: _Slot) -> Tensor:
        if slot.saved is None:
            self.run()
        assert slot.saved is not None
        return slot.saved.restore("recompute", None)

    def run(self) -> None:
        args, kwargs = tree_map(
            lambda x: x.saved.restore("recompute", x.edge) if isinstance(x, _Input) else x,
            self.arguments,
        )
        again: list[tuple[Any, Saved]] = []

        def keep(x: Tensor) -> Saved:
            again.append(((x._shape, x.dtype), saved := Saved(x)))
            return saved

        now, hooks = _streams(), (keep, lambda saved: saved.restore("recompute", None))
        try:
            _set_streams(*self.streams or now)
            with scoped(grad_enabled=True, saved_hooks=hooks, autocast=self.autocast):
                self.function(*args, **kwargs)
        finally:
            if self.streams:
                _set_streams(*now)
        pairs = [(slot, found) for ref, found in zip(self.slots, again) if (slot := ref())]
        if len(again) != len(self.slots) or any(slot.spec != spec for slot, (spec, _) in pairs):
            raise GradientError(
                "recompute: the function ran other ops the second time. It must depend only on "
                "its arguments and parameters."
            )
        for slot, (_, saved) in pairs:
            slot.saved = saved


def recompute(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Return ``function(*args, **kwargs)``, keeping only its arguments until backward.

    Random ops repeat their draws, unless ``preserve_rng_state=False``. `use_reentrant` and
    `offload_indices` are hints. Under ``full_graph=True`` this is a plain call.
    """
    same_draws = kwargs.pop("preserve_rng_state", True)
    for hint in ("use_reentrant", "offload_indices"):
        kwargs.pop(hint, None)
    if not state.grad_enabled or state.mode.traces:
        return function(*args, **kwargs)
    replay = _Replay(function, (args, kwargs), same_draws)
    with scoped(saved_hooks=(replay.pack, replay.unpack)):
        return function(*args, **kwargs)


def recompute_sequential(ctx: Mapping[str, Any], functions: Sequence[Any], *args: Any) -> Any:
    """Run the functions in turn, in ``ctx["segments"]`` runs that are each recomputed."""
    steps = list(functions)
    size = max(len(steps) // ctx.get("segments", 1), 1)

    def run(start: int, *values: Any) -> Any:
        for step in steps[start : start + size]:
            values = (step(*values),)
        return values[0]

    for start in range(0, len(steps), size):
        same_draws = ctx.get("preserve_rng_state", True)
        args = (recompute(run, start, *args, preserve_rng_state=same_draws),)
    return args[0]
