"""Sizes that are not known until a graph runs.

A `Dim` is a polynomial over symbols and opaque terms such as ``n // 2``, kept in one normal form,
so ``(n * 4 + 8) // 4 - 2`` is ``n`` again. A comparison gives a bool when it can be decided and a
`Condition` when it cannot; branching on a condition raises. Engine code asks `surely` or
`violated` instead.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from oarlock.core.errors import SymbolicError
from oarlock.core.state import state

Size = Any  # an int or a Dim
Shape = tuple[Size, ...]
Sizes = Mapping[str, int]  # by symbol


def _broadcast(a: int, b: int) -> int:
    return b if a == 1 else a


FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "//": operator.floordiv,
    "/": operator.truediv,
    "**": operator.pow,
    "max": max,
    "min": min,
    "broadcast": _broadcast,
}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_symbol_numbers = itertools.count()


class Atom:
    """A symbol, or a function that polynomials cannot express. Its text is its identity."""

    def __init__(self, name: str, *args: Size) -> None:
        self.name, self.args = name, args
        if not args:
            self.text = name
        elif name.isalpha():
            self.text = f"{name}({args[0]}, {args[1]})"
        else:
            self.text = f"(({args[0]}) {name} ({args[1]}))"
        signs = [surely(arg >= 0) for arg in args]
        self.nonnegative = any(signs) if name == "max" else all(signs)
        self.is_float = name in ("/", "**") or any(number_type(arg) is float for arg in args)

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.text == other.text

    def evaluate(self, sizes: Sizes) -> Any:
        if not self.args:
            return sizes[self.name]
        return FUNCTIONS[self.name](*(evaluate(arg, sizes) for arg in self.args))


Terms = dict[tuple[Atom, ...], Any]  # coefficient by product of atoms; () is the constant


def _terms(size: Size) -> Terms:
    return size.terms if isinstance(size, Dim) else {(): size}


def _from_terms(terms: Terms) -> Size:
    terms = {atoms: factor for atoms, factor in terms.items() if factor}
    return Dim(terms) if any(terms) else terms.get((), 0)


def _apply(name: str, a: Size, b: Size) -> Size:
    if isinstance(a, Dim) or isinstance(b, Dim):
        return Dim({(Atom(name, a, b),): 1})
    return FUNCTIONS[name](a, b)


def _binary(function: Callable[[Size, Size], Any]) -> tuple[Any, Any]:
    """An operator and its reflection. They leave anything but numbers to the other operand."""

    def forward(self: Dim, other: Any) -> Any:
        other = other.item() if isinstance(other, np.number) else other
        return function(self, other) if isinstance(other, Dim | int | float) else NotImplemented

    def reflected(self: Dim, other: Any) -> Any:
        other = other.item() if isinstance(other, np.number) else other
        return function(other, self) if isinstance(other, int | float) else NotImplemented

    return forward, reflected


def _add(a: Size, b: Size) -> Size:
    terms = dict(_terms(a))
    for atoms, factor in _terms(b).items():
        terms[atoms] = terms.get(atoms, 0) + factor
    return _from_terms(terms)


def _multiply(a: Size, b: Size) -> Size:
    terms: Terms = {}
    for (left, p), (right, q) in itertools.product(_terms(a).items(), _terms(b).items()):
        atoms = tuple(sorted(left + right, key=lambda atom: atom.text))
        terms[atoms] = terms.get(atoms, 0) + p * q
    return _from_terms(terms)


def _floor_divide(a: Size, b: Size) -> Size:
    """Takes out the terms that a one-term divisor divides exactly."""
    if len(_terms(b)) > 1 or float in (number_type(a), number_type(b)):
        return _apply("//", a, b)
    ((divisors, scale),) = _terms(b).items()
    whole: Terms = {}
    rest: Terms = {}
    for atoms, factor in _terms(a).items():
        if factor % scale == 0 and all(atoms.count(d) >= divisors.count(d) for d in divisors):
            left = list(atoms)
            for divisor in divisors:
                left.remove(divisor)
            whole[tuple(left)] = factor // scale
        else:
            rest[atoms] = factor
    return _from_terms(whole) + (_apply("//", _from_terms(rest), b) if rest else 0)


def _compare(relation: str, a: Size, b: Size) -> bool | Condition:
    gap = a - b
    if not isinstance(gap, Dim):
        return COMPARISONS[relation](gap, 0)
    low, high = gap.bounds()
    if relation in ("<", "<="):
        if COMPARISONS[relation](low, 0) == COMPARISONS[relation](high, 0):
            return COMPARISONS[relation](low, 0)
    elif low > 0 or high < 0:
        return relation == "!="
    return Condition(relation, a, b)


def _unknown(what: object) -> NoReturn:
    raise SymbolicError(
        f"the value of `{what}` is not known until the graph runs, so Python cannot use it. "
        "Give that dimension a fixed size, or compute with tensor ops such as paddle.where."
    )


class Condition(NamedTuple):
    relation: str
    left: Size
    right: Size

    def __bool__(self) -> bool:
        _unknown(self)

    def __repr__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"

    def holds(self, sizes: Sizes) -> bool:
        return COMPARISONS[self.relation](evaluate(self.left, sizes), evaluate(self.right, sizes))


class Dim:
    """An unknown size. It supports the arithmetic of an int."""

    __array_ufunc__ = None

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    @staticmethod
    def fresh() -> Dim:
        """A new symbol, which stands for any size from 0 up."""
        return Dim({(Atom(f"n{next(_symbol_numbers)}"),): 1})

    @property
    def symbol(self) -> str | None:
        """Its name, if this is a bare symbol."""
        ((atoms, factor), *others) = self.terms.items()
        bare = not others and factor == 1 and len(atoms) == 1 and not atoms[0].args
        return atoms[0].name if bare else None

    def bounds(self) -> tuple[float, float]:
        low = high = self.terms.get((), 0)
        for atoms, factor in self.terms.items():
            signed = not all(atom.nonnegative for atom in atoms)
            low = -math.inf if atoms and (signed or factor < 0) else low
            high = math.inf if atoms and (signed or factor > 0) else high
        return low, high

    __add__, __radd__ = _binary(_add)
    __sub__, __rsub__ = _binary(lambda a, b: _add(a, _multiply(b, -1)))
    __mul__, __rmul__ = _binary(_multiply)
    __floordiv__, __rfloordiv__ = _binary(_floor_divide)
    __mod__, __rmod__ = _binary(lambda a, b: a - a // b * b)
    __truediv__, __rtruediv__ = _binary(lambda a, b: _apply("/", a, b))
    __lt__, __gt__ = _binary(lambda a, b: _compare("<", a, b))
    __le__, __ge__ = _binary(lambda a, b: _compare("<=", a, b))
    __eq__, _ = _binary(lambda a, b: _compare("==", a, b))
    __ne__, _ = _binary(lambda a, b: _compare("!=", a, b))
    __pow__, __rpow__ = _binary(
        lambda a, b: math.prod([a] * b) if isinstance(b, int) and b >= 0 else _apply("**", a, b)
    )

    def __neg__(self) -> Size:
        return self * -1

    def __abs__(self) -> Size:
        return dim_max(self, -self)

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        _unknown(self)

    def __repr__(self) -> str:
        parts = [
            "*".join([str(factor)] * (factor != 1 or not atoms) + [atom.text for atom in atoms])
            for atoms, factor in self.terms.items()
        ]
        return " + ".join(sorted(parts, reverse=True)).replace("+ -", "- ")


class Number(Dim):
    """A Python int or float that each run of a graph supplies, as an elementwise operand."""

    def __init__(self, position: int, kind: type) -> None:
        atom = Atom(f"number{position}")
        atom.is_float = kind is float
        super().__init__({(atom,): 1})
        self.position = position


def number_type(size: Size) -> type:
    """int, or float after a true division or the like."""
    for atoms, factor in _terms(size).items():
        if isinstance(factor, float) or any(atom.is_float for atom in atoms):
            return float
    return int


def surely(condition: Any) -> bool:
    """Whether a comparison of sizes holds whatever the unknown ones turn out to be."""
    return type(condition) is not Condition and bool(condition)


def violated(condition: Any) -> bool:
    """Whether to raise now. If the sizes leave that open, the graph checks when it runs."""
    if not isinstance(condition, Condition):
        return bool(condition)
    state.mode.forbid(condition)
    return False


def same_shape(a: Sequence[Size], b: Sequence[Size]) -> bool:
    """Whether two shapes are surely equal."""
    try:
        return tuple(a) == tuple(b)
    except SymbolicError:
        return False


def shapes_differ(a: Sequence[Size], b: Sequence[Size]) -> bool:
    """`violated` for two shapes that must be equal."""
    if same_shape(a, b):
        return False
    return len(a) != len(b) or any(violated(m != n) for m, n in zip(a, b))


def dim_max(a: Size, b: Size) -> Size:
    return a if surely(a >= b) else b if surely(a <= b) else _apply("max", a, b)


def dim_min(a: Size, b: Size) -> Size:
    return a if surely(a <= b) else b if surely(a >= b) else _apply("min", a, b)


def _broadcast_parts(size: Dim) -> Iterator[Dim]:
    (atoms, factor), *others = size.terms.items()
    if others or factor != 1 or len(atoms) != 1 or atoms[0].name != "broadcast":
        yield size
    else:
        for part in atoms[0].args:
            yield from _broadcast_parts(part)


def _broadcast_unknown(a: Dim, b: Dim) -> Dim:
    """Names each size once, in a fixed order. Otherwise every residual sum doubles its formula."""
    parts = {repr(part): part for size in (a, b) for part in _broadcast_parts(size)}
    return functools.reduce(
        functools.partial(_apply, "broadcast"), [parts[name] for name in sorted(parts)]
    )


def broadcast_shapes(*shapes: Sequence[Size]) -> Shape:
    if len(shapes) == 2 and same_shape(*shapes):
        return tuple(shapes[0])
    result: list[Size] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, new in enumerate(shape, len(result) - len(shape)):
            old = result[axis]
            if surely(new == 1) or surely(new == old):
                continue
            if isinstance(new, Dim) and isinstance(old, Dim):
                result[axis] = _broadcast_unknown(old, new)
            elif isinstance(old, Dim) or old == 1:
                result[axis] = new
            elif not isinstance(new, Dim):
                listed = " and ".join(str(list(shape)) for shape in shapes)
                raise ValueError(
                    f"shapes {listed} do not broadcast: {old} meets {new}. "
                    "Counted from the last axis, sizes must be equal or 1."
                )
    return tuple(result)


def evaluate(value: Any, sizes: Sizes) -> Any:
    """`value` with every Dim in it, at any depth of tuples, replaced by its number."""
    if isinstance(value, Dim):
        return sum(
            factor * math.prod(atom.evaluate(sizes) for atom in atoms)
            for atoms, factor in value.terms.items()
        )
    if type(value) is tuple:
        return tuple(evaluate(item, sizes) for item in value)
    return value


def symbols_in(value: Any) -> Iterator[str]:
    if isinstance(value, Dim):
        for atom in itertools.chain(*value.terms):
            yield from symbols_in(atom.args) if atom.args else [atom.name]
    elif isinstance(value, tuple):
        for item in value:
            yield from symbols_in(item)
