"""Rebuilding objects of the program's own classes, without calling any of their code."""

from __future__ import annotations

import abc
import argparse
import collections
import enum
import sys
import types
from typing import Any

# The classes of Python's library that a plain class may derive from, the most special first.
BASES = (collections.OrderedDict, dict, list, tuple, types.SimpleNamespace, object)
ALSO_BASES = (argparse.Namespace, argparse._AttributeHolder, abc.ABC)
IMMUTABLE = 1 << 8  # the flag of a type that is written in C
NATIVE_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
NOT_THE_PROGRAMS = sys.stdlib_module_names | {"oarlock"}
# With one of these, an object is more than its attributes, or acts when it is merely held.
HOOKS = {
    *("__new__", "__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__"),
    *("__setstate__", "__del__", "__class__", "__getattribute__", "__getattr__"),
}


def find(module: str, name: str) -> type | None:
    """The plain class of that name, if its module has been imported."""
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        if type(found) not in (types.ModuleType, type, abc.ABCMeta):
            return None
        found = vars(found).get(part)
    return found if is_plain(found) else None


def is_plain(kind: Any) -> bool:
    if type(kind) is type and kind.__flags__ & IMMUTABLE:  # quickly, for numbers and text
        return False
    if type(kind) is enum.EnumType:
        own = [base for base in kind.__mro__ if base.__module__ not in ("enum", "builtins")]
        return not any({"__hash__", "__eq__", "__getattribute__"} & vars(c).keys() for c in own)
    if type(kind) not in (type, abc.ABCMeta) or kind in (*BASES, *ALSO_BASES):
        return False
    return all(base in (*BASES, *ALSO_BASES) or _is_passive(base) for base in kind.__mro__)


def _is_passive(kind: type) -> bool:
    members, package = vars(kind), kind.__module__.partition(".")[0]
    if package == "typing":  # Generic
        return kind.__name__ == "Generic"
    in_python = "__module__" in members and not kind.__flags__ & IMMUTABLE
    hooks = HOOKS & members.keys()
    if issubclass(kind, tuple) and "_fields" in members:  # namedtuple wrote these
        hooks -= {"__new__", "__getnewargs__"}
    if issubclass(kind, dict):  # settings whose keys are also attributes
        hooks -= {"__getattr__"}
    if getattr(members.get("__setstate__"), "__module__", "") == "dataclasses":
        hooks -= {"__setstate__"}
    if any(type(x) in NATIVE_METHODS and x.__objclass__ is kind for x in members.values()):
        return False  # it is written in C all the same
    return in_python and not hooks and package not in NOT_THE_PROGRAMS


def base_of(kind: type) -> Any:
    return next(base for base in BASES if issubclass(kind, base))


def member(kind: Any, value: Any) -> Any:
    """An enum's member by its value, or None if only the class's own code could find it."""
    for item in kind.__members__.values():
        if type(item._value_) is type(value) and item._value_ == value:
            return item
    combines = issubclass(kind, enum.Flag) and kind._missing_.__module__ == "enum"
    return kind(value) if combines and type(value) is int and value.bit_length() <= 64 else None


def new(kind: Any, args: tuple[Any, ...], bare: bool) -> Any:
    """An object without attributes, or None if the file asks for the class's `__init__`."""
    base = base_of(kind)
    if base is tuple:
        is_named = bare and len(getattr(kind, "_fields", ())) == len(args) > 0
        return tuple.__new__(kind, args) if is_named else None
    return base.__new__(kind) if not args and (bare or kind.__init__ is base.__init__) else None


def set_state(target: Any, state: Any) -> None:
    kind = type(target)
    if type(state) is list and hasattr(kind, "__dataclass_fields__"):  # frozen, with slots
        state = None, dict(zip(kind.__dataclass_fields__, state, strict=True))
    attributes, slots = state if type(state) is tuple else (state, {})
    if not (attributes is None or type(attributes) is dict) or type(slots) is not dict:
        raise ValueError(f"the state of a {kind.__name__} is unreadable")
    if attributes is not None:
        object.__getattribute__(target, "__dict__").update(attributes)
    known = _slots(kind)
    for name, value in slots.items():
        known[name].__set__(target, value)


def _slots(kind: type) -> dict[str, Any]:
    members = {name: x for base in reversed(kind.__mro__) for name, x in vars(base).items()}
    return {k: x for k, x in members.items() if type(x) is types.MemberDescriptorType}


def map_attributes(target: Any, function: Any) -> None:
    """Replace the value of each attribute with the function's result for it."""
    for name, slot in _slots(type(target)).items():
        try:
            value = slot.__get__(target)
        except AttributeError:  # it was never set
            continue
        if name != "__dict__":
            slot.__set__(target, function(value))
    if type(target).__dictoffset__:
        attributes = object.__getattribute__(target, "__dict__")
        attributes.update({name: function(value) for name, value in attributes.items()})
