"""Updates in place that wait, so that a GPU runs all of one kind in one launch."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from oarlock.core.devices import Device
from oarlock.ir.expression import Expression


class UpdateQueue:
    """An update that shares an array with an earlier one, which either writes, has a later turn."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._calls: dict[tuple[int, Expression], list[Any]] = defaultdict(list)
        self._written: dict[int, int] = {}  # the last turn, by address
        self._used: dict[int, int] = {}

    def add(self, expression: Expression, *operands: Any) -> None:
        addresses = [x.data.ptr for x in operands if self._device.holds(x)]
        targets = addresses[: len(expression.outputs)]
        earlier = [self._used.get(x, 0) for x in targets]
        turn = 1 + max(earlier + [self._written.get(x, 0) for x in addresses])
        self._written.update(dict.fromkeys(targets, turn))
        self._used.update({x: max(turn, self._used.get(x, 0)) for x in addresses})
        self._calls[turn, expression].append(operands)

    def run(self) -> None:
        for (_, expression), calls in sorted(self._calls.items(), key=lambda item: item[0][0]):
            if self._device.can_fuse(expression):
                self._device.together(expression, calls, in_place=True)
            else:
                for operands in calls:
                    self._device.update(expression)(*operands)
