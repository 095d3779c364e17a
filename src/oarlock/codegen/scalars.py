"""An elementwise expression for one element, where the target has a maths library of its own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from oarlock.codegen.functions import from_c_library
from oarlock.codegen.fusion import VECTOR, has_type, type_of
from oarlock.codegen.language import F32, Value, builtin, value_of
from oarlock.core import dtypes
from oarlock.core.expression import Expression, Term

LIBRARY = (
    "exp expm1 log log1p log2 log10 pow erf lgamma hypot "
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"
).split()
RULES: dict[str, Callable[..., Value]] = {
    **VECTOR,
    **{name: functools.partial(from_c_library, name) for name in LIBRARY},
    "round": lambda x: builtin("rint", x) if x.type.kind == "f" else x,
    "zero_slope": lambda value, source: value,
}


def can_generate(expression: Expression) -> bool:
    def has_rule(term: Term) -> bool:
        if term.name == "cast":  # from float64 to 16 bits through float32 would round twice
            source = expression.terms[term.args[0]].dtype
            return not (term.dtype.is_narrow and source is dtypes.float64)
        return term.name in RULES and (term.name != "pow" or term.dtype.is_floating_point)

    types = [*expression.inputs, *(term.dtype for term in expression.terms)]
    return all(map(has_type, types)) and all(has_rule(t) for t in expression.terms if t.args)


def evaluate(expression: Expression, inputs: Mapping[int, Any]) -> list[Value]:
    values: list[Value] = []
    for term in expression.terms:
        type, args = type_of(term.dtype), [values[arg] for arg in term.args]
        if term.name == "input":
            values.append(inputs[term.detail].to(type))
        elif term.name == "constant":
            values.append(value_of(term.detail, F32 if term.dtype.is_narrow else type).to(type))
        else:
            values.append(args[0].to(type) if term.name == "cast" else RULES[term.name](*args))
    return [values[output] for output in expression.outputs]
