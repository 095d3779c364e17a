"""Reading a pickle that may be damaged or hostile.

A list of allowed names is not enough for `pickle.Unpickler`. A few bytes can still ask for
``list(range(10**12))``, a memo of 32 GB, a tuple that takes years to hash, or a dtype whose state
makes NumPy read outside an array. So this runs the opcodes itself, and checks each call.
"""

from __future__ import annotations

import collections
import enum
import importlib
import math
import os
import pathlib
import pickle
import pickletools
import types
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

from oarlock.formats import plain_objects

MAX_NESTING = 1000  # of tuples, which CPython hashes and frees by recursion in C
WORK_PER_BYTE, FREE_WORK = 64, 1 << 20  # how far sharing may multiply what a file holds

_NAMES, _NUMBERS, _ITEMS = (str, type), (int, float), (list, tuple)

# What a file may name, and the types of the arguments that it may call each with.
INERT: dict[str, Any] = {
    **dict.fromkeys(["builtins.bool", "builtins.float", "builtins.str"], ()),
    "builtins.int": int,  # as a tensor's `size` is stored
    **dict.fromkeys(["builtins.list", "builtins.tuple", "builtins.set"], _ITEMS),
    "builtins.frozenset": _ITEMS,
    "builtins.dict": (),
    "builtins.bytes": (),
    "builtins.bytearray": bytes,
    "builtins.complex": _NUMBERS,
    "builtins.range": int,
    "builtins.slice": object,
    "builtins.getattr": (enum.EnumType, str),
    "collections.Counter": dict,
    "collections.OrderedDict": _ITEMS,
    "collections.defaultdict": (type, types.FunctionType),
    "collections.deque": (*_ITEMS, int),
    "argparse.Namespace": (),
    "types.SimpleNamespace": (),
    **{f"pathlib.{a}{b}Path": str for a in ("", "Pure") for b in ("", "Posix", "Windows")},
    **{f"datetime.{name}": object for name in "date datetime time timedelta timezone".split()},
    "decimal.Decimal": str,
    "fractions.Fraction": (int, str),
    "_codecs.encode": str,
    "numpy.dtype": (*_NAMES, int),
    "numpy.ndarray": (),
    **{f"numpy.{kind.__name__}": () for kind in np.sctypeDict.values()},
    "numpy._core.multiarray._reconstruct": object,
    "numpy._core.multiarray.scalar": (np.dtype, bytes, str),
    "numpy._core.numeric._frombuffer": (bytes, bytearray, np.dtype, tuple, str),
    **{f"ml_dtypes.{name}": () for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2")},
    "oarlock.core.dtypes.as_dtype": str,
    "oarlock.ops.random.generator.GeneratorState": (),
    "oarlock.ops.sparse.creation.restore_sparse": (np.ndarray, tuple, int, str),
}
_RENAMED = {
    "oarlock.ops.random": "oarlock.ops.random.generator",
    "__builtin__": "builtins",
    "pathlib._local": "pathlib",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
}
_PYTHON_2 = {"xrange": "range", "long": "int", "unicode": "str"}  # protocol 2 writes these
_HAVE_ATTRIBUTES = ("Namespace", "SimpleNamespace", "OrderedDict", "GeneratorState")

_LITERALS = {op.name for op in pickletools.opcodes if op.arg and op.stack_after} - {
    "GET", "BINGET", "LONG_BINGET", "GLOBAL", "INST", "PERSID", "EXT1", "EXT2", "EXT4",
}  # fmt: skip
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_CONTAINERS = (
    *(list, tuple, dict),
    *(collections.deque, collections.OrderedDict, collections.defaultdict, collections.Counter),
)
_FIXED_COUNTS = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}


class Refused(ValueError, pickle.UnpicklingError):
    """A file names a class or function that has not been allowed."""


def _refusal(module: str, name: str) -> Refused:
    return Refused(
        f"needs {module}.{name}, which could run code. If it is a plain class, import it first. "
        f"If you trust the file, pass allow=[{name}] to paddle.load."
    )


def is_inert(module: str, name: str) -> bool:
    return f"{_RENAMED.get(module, module)}.{name}" in INERT


