"""Dropping what a function saves for backward, and running it again when that is needed.

The tape is recorded as usual, with an empty slot for each saved tensor. The first slot that
backward opens runs the function again, which fills them all in order.
"""

from __future__ import annotations

import contextlib
import random
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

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
    named = get_rng_state_tracker().get_states_tracker()
    return [current_state()], named, np.random.get_state(), random.getstate()


def _set_streams(default: Any, named: Any, of_numpy: Any, of_python: Any) -> None:
    generator.set_state(default[0])
    get_rng_state_tracker().set_states_tracker(named)
    if of_numpy is not None:
        np.random.set_state(of_numpy)
    if of_python is not None:
        random.setstate(of_python)


@contextlib.contextmanager
def switch_rng_state_tracker(
    rng_state: Any,
    tracker: Any,
    numpy_state: Any = None,
    random_state: Any = None,
    custom_state: Any = None,
    custom_get_state_func: Callable[[], Any] | None = None,
    custom_set_state_func: Callable[[Any], Any] | None = None,
) -> Iterator[None]:
    """A block that draws from earlier states of the random streams, and then puts them back."""
    with contextlib.ExitStack() as stack:
        stack.callback(_set_streams, *_streams())
        _set_streams(rng_state, tracker, numpy_state, random_state)
        if custom_state is not None and custom_get_state_func and custom_set_state_func:
            stack.callback(custom_set_state_func, custom_get_state_func())
            custom_set_state_func(custom_state)
        yield


def check_recompute_necessary(inputs: Sequence[Any]) -> None:
    """Warn if there are tensors among a function's arguments, and none needs a gradient."""
    flat = [x for item in inputs for x in (item if isinstance(item, tuple) else [item])]
    tensors = [x for x in flat if isinstance(x, Tensor)]
    if tensors and all(edge_of(x) is None for x in tensors):
        warnings.warn("recompute: none of the arguments needs a gradient.", stacklevel=2)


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

        hooks = keep, lambda saved: saved.restore("recompute", None)
        with (
            switch_rng_state_tracker(*self.streams) if self.streams else contextlib.nullcontext(),
            scoped(grad_enabled=True, saved_hooks=hooks, autocast=self.autocast),
        ):
            self.function(*args, **kwargs)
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

    Random ops, NumPy and `random` repeat their draws, unless ``preserve_rng_state=False``.
    `use_reentrant` and `offload_indices` are hints. Under ``full_graph=True`` this is a plain call.

    >>> from paddle.distributed.fleet.utils import recompute
    >>> x = paddle.to_tensor([3.0], stop_gradient=False)
    >>> recompute(lambda x: (2 * x).square(), x).backward()
    >>> x.grad.tolist()
    [24.0]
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
