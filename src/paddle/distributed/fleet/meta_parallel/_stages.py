"""Messages between the stages of a pipeline: nests of tensors, whose shapes may change."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.collectives import communicator
from oarlock.collectives.communicator import Communicator, poll
from oarlock.core.dtypes import as_dtype
from oarlock.core.places import move
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, array_of, edge_of, wrap
from oarlock.core.trees import tree_map


class _Announced:
    """Stands for a tensor that follows."""

    def __init__(self, x: Tensor) -> None:
        self.shape, self.dtype, self.is_trained = x._shape, x.dtype.label, edge_of(x) is not None


class Stages:
    """A send does not wait, so two stages may send to each other at once."""

    def __init__(self, ranks: Communicator) -> None:
        self.ranks = ranks.subgroup(range(ranks.size))  # apart from the program's own messages
        self._sending: list[Callable[[], bool]] = []

    def _have_left(self) -> bool:
        ended = [test for test in self._sending if test()]
        communicator.transfers.difference_update(ended)
        self._sending = [test for test in self._sending if test not in ended]
        return not self._sending

    def send(self, nest: Any, stage: int) -> None:
        arrays: list[Array] = []

        def announce(x: Any) -> Any:
            if not isinstance(x, Tensor):
                return x
            arrays.append(np.array(array_of(x), order="C"))
            return _Announced(x)

        head = np.frombuffer(pickle.dumps(tree_map(announce, nest)), np.uint8)
        for array in (np.array([head.size]), head, *arrays):
            self._sending.append(test := self.ranks.send(array, stage))
            communicator.transfers.add(test)
        self._have_left()

    def receive(self, stage: int) -> Any:
        def take(shape: Any, dtype: Any) -> Array:
            arrived = self.ranks.receive(array := np.empty(shape, dtype), stage)
            poll(arrived, self.ranks.patience, f"a message from stage {stage}")
            return array

        def fetch(x: Any) -> Any:
            if not isinstance(x, _Announced):
                return x
            tensor = wrap(move(take(x.shape, as_dtype(x.dtype).numpy), state.place))
            tensor.stop_gradient = not x.is_trained
            return tensor

        return tree_map(fetch, pickle.loads(take(take(1, np.int64)[0], np.uint8).tobytes()))

    def finish(self) -> None:
        poll(self._have_left, self.ranks.patience, "a message to another stage")
