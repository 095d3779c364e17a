"""Scopes: the values of parameters and other state, by name.

A tensor that Programs use as state always holds its value in the current scope. Changing scope
puts those values aside, and brings back the ones that the new scope had.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.core.arrays import beside
from oarlock.core.modes import untraced
from oarlock.core.places import CPU, PlaceLike, as_place, move
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, memory_of, wrap
from oarlock.ir.sizes import Size
from oarlock.ops.define.writes import rebind
from oarlock.ops.tensor.conversion import to_numpy
from oarlock.ops.tensor.creation import read_array

named: weakref.WeakValueDictionary[str, Tensor] = weakref.WeakValueDictionary()  # all state


def replace(x: Tensor, array: Array) -> None:
    """Give `x` another array. The old one is left as it is, because a scope may hold it."""
    with untraced(grad_enabled=False):
        rebind(x, wrap(array))


def fitted(x: Tensor, value: Any) -> Array:
    """A copy of `value` that can replace the elements of `x`."""
    array = read_array(move(value._data, CPU) if isinstance(value, Tensor) else np.asarray(value))
    if array.shape != x._shape or array.dtype != x._data.dtype:
        raise ValueError(f"{x.name} is {Spec.of(x._data)}, but its new value is {Spec.of(array)}.")
    return beside(array, x._data)


class DenseTensor:
    """An array that a Scope holds."""

    def __init__(self) -> None:
        self._tensor = wrap(np.empty(0, np.float32))
        self._scope: Scope | None = None  # set if it is the state of a Program

    def set(self, array: Any, place: PlaceLike) -> None:
        as_place(place)
        if self._scope is None:
            self._tensor = wrap(read_array(np.asarray(array)))
            return
        with scope_guard(self._scope):
            replace(self._tensor, fitted(self._tensor, array))

    def shape(self) -> list[Size]:
        return list(self._tensor._shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        with scope_guard(self._scope or global_scope()), untraced():
            return np.asarray(to_numpy(self._tensor), dtype)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """It is saved as its array."""
        return np.asarray(self).__reduce_ex__(protocol)


class _Variable:
    def __init__(self) -> None:
        self._tensor = DenseTensor()

    def get_tensor(self) -> DenseTensor:
        return self._tensor


class Scope:
    """Arrays by name. Programs that run in different scopes train different values."""

    def __init__(self) -> None:
        self._variables: dict[str, _Variable] = {}
        self._aside: list[tuple[weakref.ref[Tensor], Array]] = []

    def var(self, name: str) -> _Variable:
        """The variable of this name, made if it is new."""
        return self.find_var(name) or self._variables.setdefault(name, _Variable())

    def local_var_names(self) -> list[str]:
        return [*named, *self._variables]

    def erase(self, names: Sequence[str]) -> None:
        """Forget the variables that `var` made. State lives as long as its Program does."""
        for name in names:
            self._variables.pop(name, None)

    def find_var(self, name: str) -> _Variable | None:
        """The variable of this name, or None."""
        if (tensor := named.get(name)) is None:
            return self._variables.get(name)
        variable = _Variable()
        variable._tensor._tensor, variable._tensor._scope = tensor, self
        return variable


_current = [Scope()]


def global_scope() -> Scope:
    """The scope that Programs run in."""
    return _current[0]


def _enter(scope: Scope) -> None:
    if scope is global_scope():
        return
    global_scope()._aside = [(weakref.ref(x), memory_of(x)) for x in named.values()]
    for reference, array in scope._aside:
        if (x := reference()) is not None and x._data is not array:
            replace(x, array)
    _current[0], scope._aside = scope, []


@contextlib.contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    """Make this the global scope for a block."""
    if not isinstance(scope, Scope):
        raise TypeError(f"scope_guard: expected a Scope, got {type(scope).__name__}.")
    outer = global_scope()
    _enter(scope)
    try:
        yield
    finally:
        _enter(outer)
