"""Messages between two ranks, which notice when the other has ended.

A rank that waits asks its peer once, on a second communicator, to say when it ends. The answer
travels with the peer's ordinary messages, so it arrives after all of them.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from typing import Any

from oarlock.core.tensor import Array

ENDED = 1000  # the answer's tag, which is no dtype's code
ASKING_AFTER = 0.1  # seconds


class Messages:
    def __init__(self, mpi: Any, handle: Any, side: Any) -> None:
        self._mpi, self._handle, self._side = mpi, handle, side
        self._asked = {handle.rank}
        self._ended: dict[int, int] = {}  # by peer, the receive that took its answer
        self._numbers = itertools.count()

    def answer(self) -> None:
        """For a rank whose program has ended, to call while it waits for the others."""
        while self._side.Iprobe(status=(status := self._mpi.Status())):
            self._side.Recv(bytearray(), status.source)
            self._handle.Isend(b"", status.source, ENDED).Free()

    def _waiting_for(self, peers: list[int]) -> Callable[[], bool]:
        """A test for whether the wait has grown long, in which case they have been asked."""
        start = time.monotonic()

        def is_long() -> bool:
            if time.monotonic() - start < ASKING_AFTER:
                return False
            for peer in set(peers) - self._asked:
                self._asked.add(peer)
                self._side.Isend(b"", peer).Free()
            return True

        return is_long

    def _error(self, call: str, peers: list[int]) -> Exception:
        names = self._handle.group.Translate_ranks(peers, self._mpi.COMM_WORLD.group)
        return RuntimeError(
            f"{call}: rank {', '.join(map(str, names))} is at the end of its program. Each send "
            "needs a recv, and each recv a send."
        )

    def send(self, words: Array, peer: int, tag: int) -> Callable[[], bool]:
        request, is_long = self._handle.Isend(words, peer, tag), self._waiting_for([peer])

        def has_left() -> bool:
            has_ended = is_long() and (peer in self._ended or self._handle.Iprobe(peer, ENDED))
            if not (done := request.Test()) and has_ended:
                raise self._error("send", [peer])
            return done

        return has_left

    def receive(self, words: Array, peer: int | None) -> Callable[[], Any]:
        """A function that returns MPI's status once the message is there."""
        mpi, handle, number = self._mpi, self._handle, next(self._numbers)
        peers = [n for n in range(handle.size) if n != handle.rank] if peer is None else [peer]
        source, is_long = mpi.ANY_SOURCE if peer is None else peer, self._waiting_for(peers)
        request = handle.Irecv(words, source, mpi.ANY_TAG)

        def status_of() -> Any:
            nonlocal request
            if request.Test(status := mpi.Status()):
                if status.tag != ENDED:
                    return status
                self._ended[status.source] = number
                request = handle.Irecv(words, source, mpi.ANY_TAG)
            if all(self._ended.get(n, number + 1) <= number for n in peers):
                request.Cancel()
                if request.Wait(status) and not status.Is_cancelled():
                    return status
                raise self._error("recv", peers)
            is_long()
            return None

        return status_of
