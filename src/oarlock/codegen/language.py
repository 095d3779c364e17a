"""The kernel language: Python that, when run, records a function for a back end to compile.

Python's own loops and conditions happen at compile time, and so unroll or specialise. The
run-time ones are `loop`, `spans`, `repeat` and `when`, whose bodies run once, to be recorded::

    total = var(0.0, F32.vector(8))
    for at in spans(count, 8):  # whole vectors, then one masked vector
        total += x[at] * y[at]
    out[0] = fold(total, operator.add)
"""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Type(NamedTuple):
    kind: str  # b(ool), i(nt), u(nsigned), f(loat), p(ointer); h is float16 and g bfloat16
    bits: int
    lanes: int = 1
    element: Any = None  # what a pointer points to

    def vector(self, lanes: int) -> Type:
        return self._replace(lanes=lanes)

    @property
    def size(self) -> int:
        return max(self.bits // 8, 1)


BOOL, U8, I32, I64 = Type("b", 1), Type("u", 8), Type("i", 32), Type("i", 64)
I8, I16 = Type("i", 8), Type("i", 16)
U16, U32, U64 = Type("u", 16), Type("u", 32), Type("u", 64)
F16, BF16, F32, F64 = Type("h", 16), Type("g", 16), Type("f", 32), Type("f", 64)


def pointer(element: Type) -> Type:
    return Type("p", 64, 1, element)


ADDRESS = pointer(U8)


class Instruction(NamedTuple):
    op: str
    result: Value | None
    args: tuple[Value, ...]
    detail: Any = None
    body: list[Instruction] | None = None


@dataclass
class Function:
    name: str
    parameters: list[Value]
    returns: Type | None
    body: list[Instruction] = field(default_factory=list)


class _Builder(threading.local):
    top: list[Instruction]
    block: list[Instruction]
    numbers: Iterator[int]


_builder = _Builder()


def define(
    name: str, types: Sequence[Type], returns: Type | None, body: Callable[..., Any]
) -> Function:
    """Record a function. What `body` returns is its result."""
    outer = dict(vars(_builder))
    _builder.numbers = itertools.count()
    function = Function(name, [Value(type) for type in types], returns)
    _builder.top = _builder.block = function.body
    try:
        result = body(*function.parameters)
        finish(None if returns is None else value_of(result, returns))
    finally:
        vars(_builder).update(outer)
    return function


def emit(op: str, type: Type | None, *args: Value, detail: Any = None) -> Any:
    args = tuple(arg.read() for arg in args)
    result = None if type is None else Value(type)
    _builder.block.append(Instruction(op, result, args, detail))
    return result


@contextlib.contextmanager
def nested(op: str, result: Value | None, *args: Value) -> Iterator[None]:
    """Record a block that belongs to one instruction."""
    args = tuple(arg.read() for arg in args)
    outer, _builder.block = _builder.block, []
    yield
    outer.append(Instruction(op, result, args, None, _builder.block))
    _builder.block = outer


@contextlib.contextmanager
def hoisted() -> Iterator[None]:
    """Record ahead of every open loop and condition."""
    inner, _builder.block = _builder.block, _builder.top
    yield
    _builder.block = inner


def _operator(op: str, compares: bool = False) -> tuple[Any, Any]:
    def apply(a: Any, b: Any) -> Value:
        if isinstance(a, Value) and a.type.kind == "p" and not compares:
            return emit("offset", a.type, a, value_of(b if op == "add" else -b, I64))
        a, b = alike(a, b)
        return emit(op, BOOL.vector(a.type.lanes) if compares else a.type, a, b)

    return apply, lambda a, b: apply(b, a)


class Value:
    """A number, a vector or a pointer at run time. Integer `//` and `%` truncate, as in C."""

    def __init__(self, type: Type, constant: Any = None) -> None:
        self.type, self.constant = type, constant
        self.number = next(_builder.numbers) if constant is None else -1

    def read(self) -> Value:
        return self

    __add__, __radd__ = _operator("add")
    __sub__, __rsub__ = _operator("sub")
    __mul__, __rmul__ = _operator("mul")
    __truediv__, __rtruediv__ = __floordiv__, __rfloordiv__ = _operator("div")
    __mod__, __rmod__ = _operator("rem")
    __and__, __rand__ = _operator("and")
    __or__, __ror__ = _operator("or")
    __xor__, __rxor__ = _operator("xor")
    __lshift__, __rlshift__ = _operator("shl")
    __rshift__, __rrshift__ = _operator("shr")
    __lt__, __gt__ = _operator("lt", compares=True)
    __le__, __ge__ = _operator("le", compares=True)
    __eq__, _ = _operator("eq", compares=True)
    __ne__, _ = _operator("ne", compares=True)

    def __neg__(self) -> Value:
        return emit("neg", self.type, self) if self.type.kind == "f" else 0 - self

    def __invert__(self) -> Value:
        return self ^ (True if self.type.kind == "b" else -1)

    def __abs__(self) -> Value:
        return builtin("fabs", self) if self.type.kind == "f" else select(self < 0, -self, self)

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known at compile time; use `when` or `select`.")

    def to(self, type: Type) -> Value:
        """Convert each lane's number."""
        type = type.vector(self.type.lanes)
        if type == self.type:
            return self.read()
        if self.type.kind in "hg" or type.kind in "hg":
            from oarlock.codegen import halves

            return halves.convert(self.read(), type)
        return self != 0 if type.kind == "b" else emit("convert", type, self)

    def view(self, type: Type) -> Value:
        """The same bits as another type; for a pointer, the same address."""
        return emit("view", type.vector(self.type.lanes), self)

    def __getitem__(self, at: Any) -> Value:
        """Load an element, or the vector at a `Span`, with 0 in its lanes that are off."""
        at = at if isinstance(at, Span) else Span(at, 1)
        stored = U8 if self.type.element == BOOL else self.type.element
        value = emit("load", stored.vector(at.lanes), self + at.start, *at.masks)
        return value.to(self.type.element)

    def __setitem__(self, at: Any, value: Any) -> None:
        """Store, after converting to the element type."""
        at = at if isinstance(at, Span) else Span(at, 1)
        element = self.type.element
        value = value.to(element) if isinstance(value, Value) else value_of(value, element)
        value = splat(value.to(U8) if element == BOOL else value, at.lanes)
        emit("store", None, self + at.start, value, *at.masks)


class Variable(Value):
    """A value that `set` and `+=` change. Each use reads what it holds at that point."""

    def __init__(self, initial: Value) -> None:
        super().__init__(initial.type)
        self.slot = emit("reserve", pointer(initial.type), detail=1)
        self.set(initial)

    def read(self) -> Value:
        return emit("load", self.type, self.slot)

    def set(self, value: Any) -> Variable:
        emit("store", None, self.slot, value_of(value, self.type))
        return self

    def __iadd__(self, other: Any) -> Variable:  # type: ignore[misc]
        return self.set(self + other)

    def __isub__(self, other: Any) -> Variable:  # type: ignore[misc]
        return self.set(self - other)


def var(initial: Any, type: Type | None = None) -> Any:
    return Variable(value_of(initial, type or getattr(initial, "type", I64)))


def value_of(x: Any, type: Type) -> Value:
    """A Python number as a constant of that type, or a scalar repeated over its lanes."""
    if not isinstance(x, Value):
        return Value(type, x)
    if x.type[:2] != type[:2]:
        raise TypeError(f"expected {type}, got {x.type}; convert it with `to`.")
    return splat(x, type.lanes)


def alike(*operands: Any) -> list[Value]:
    types = [x.type for x in operands if isinstance(x, Value)] or [I64]
    return [value_of(x, max(types, key=lambda type: type.lanes)) for x in operands]


def splat(x: Value, lanes: int) -> Value:
    return x.read() if x.type.lanes == lanes else emit("splat", x.type.vector(lanes), x)


def select(condition: Value, a: Any, b: Any) -> Value:
    a, b = (splat(x, max(x.type.lanes, condition.type.lanes)) for x in alike(a, b))
    return emit("select", a.type, condition, a, b)


def minimum(a: Any, b: Any) -> Value:
    """`b` if either is NaN."""
    a, b = alike(a, b)
    return select(a < b, a, b)


def maximum(a: Any, b: Any) -> Value:
    """`b` if either is NaN."""
    a, b = alike(a, b)
    return select(a > b, a, b)


def divide_up(a: Any, b: Any) -> Any:
    return (a + (b - 1)) // b


def builtin(name: str, *operands: Any) -> Value:
    """A function that processors have: fabs, sqrt, floor, ceil, trunc, rint, copysign, fmuladd."""
    values = alike(*operands)
    return emit("builtin", values[0].type, *values, detail=name)


def fma(a: Any, b: Any, c: Any) -> Value:
    """``a * b + c``, in one step where the processor can."""
    return builtin("fmuladd", a, b, c)


def dot_pairs(a: Value, b: Value) -> Value:
    """For two registers of int16: the sums of each two neighbouring products, in int32."""
    return emit("dot_pairs", I32.vector(a.type.lanes // 2), a, b)


def dot_quads(a: Value, b: Value) -> Value:
    """With AVX2, the same for four products of uint8 and int8. Each two must fit in int16."""
    pairs = emit("byte_pairs", I16.vector(a.type.lanes // 2), a, b)
    return dot_pairs(pairs, value_of(1, pairs.type))


def narrowed(a: Value, b: Value) -> Value:
    """Two vectors of int32, whose numbers fit, as one of int16."""
    both = shuffle(a, b, range(2 * a.type.lanes))
    return minimum(maximum(both, -(2**15)), 2**15 - 1).to(I16)  # which is one instruction


def reinterpreted(x: Value, type: Type) -> Value:
    """The same bits, in lanes of another width."""
    return emit("view", type.vector(x.type.lanes * x.type.bits // type.bits), x)


def shuffle(a: Value, b: Value, lanes: Sequence[int]) -> Value:
    """Those lanes of `a` followed by `b`; one lane gives a scalar."""
    return emit("shuffle", a.type.vector(len(lanes)), a, b, detail=tuple(lanes))


def pack(scalars: Sequence[Value]) -> Value:
    return emit("pack", scalars[0].type.vector(len(scalars)), *scalars)


def lane_numbers(lanes: int, type: Type = I32) -> Value:
    return Value(type.vector(lanes), tuple(range(lanes)))


def fold(x: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Combine a vector's lanes pairwise into a scalar."""
    while (half := x.type.lanes // 2) > 0:
        x = combine(shuffle(x, x, range(half)), shuffle(x, x, range(half, 2 * half)))
    return x


def transposed(rows: Sequence[Value]) -> list[Value]:
    """The columns of a square of vectors."""
    rows, size, step = list(rows), len(rows), 1
    while step < size:  # swap the blocks off the diagonal, at each scale
        low = [size + lane - step if lane & step else lane for lane in range(size)]
        high = [size + lane if lane & step else lane + step for lane in range(size)]
        for i in (i for i in range(size) if not i & step):
            a, b = rows[i], rows[i + step]
            rows[i], rows[i + step] = shuffle(a, b, low), shuffle(a, b, high)
        step *= 2
    return rows


def scratch(element: Type, count: int) -> Value:
    """Uninitialised memory on this thread's stack, aligned for any vector."""
    return emit("reserve", pointer(element), detail=count)


def stream(address: Value, x: Value) -> None:
    """Store an aligned vector past the caches. `emit("fence")` must follow the last."""
    emit("stream", None, address, x)


def prefetch(address: Value) -> None:
    """Ask for a cache line. The address need not be valid."""
    emit("prefetch", None, address)


class Span(NamedTuple):
    """The place of one vector in an array. With a mask, only those lanes are touched."""

    start: Any
    lanes: int
    mask: Value | None = None

    @staticmethod
    def up_to(start: Any, stop: Any, lanes: int) -> Span:
        count = minimum(maximum(stop - start, 0), lanes).to(I32)
        return Span(start, lanes, lane_numbers(lanes) < count)

    @property
    def masks(self) -> tuple[Value, ...]:
        return () if self.mask is None else (self.mask,)

    def fill(self, x: Value, other: Any) -> Value:
        """`x`, with `other` in the lanes that are off."""
        return x if self.mask is None else select(self.mask, x, other)


def loop(start: Any, stop: Any = None, step: Any = 1) -> Iterator[Any]:
    """`range` at run time, for a positive step."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    counter = Value(I64)
    with nested("loop", counter, *[value_of(bound, I64) for bound in bounds]):
        yield counter


def spans(count: Any, lanes: int, start: Any = 0) -> Iterator[Span]:
    """Cover `start` to `count` with vectors. The body is recorded twice: whole and masked."""
    count = value_of(count, I64)
    whole = count - ((count - start) & (lanes - 1))
    for at in loop(start, whole, lanes):
        yield Span(at, lanes)
    with when(whole < count):
        yield Span.up_to(whole, count, lanes)


def repeat(condition: Callable[[], Value] | None = None) -> Iterator[None]:
    """A `while` loop."""
    with nested("repeat", None):
        if condition is not None:
            with when(~condition()):
                leave()
        yield


def when(condition: Value) -> contextlib.AbstractContextManager[None]:
    return nested("when", None, condition)


def either(condition: Value) -> Iterator[bool]:
    """Record the body twice, for where the condition holds and for where it does not."""
    condition = condition.read()
    for holds in (True, False):
        with when(condition if holds else ~condition):
            yield holds


def leave() -> None:
    """Break out of the innermost run-time loop."""
    emit("leave", None)


def finish(result: Value | None = None) -> None:
    """Return from the function."""
    emit("return", None, *([] if result is None else [result]))


def symbol(name: str, element: Type = U8) -> Value:
    """The address of a function or of data outside this function."""
    return emit("symbol", pointer(element), detail=name)


def call(function: str | Value, returns: Type | None, *args: Any) -> Any:
    """Call a C function by name or by address. Python ints are passed as 64 bits."""
    address = symbol(function) if isinstance(function, str) else function
    values = [arg if isinstance(arg, Value) else Value(I64, arg) for arg in args]
    return emit("call", returns, address, *values)


def atomic(op: str, address: Value, *operands: Any) -> Value:
    """load, add, xchg, or cmpxchg (expected, new), ordered among threads. Gives the old value."""
    element = address.type.element
    return emit("atomic", element, address, *[value_of(x, element) for x in operands], detail=op)