def _encode(text: str, encoding: str) -> bytes:
    """Protocol 2 spells bytes as Latin-1 text. Another codec would import a module."""
    if encoding != "latin1":
        raise ValueError(f"it asks for the codec {encoding!r}")
    return text.encode("latin1")


def _fraction(*parts: Any) -> Any:
    """Older Pythons write "3/4". The class would also expand "1e999999999"."""
    from fractions import Fraction

    return Fraction(*map(int, parts[0].split("/") if type(parts[0]) is str else parts))


def _dtype(bare: np.dtype, state: tuple[Any, ...]) -> np.dtype:
    """Made by the constructor, which checks what `__setstate__` takes on trust."""
    _, order, subarray, names, fields, itemsize = state[:6]
    if subarray is not None:
        dtype = np.dtype(subarray)
    elif names is not None:
        formats, offsets = ([fields[name][at] for name in names] for at in (0, 1))
        layout: Any = {"names": names, "formats": formats, "offsets": offsets, "itemsize": itemsize}
        dtype = np.dtype(layout)
    elif bare.kind in "mM":
        unit, count = state[8][1][:2]
        dtype = np.dtype(f"{order}{bare.kind}8[{count}{unit.decode()}]")
    else:
        return bare.newbyteorder(order) if order == ">" else bare
    if dtype.hasobject or any(np.dtype(dtype[name].base).names for name in dtype.names or ()):
        raise ValueError("it holds an array of records with objects or records inside")
    return dtype


def _array(state: tuple[Any, ...]) -> np.ndarray:
    shape, dtype, _, data = state[-4:]
    if type(shape) is not tuple or len(shape) > 64 or not all(type(n) is int for n in shape):
        raise ValueError("an array's shape is unreadable")
    if not isinstance(dtype, np.dtype) or dtype.subdtype or dtype.hasobject != (dtype.kind == "O"):
        raise ValueError("an array's dtype is unreadable")
    if len(data) != math.prod(shape) * (1 if dtype.hasobject else dtype.itemsize):
        raise ValueError(f"an array of shape {list(shape)} has {len(data)} bytes")
    array = np.empty(0)
    array.__setstate__(state)
    return array


def _scalar(dtype: np.dtype, data: bytes | str) -> Any:
    return _array(((), dtype, False, data))[()] if data else dtype.type()


_STAND_INS: dict[str, Any] = {
    "builtins.getattr": lambda kind, name: kind.__members__[name],  # some Pythons spell enums so
    "_codecs.encode": _encode,
    "fractions.Fraction": _fraction,
    "numpy.dtype": lambda name, *_: np.dtype(name, copy=True),
    "numpy._core.multiarray._reconstruct": lambda *_: np.empty(0),  # its contents come later
    "numpy._core.multiarray.scalar": _scalar,
}
_FOREIGN = "Posix" if os.name == "nt" else "Windows"  # a path of the other system can only be pure
_STAND_INS[f"pathlib.{_FOREIGN}Path"] = getattr(pathlib, f"Pure{_FOREIGN}Path")


class _Bounded:
    """A file that allocates no more than it holds, whatever length is asked for."""

    def __init__(self, file: BinaryIO) -> None:
        start = file.tell()
        self.file, self.size, self.readline = file, file.seek(0, os.SEEK_END) - start, file.readline
        file.seek(start)

    def read(self, count: int) -> bytes:
        return self.file.read(min(count, self.size))


