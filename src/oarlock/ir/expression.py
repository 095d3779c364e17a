"""What an elementwise op computes for one element, as a flat list of scalar steps.

An expression is the common ground of the reference evaluation here and of generated kernels.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oarlock.core import places
from oarlock.core.backend import Kernel, as_reference
from oarlock.core.dispatch import kernel_context
from oarlock.core.dtypes import DType, widened
from oarlock.core.locks import cached_property
from oarlock.core.tensor import Array


class Term(NamedTuple):
    name: str  # "input", "constant", "cast", or a scalar primitive
    args: tuple[int, ...]  # earlier terms
    dtype: DType
    detail: Any = None  # a position, a number, or the primitive's NumPy function

    @property
    def attrs(self) -> dict[str, Any]:
        return getattr(self.detail, "keywords", {})


@dataclass(frozen=True, eq=False)
class Expression:
    inputs: tuple[DType, ...]
    numbers: tuple[bool, ...]  # which inputs are Python numbers instead of arrays
    terms: tuple[Term, ...]
    outputs: tuple[int, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Kernels are looked up by their expression on every call."""
        return hash(self._key)

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        constants = [repr(term.detail) for term in self.terms if term.name == "constant"]
        return self.inputs, self.numbers, self.terms, self.outputs, *constants  # 0.0 is not -0.0

    @property
    def output_dtypes(self) -> list[DType]:
        return [self.terms[output].dtype for output in self.outputs]

    @cached_property
    def used_inputs(self) -> frozenset[int]:
        return frozenset(term.detail for term in self.terms if term.name == "input")

    @cached_property
    def reference(self) -> Kernel:
        """Evaluates the steps one by one in NumPy."""
        *inputs, last = self.terms
        in_order = (
            [term.detail for term in inputs if term.name == "input"]
            == [*last.args]
            == [*range(len(self.inputs))]
        )
        single = in_order and len(inputs) == len(last.args) and self.outputs == (len(inputs),)
        if single and isinstance(last.detail, np.ufunc) and not any(self.numbers):
            return as_reference(functools.partial(_apply_ufunc, last.detail, last.dtype.numpy))
        return as_reference(self.stepwise(np.asarray))

    def stepwise(self, as_array: Callable[..., Any]) -> Kernel:
        """Evaluates the steps one by one, on the arrays that `as_array(value, dtype)` makes."""
        steps = [(_step(term, as_array), term.args) for term in self.terms]
        last_use = {arg: at for at, term in enumerate(self.terms) for arg in term.args}
        spent = [
            [arg for arg in term.args if last_use[arg] == at and arg not in self.outputs]
            for at, term in enumerate(self.terms)
        ]

        def evaluate(*operands: Any) -> Any:
            values: list[Any] = []
            for (step, args), done in zip(steps, spent):
                values.append(step(*[values[arg] for arg in args]) if args else step(operands))
                for arg in done:
                    values[arg] = None
            shape = _common_shape(operands)
            results: list[Array] = []
            for output in self.outputs:
                term = self.terms[output]
                result = as_array(values[output], term.dtype.numpy)
                borrowed = result.base is not None or any(
                    result is x for x in (*operands, *results)
                )
                if borrowed or not term.args or result.shape != shape:
                    result = np.broadcast_to(result, shape).copy()
                results.append(result)
            return results[0] if len(results) == 1 else tuple(results)

        return lambda *operands: kernel_context.copy().run(evaluate, *operands)

    def reference_update(self, *operands: Any) -> None:
        update_with(self.reference, *operands)


def update_with(kernel: Kernel, *operands: Any) -> None:
    """Store the kernel's results in its leading operands."""
    results = kernel(*operands)
    for target, result in zip(operands, results if type(results) is tuple else [results]):
        target[...] = result


def _common_shape(operands: Sequence[Any]) -> tuple[int, ...]:
    if not places.accelerators:
        return np.broadcast(*operands).shape
    return np.broadcast_shapes(*[getattr(x, "shape", ()) for x in operands])


def _apply_ufunc(function: np.ufunc, dtype: Any, *operands: Array) -> Array:
    return np.asarray(kernel_context.copy().run(function, *operands), dtype)


def convert(array: Any, dtype: DType) -> Array:
    """`astype`, where a complex number becomes real by losing its imaginary part."""
    if array.dtype.kind == "c" and dtype.kind not in "bc":
        array = array.real
    return array.astype(dtype.numpy)


def _step(term: Term, as_array: Callable[..., Any]) -> Callable[..., Any]:
    if term.name == "input":
        return lambda operands: as_array(operands[term.detail], term.dtype.numpy)
    if term.name == "constant":
        constant = as_array(term.detail, term.dtype.numpy)
        return lambda operands: constant
    if term.name == "cast":
        return lambda array: convert(as_array(array, None), term.dtype)
    return term.detail


class ExpressionBuilder:
    """Collects terms, sharing equal ones. A term is named by its position."""

    def __init__(self) -> None:
        self.terms: list[Term] = []
        self._positions: dict[Any, int] = {}

    def add(self, term: Term) -> int:
        key = (term, repr(term.detail)) if term.name == "constant" else term  # 0.0 is not -0.0
        if key not in self._positions:
            self._positions[key] = len(self.terms)
            self.terms.append(term)
        return self._positions[key]

    def cast(self, position: int, dtype: DType) -> int:
        term = self.terms[position]
        if term.dtype is dtype:
            return position
        if term.name == "constant":
            with np.errstate(all="ignore"):
                number = convert(np.asarray(term.detail, term.dtype.numpy), dtype).item()
            return self.add(Term("constant", (), dtype, number))
        was_widened = term.name == "cast" and term.dtype is widened(dtype)
        if was_widened and self.terms[term.args[0]].dtype is dtype:
            return term.args[0]
        return self.add(Term("cast", (position,), dtype))

    def inline(self, expression: Expression, inputs: Sequence[int]) -> list[int]:
        """Add the expression's terms, with `inputs` for its own, and return its outputs."""
        moved: list[int] = []
        for term in expression.terms:
            args = tuple(moved[arg] for arg in term.args)
            if term.name == "input":
                moved.append(inputs[term.detail])
            elif term.name == "cast":
                moved.append(self.cast(args[0], term.dtype))
            else:
                moved.append(self.add(term._replace(args=args)))
        return [moved[output] for output in expression.outputs]

    def finish(
        self, inputs: Sequence[DType], numbers: Sequence[bool], outputs: Sequence[int]
    ) -> Expression:
        """The expression, without the terms that no output needs."""
        live = set(outputs)
        for position in reversed(range(len(self.terms))):
            if position in live:
                live.update(self.terms[position].args)
        moved = {old: new for new, old in enumerate(sorted(live))}
        terms = [self.terms[old] for old in moved]
        terms = [term._replace(args=tuple(moved[arg] for arg in term.args)) for term in terms]
        return Expression(
            tuple(inputs), tuple(numbers), tuple(terms), tuple(map(moved.__getitem__, outputs))
        )
