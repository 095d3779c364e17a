"""An elementwise expression in the kernel language."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.codegen import exact, functions, special, trigonometry
from oarlock.codegen.language import (
    BF16,
    BOOL,
    F16,
    F32,
    Type,
    Value,
    builtin,
    maximum,
    minimum,
    select,
    value_of,
)
from oarlock.core import dtypes
from oarlock.core.dtypes import DType
from oarlock.ir.expression import Expression, Term


def type_of(dtype: DType) -> Type:
    special = {dtypes.bool: BOOL, dtypes.float16: F16, dtypes.bfloat16: BF16}
    return special.get(dtype) or Type(dtype.kind, 8 * dtype.itemsize)


def has_type(dtype: DType) -> bool:
    return not dtype.is_complex and not dtype.label.startswith("float8")


def _or_nan(result: Value, a: Value) -> Value:
    """`result`, or NaN where `a` is. A `select` here would become a slow masked store."""
    if a.type.kind != "f":
        return result
    bits = Type("i", a.type.bits)
    return (result.view(bits) | -(a != a).to(bits)).view(a.type)


def _is_plain_number(x: Value) -> bool:
    return x.constant is not None and x.constant == x.constant


def largest(a: Value, b: Value) -> Value:
    """NaN if either is."""
    return maximum(b, a) if _is_plain_number(b) else _or_nan(maximum(a, b), a)


def smallest(a: Value, b: Value) -> Value:
    return minimum(b, a) if _is_plain_number(b) else _or_nan(minimum(a, b), a)


def _rounding(name: str) -> Callable[[Value], Value]:
    return lambda x: builtin(name, x) if x.type.kind == "f" else x


Rules = dict[str, Callable[..., Value]]


def _named(module: Any, names: str) -> Rules:
    return {name: getattr(module, name) for name in names.split()}


ARITHMETIC: Rules = {
    "add": lambda a, b: a | b if a.type.kind == "b" else a + b,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "neg": operator.neg,
    "abs": abs,
    "maximum": largest,
    "minimum": smallest,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less_than": operator.lt,
    "less_equal": operator.le,
    "greater_than": operator.gt,
    "greater_equal": operator.ge,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_not": operator.invert,
    "where": select,
    "conj": lambda x: x,
    "real": lambda x: x,
    "imag": lambda x: value_of(0, x.type),
    "zero_slope": lambda value, source: value,
    "sqrt": functools.partial(builtin, "sqrt"),
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    "round": _rounding("rint"),
}
TRANSCENDENTAL: Rules = {
    **_named(functions, "exp expm1 log log2 log10 log1p pow erf sinh cosh tanh asinh acosh atanh"),
    **_named(trigonometry, "sin cos tan asin acos atan atan2 hypot"),
    "lgamma": special.lgamma,
}
VECTOR: Rules = {
    **ARITHMETIC,
    **TRANSCENDENTAL,
    **_named(special, "erfinv i0 i0e i1 i1e polygamma"),
    **_named(exact, "floor_divide remainder left_shift right_shift logical_right_shift"),
    **_named(exact, "signbit exponent mantissa"),
}
ONLY_FLOATS = ("pow", "floor_divide", "remainder")  # an integer's division can trap
ONE_PLUS = {"exp": functions.one_plus_exp, "erf": functions.one_plus_erf}
COSTS = dict.fromkeys(VECTOR.keys() - ARITHMETIC.keys(), 14)
COSTS |= {"divide": 3, "sqrt": 3, "exp": 8, "expm1": 8, "pow": 30, "lgamma": 60, "polygamma": 90}


def _steps(expression: Expression) -> list[Term]:
    return [term for term in expression.terms if term.args]


def has_rules(expression: Expression, rules: Rules) -> bool:
    """Whether `evaluate` can record every step."""

    def has_rule(term: Term) -> bool:
        if term.name == "cast":  # from float64 to 16 bits through float32 would round twice
            return not (
                term.dtype.is_narrow and expression.terms[term.args[0]].dtype is dtypes.float64
            )
        if term.attrs.get("n", 0) > special.MAX_ORDER:
            return False
        return term.name in rules and (term.name not in ONLY_FLOATS or term.dtype.is_floating_point)

    types = [*expression.inputs, *(term.dtype for term in expression.terms)]
    return all(map(has_type, types)) and all(map(has_rule, _steps(expression)))


def can_generate(expression: Expression) -> bool:
    return has_rules(expression, VECTOR)


def cost(expression: Expression) -> int:
    """Roughly the work for one element, where moving one element counts 1."""
    steps = sum(COSTS.get(term.name, 1) for term in _steps(expression))
    return len(expression.used_inputs) + len(expression.outputs) + steps // 3


def _added_to_one(expression: Expression, term: Term) -> Term | None:
    """The function in a float32 ``1 + f(x)``, if that sum has a quicker form."""
    if term.name != "add" or term.dtype is not dtypes.float32:
        return None
    one, other = sorted((expression.terms[at] for at in term.args), key=lambda t: bool(t.args))
    return other if one[::3] == ("constant", 1) and other.name in ONE_PLUS else None


def evaluate(
    expression: Expression,
    inputs: Sequence[Any] | dict[int, Any],
    lanes: int,
    rules: Rules = VECTOR,
) -> list[Value]:
    """Record the expression on vectors of its inputs' own types, and return its outputs."""
    values: list[Value] = []
    for term in expression.terms:
        type, args = type_of(term.dtype).vector(lanes), [values[arg] for arg in term.args]
        if term.name == "input":
            values.append(value_of(inputs[term.detail], type))
        elif term.name == "constant":
            exact = F32.vector(lanes) if term.dtype.is_narrow else type
            values.append(value_of(term.detail, exact).to(type))
        elif term.name == "cast":
            values.append(args[0].to(type))
        elif rules is VECTOR and (inner := _added_to_one(expression, term)):
            values.append(ONE_PLUS[inner.name](values[inner.args[0]]))
        else:
            values.append(rules[term.name](*args, **term.attrs))
    return [values[output] for output in expression.outputs]
