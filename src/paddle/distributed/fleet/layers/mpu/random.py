"""Further random streams, for what must differ among ranks that otherwise draw alike."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock.core.tensor import array_of
from oarlock.ops.random.generator import GeneratorState, first_key, generator
from paddle.distributed.communication.group import _ranks_of
from paddle.distributed.fleet.base.topology import model_group

MODEL_PARALLEL_RNG = "model_parallel_rng"


def current_state() -> GeneratorState:
    return GeneratorState(generator.initial_seed(), int(array_of(generator.state)))


class RNGStatesTracker:
    """Random streams by name."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.states_: dict[str, GeneratorState] = {}
        self.seeds_: set[int] = set()

    def add(self, name: str, seed: int) -> None:
        """Start a stream. Its name and its seed must both be new."""
        if name in self.states_ or seed in self.seeds_:
            raise ValueError(f"the stream {name!r} or the seed {seed} already exists.")
        self.seeds_.add(seed)
        self.states_[name] = GeneratorState(seed, int(first_key(seed)))

    def get_states_tracker(self) -> dict[str, GeneratorState]:
        return dict(self.states_)

    def set_states_tracker(self, states: dict[str, GeneratorState]) -> None:
        self.states_ = dict(states)

    @contextlib.contextmanager
    def rng_state(self, name: str = MODEL_PARALLEL_RNG) -> Iterator[None]:
        """A block whose random ops draw from that stream."""
        if name not in self.states_:
            raise ValueError(f"the stream {name!r} does not exist. Start it with add(name, seed).")
        outer = current_state()
        generator.set_state(self.states_[name])
        try:
            yield
        finally:
            self.states_[name] = current_state()
            generator.set_state(outer)


_tracker = RNGStatesTracker()


def get_rng_state_tracker() -> RNGStatesTracker:
    """Return the process's streams.

    A named stream lets dropout differ between ranks that otherwise draw alike.

    >>> from paddle.distributed.fleet import meta_parallel
    >>> tracker = meta_parallel.get_rng_state_tracker()
    >>> with tracker.rng_state("local_seed"):  # doctest: +SKIP
    ...     x = paddle.nn.functional.dropout(x)
    """
    return _tracker


def model_parallel_random_seed(seed: int | None = None) -> None:
    """Seed the default stream alike in the tensor-parallel group, and the parallel one apart.

    Without a `seed`, the group continues the stream of its first rank.
    """
    ranks = _ranks_of(model_group())
    if seed is None:
        generator.set_state(ranks.drain().broadcast_object(current_state(), 0))
        seed = generator.random()
    else:
        generator.manual_seed(seed)
    _tracker.reset()
    _tracker.add(MODEL_PARALLEL_RNG, seed + 1 + ranks.rank)