class Reader:
    """Reads protocols 2 to 5. What `allow` lists is trusted, and so are the objects it makes."""

    def __init__(self, allow: Iterable[Any] = ()) -> None:
        self.allowed = {(item.__module__, item.__qualname__): item for item in allow}
        self.stack: list[Any] = []
        self.marked: list[list[Any]] = []  # the stacks that marks have put aside
        self.memo: dict[int, Any] = {}
        self.work, self.allowance = 0, FREE_WORK
        # These are by id, and hold their objects so that no id is used again.
        self.inert: dict[int, tuple[Any, str]] = {}
        self.trusted: dict[int, Any] = {id(item): item for item in self.allowed.values()}
        self.plain: dict[int, Any] = {}  # the program's classes, and their objects but for enums'
        self.rebuilt: dict[int, tuple[Any, Any]] = {}
        self.extents: dict[int, tuple[Any, int, int]] = {}

    def load(self, file: BinaryIO) -> Any:
        bounded: Any = _Bounded(file)
        self.allowance += WORK_PER_BYTE * bounded.size
        for opcode, argument, _ in pickletools.genops(bounded):
            self._step(opcode.name, argument)
        return self.stack.pop()

    def _step(self, name: str, argument: Any) -> None:
        stack = self.stack
        if name in _LITERALS:
            stack.append(argument)
        elif name in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
            self.memo[len(self.memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            value = self.memo[argument]
            stack.append(self.rebuilt.get(id(value), (value, value))[1])
        elif name in _CONSTANTS:
            stack.append(_CONSTANTS[name])
        elif name in _EMPTY:
            stack.append(_EMPTY[name]())
        elif name == "MARK":
            self.marked.append(stack)
            self.stack = []
        elif name in ("TUPLE", "TUPLE1", "TUPLE2", "TUPLE3", "FROZENSET"):
            items = self._operands(name)
            self.keep_plain_out(items if name == "FROZENSET" else ())
            self._push(frozenset(items) if name == "FROZENSET" else tuple(items))
        elif name in ("APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS"):
            items = self._operands(name)
            self._fill(self.stack[-1], name, items)
        elif name in ("GLOBAL", "STACK_GLOBAL"):
            module, member = argument.split(" ") if argument else self._pop(2)
            stack.append(self._find(module, member))
        elif name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            self._push(self._call(name != "REDUCE", *self._pop(3 if name == "NEWOBJ_EX" else 2)))
        elif name == "BUILD":
            self._push(self._build(*self._pop(2)))
        elif name in ("POP", "POP_MARK"):
            self._pop(1) if name == "POP" and stack else self._operands(name)
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"it uses pickle's {name} opcode")

    def _pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _operands(self, name: str) -> list[Any]:
        if name in _FIXED_COUNTS:
            return self._pop(_FIXED_COUNTS[name])
        items, self.stack = self.stack, self.marked.pop()
        return items

    def _push(self, value: Any) -> None:
        """Follows how deep an immutable value is, and how large with its sharing written out."""
        self.stack.append(value)
        if type(value) is slice:
            parts: Any = (value.start, value.stop, value.step)
        elif isinstance(value, tuple):
            parts = [*tuple.__iter__(value)]
        elif isinstance(value, frozenset):
            parts = value
        elif type(value) is np.ndarray and value.dtype.hasobject:
            parts = value.ravel()
        else:
            return
        extents = [self.extents.get(id(part), (part, 0, 1)) for part in parts]
        depth = 1 + max([extent[1] for extent in extents], default=0)
        size = 1 + sum([extent[2] for extent in extents])
        if depth > MAX_NESTING:
            raise ValueError(f"its tuples nest deeper than {MAX_NESTING}")
        self._afford(size)
        self.extents[id(value)] = value, depth, size

    def _afford(self, amount: int) -> None:
        if amount > self.allowance:
            raise ValueError(f"it unpacks to over {WORK_PER_BYTE} times its size")

    def _copying(self, values: Iterable[Any]) -> None:
        self.work += sum(len(x) for x in values if type(x) in (str, bytes, *_CONTAINERS))
        self._afford(self.work)

    def keep_plain_out(self, values: Iterable[Any]) -> None:
        """These are about to be hashed, converted or called, which could run a class's code."""
        waiting, seen = [*values] if self.plain else [], set()
        while waiting:
            if id(value := waiting.pop()) in self.plain:
                kind = value if isinstance(value, type) else type(value)
                raise _refusal(kind.__module__, kind.__qualname__)
            if type(value) in _CONTAINERS and id(value) not in seen:
                seen.add(id(value))
                self._copying([value])
                waiting += value.values() if isinstance(value, dict) else value

    def _new_plain(self, kind: Any, args: tuple[Any, ...], bare: bool) -> Any:
        if isinstance(kind, enum.EnumType):
            self.keep_plain_out(args)
            made = plain_objects.member(kind, *args)
        else:
            self._copying([args])
            made = plain_objects.new(kind, args, bare)
            self.plain[id(made)] = made
        if made is None:
            raise _refusal(kind.__module__, kind.__qualname__)
        return made

    def _find(self, module: str, name: str) -> Any:
        if type(module) is not str or type(name) is not str:
            raise ValueError("a class has no name")
        if module == "__builtin__":
            name = _PYTHON_2.get(name, name)
        if (module, name) in self.allowed:
            return self.allowed[module, name]
        if not is_inert(module, name):
            if (kind := plain_objects.find(module, name)) is None:
                raise _refusal(module, name)
            self.plain[id(kind)] = kind
            return kind
        module = _RENAMED.get(module, module)
        found = getattr(importlib.import_module(module), name)
        self.inert[id(found)] = found, f"{module}.{name}"
        return found

    def _call(self, bare: bool, function: Any, args: Any, kwargs: Any = {}) -> Any:
        """A `bare` call makes an object without initializing it."""
        if type(args) is not tuple:
            raise ValueError("a call has no arguments")
        if id(function) in self.trusted:
            made = function.__new__(function, *args, **kwargs) if bare else function(*args)
            self.trusted[id(made)] = made
            return made
        if id(function) in self.plain and isinstance(function, type):
            return self._new_plain(function, args, bare)
        _, path = self.inert.get(id(function), (None, None))
        if path is None or type(kwargs) is not dict or kwargs:
            raise ValueError(f"it calls a {type(function).__name__}")
        if path != "builtins.getattr":
            self.keep_plain_out(args)
        elif [*map(type, args)] != [enum.EnumType, str]:
            raise _refusal("builtins", "getattr")
        if path == "builtins.bytearray" and args[1:] == ("latin-1",):
            args = (_encode(args[0], "latin1"),)
        if not all(x is None or isinstance(x, INERT[path]) for x in args):
            raise ValueError(f"it calls {path} with {[type(x).__name__ for x in args[:5]]}")
        self._copying(args)
        if bare and not args and function.__name__ in _HAVE_ATTRIBUTES:
            return function.__new__(function)
        return _STAND_INS.get(path, function)(*args)

    def _fill(self, target: Any, name: str, items: list[Any]) -> None:
        trusted, kind = id(target) in self.trusted, type(target)
        kind = plain_objects.base_of(kind) if id(target) in self.plain else kind
        if name.startswith("SET") and (trusted or isinstance(target, dict)):
            self.keep_plain_out(items[::2])
            for key, value in zip(items[::2], items[1::2], strict=True):
                kind.__setitem__(target, key, value)
        elif name.startswith("APP") and (trusted or isinstance(target, list | collections.deque)):
            for item in items:
                kind.append(target, item)
        elif name == "ADDITEMS" and type(target) is set:
            self.keep_plain_out(items)
            target.update(items)
        else:
            raise ValueError(f"it puts items in a {type(target).__name__}")

    def _build(self, target: Any, state: Any) -> Any:
        if isinstance(target, np.dtype) or type(target) is np.ndarray:
            # A new object, because others may already rely on the old one's size.
            if type(state) is not tuple:
                raise ValueError("an array's state is unreadable")
            self.keep_plain_out(state)
            self._copying(state)
            built = _dtype(target, state) if isinstance(target, np.dtype) else _array(state)
            self.rebuilt[id(target)] = target, built
            return built
        trusted = id(target) in self.trusted and not isinstance(target, type)
        if trusted and hasattr(target, "__setstate__"):
            target.__setstate__(state)
        elif trusted:
            attributes, slots = state if type(state) is tuple else (state, {})
            if attributes:
                vars(target).update(attributes)
            for name, value in slots.items():
                setattr(target, name, value)
        elif id(target) in self.plain and not isinstance(target, type):
            self._copying(state if type(state) is tuple else [state])
            plain_objects.set_state(target, state)
        elif type(target).__name__ in _HAVE_ATTRIBUTES and type(state) is dict:
            self._copying([state])
            vars(target).update(state)
        else:
            raise ValueError(f"it sets the state of a {type(target).__name__}")
        return target
