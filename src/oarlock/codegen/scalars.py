"""An elementwise expression for one element, where the target has a maths library of its own."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from oarlock.codegen import fusion
from oarlock.codegen.functions import from_c_library
from oarlock.codegen.language import Value, builtin
from oarlock.ir.expression import Expression

LIBRARY = (
    "exp expm1 log log1p log2 log10 pow erf lgamma hypot "
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"
).split()
RULES: fusion.Rules = {
    **fusion.VECTOR,
    **{name: functools.partial(from_c_library, name) for name in LIBRARY},
    "round": lambda x: builtin("rint", x) if x.type.kind == "f" else x,
    "zero_slope": lambda value, source: value,
}


def can_generate(expression: Expression) -> bool:
    return fusion.has_rules(expression, RULES)


def evaluate(expression: Expression, inputs: Mapping[int, Value]) -> list[Value]:
    """A Python number arrives in 64 bits, whatever its dtype in the expression."""
    typed = {at: x.to(fusion.type_of(expression.inputs[at])) for at, x in inputs.items()}
    return fusion.evaluate(expression, typed, 1, RULES)
