"""Sizes that are not known until a graph runs.

A `Dim` is a polynomial over symbols and opaque terms such as ``n // 2``, kept in one normal form,
so ``(n * 4 + 8) // 4 - 2`` is ``n`` again. A comparison gives a bool when it can be decided and a
`Condition` when it cannot; branching on a condition raises. Engine code asks `surely` or
`violated` instead.

A deep model's sizes are each made of the one before, often twice over. So nothing walks a formula
as a tree: an atom knows its symbols and its sign, a long one is known by a short name, and each is
evaluated once.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import weakref
from collections.abc import Callable, Container, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, NoReturn

import numpy as np

from oarlock.core.errors import SymbolicError
from oarlock.core.locks import new_lock
from oarlock.core.state import state

Sizes = dict[str, Any]  # by symbol; evaluating adds the other atoms, by their text

LONGEST_TEXT = 120  # characters, past which an atom goes by a name
MOST_TERMS = 64  # past which a polynomial becomes one atom
LARGEST = 1 << 128  # a file could square a size with each op


def _broadcast(a: int, b: int) -> int:
    return b if a == 1 else a


FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "//": operator.floordiv,
    "quotient": lambda a, b: int(a // b),
    "/": operator.truediv,
    "**": operator.pow,
    "max": max,
    "min": min,
    "broadcast": _broadcast,
}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_symbol_numbers = itertools.count()


class _Name:
    """What a long formula is called, for as long as an atom has it."""

    _known: weakref.WeakValueDictionary[str, _Name] = weakref.WeakValueDictionary()
    _numbers, _lock = itertools.count(), new_lock()

    def __init__(self) -> None:
        self.text = f"size{next(self._numbers)}"

    @classmethod
    def of(cls, formula: str) -> _Name:
        with cls._lock:
            return cls._known.get(formula) or cls._known.setdefault(formula, cls())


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
        if len(self.text) > LONGEST_TEXT:
            self._name = _Name.of(self.text)
            self.text = self._name.text
        self.parts = tuple(atoms_in(args))
        self.depth: int = 1 + max([part.depth for part in self.parts], default=0)
        self.symbols = frozenset(symbols_in(args) if args else [name])
        signs = [surely(arg >= 0) for arg in args]
        self.nonnegative = any(signs) if name == "max" else all(signs)
        has_float = any(number_type(arg) is float for arg in args)
        self.is_float = name in ("/", "**") or (has_float and name != "quotient")

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.text == other.text

    def needed(self, known: Container[str]) -> list[Atom]:
        """It and its parts at any depth, each after its own parts, but for those `known`."""
        found, pending = {self}, [self]
        while pending:
            new = {part for part in pending.pop().parts if part.text not in known} - found
            found |= new
            pending += new
        return sorted(found, key=lambda atom: (atom.depth, atom.text))

    def evaluate(self, sizes: Sizes) -> Any:
        if self.args and self.text not in sizes:
            for atom in self.needed(sizes):
                if atom.args:
                    value = sizes[atom.text] = FUNCTIONS[atom.name](*evaluate(atom.args, sizes))
                    if type(value) is int and abs(value) > LARGEST:
                        raise ValueError("a computed size does not fit in 128 bits.")
        return sizes[self.text]


Terms = dict[tuple[Atom, ...], Any]  # coefficient by product of atoms; () is the constant


def _terms(size: Size) -> Terms:
    return size.terms if isinstance(size, Dim) else {(): size}


def _from_terms(terms: Terms) -> Size:
    terms = {atoms: factor for atoms, factor in terms.items() if factor}
    if len(terms) > MOST_TERMS:
        return _apply("+", Dim(terms), 0)
    return Dim(terms) if any(terms) else terms.get((), 0)


def _apply(name: str, a: Size, b: Size) -> Size:
    if isinstance(a, Dim) or isinstance(b, Dim):
        return Dim({(Atom(name, a, b),): 1})
    return FUNCTIONS[name](a, b)


def _binary(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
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


def _at_least(terms: Terms, steps: int) -> Any:
    """A number that the polynomial is never below.

    A few of the latest atoms give way to their bounds, which shows that padding to a multiple
    never shortens. Then every other atom counts as anything of its sign.
    """
    growing = [
        atoms
        for atoms, k in terms.items()
        if atoms and (k < 0 or not all(a.nonnegative for a in atoms))
    ]
    if not growing:
        return terms.get((), 0)
    lone = [atoms[0] for atoms in terms if len(atoms) == 1]
    atom = max(lone, key=lambda atom: (atom.depth, atom.text), default=None)
    if atom is None or not steps or atom.is_float or any(len(atoms) > 1 for atoms in growing):
        return -math.inf
    factor = terms[atom,]

    def given(bound: Size, divisor: int = 1) -> Any:
        new = {atoms: k for atoms, k in terms.items() if atoms != (atom,)}
        for atoms, k in _terms(bound).items():
            new[atoms] = new.get(atoms, 0) + Fraction(k, divisor) * factor
        return _at_least({atoms: k for atoms, k in new.items() if k}, steps - 1)

    if atom.name == "//" and type(divisor := atom.args[1]) is int and divisor > 0:
        return given(atom.args[0] - (divisor - 1) * (factor > 0), divisor)
    if atom.name in ("max", "min"):
        return (max if (atom.name == "max") == (factor > 0) else min)(map(given, atom.args))
    return -math.inf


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
        negated = {atoms: -factor for atoms, factor in self.terms.items()}
        steps = 0 if number_type(self) is float else 3
        return _at_least(self.terms, steps), -_at_least(negated, steps)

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
        # Comparing two that collide may raise, and Python hashes -1 as it does -2.
        return hash(frozenset((atoms, 2 * factor) for atoms, factor in self.terms.items()))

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


Size = int | Dim
Shape = tuple[Size, ...]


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


def fixed_shape(shape: Sequence[Size]) -> tuple[int, ...]:
    """The sizes as Python needs them. An unknown one raises."""
    return tuple(map(operator.index, shape))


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


def quotient(a: Size, b: Size) -> Size:
    """``a // b`` as an integer, even of floats."""
    return _apply("quotient", a, b) if float in (number_type(a), number_type(b)) else a // b


def _broadcast_parts(size: Size) -> Iterator[Size]:
    (atoms, factor), *others = _terms(size).items()
    if others or factor != 1 or len(atoms) != 1 or atoms[0].name != "broadcast":
        yield size
    else:
        for part in atoms[0].args:
            yield from _broadcast_parts(part)


def _broadcast_unknown(a: Dim, b: Dim) -> Size:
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
        total = 0
        for atoms, factor in value.terms.items():
            total += factor * math.prod([atom.evaluate(sizes) for atom in atoms])
        return total
    if type(value) is tuple:
        return tuple([item if type(item) is int else evaluate(item, sizes) for item in value])
    return value


def atoms_in(value: Any) -> Iterator[Atom]:
    """Those of each Dim, at any depth of tuples, without their parts."""
    if isinstance(value, Dim):
        yield from itertools.chain(*value.terms)
    elif isinstance(value, tuple):
        for item in value:
            yield from atoms_in(item)


def symbols_in(value: Any) -> Iterator[str]:
    for atom in atoms_in(value):
        yield from atom.symbols
