"""How a layer holds its parameters, buffers, sublayers and hooks."""

from __future__ import annotations

import itertools
import types
import weakref
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

_hook_numbers = itertools.count()


class Members(OrderedDict[str, Any]):
    """A dict that copies its entries to its layer's `__dict__`, where reading them is quick.

    Programs edit `_sub_layers` and `_parameters` directly, so the dict keeps the two in step.
    """

    def __init__(self, owner: Any, entries: Any = ()) -> None:
        self._owner = weakref.ref(owner)
        super().__init__(entries)

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        owner = self._owner()
        if owner is not None and isinstance(name, str) and not hasattr(type(owner), name):
            vars(owner)[name] = value

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        if (owner := self._owner()) is not None:
            vars(owner).pop(name, None)

    def pop(self, key: str, *default: Any) -> Any:
        if default and key not in self:
            return default[0]
        value = self[key]
        del self[key]
        return value

    def popitem(self, last: bool = True) -> tuple[str, Any]:
        if not self:
            raise KeyError("there are no entries.")
        name = next(reversed(self) if last else iter(self))
        return name, self.pop(name)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def copy(self) -> Any:
        return OrderedDict(self)

    def __reduce__(self) -> Any:
        return OrderedDict, (), None, None, iter(self.items())


class HookRemoveHelper:
    """Adds a hook to a layer's table, and takes it out again with `remove`."""

    def __init__(
        self, hooks: OrderedDict[int, Any], hook: Any, prepend: bool, *flags: set[int]
    ) -> None:
        self._hooks, self._flags = hooks, flags
        self._hook_id = next(number for number in _hook_numbers if number not in hooks)
        hooks[self._hook_id] = hook
        hooks.move_to_end(self._hook_id, last=not prepend)
        for flagged in flags:
            flagged.add(self._hook_id)

    def remove(self) -> None:
        self._hooks.pop(self._hook_id, None)
        for flagged in self._flags:
            flagged.discard(self._hook_id)


def flags_of(hooks: str, flagged: str) -> property:
    """A read-only table of the hooks of one kind that have an option."""

    def flags(layer: Any) -> Mapping[int, bool]:
        numbers = getattr(layer, hooks).keys() & getattr(layer, flagged)
        return types.MappingProxyType(dict.fromkeys(numbers, True))

    return property(flags)
