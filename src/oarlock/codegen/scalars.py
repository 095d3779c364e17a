"""An elementwise expression for one element, where the target has a maths library of its own."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from oarlock.codegen import fusion
from oarlock.codegen.functions import from_c_library
from oarlock.codegen.language import Value
from oarlock.ir.expression import Expression

RULES: fusion.Rules = {
    **fusion.ARITHMETIC,
    **{name: functools.partial(from_c_library, name) for name in fusion.TRANSCENDENTAL},
}


def can_generate(expression: Expression) -> bool:
    return fusion.has_rules(expression, RULES)


def evaluate(expression: Expression, inputs: Mapping[int, Value]) -> list[Value]:
    """A Python number arrives in 64 bits, whatever its dtype in the expression."""
    typed = {at: x.to(fusion.type_of(expression.inputs[at])) for at, x in inputs.items()}
    return fusion.evaluate(expression, typed, 1, RULES)
