"""A `to_static` function as a Program, which export scripts read to learn what a model needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.core.modes import within
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.trees import tree_map
from oarlock.ir.tracer import snapshot
from paddle.jit.api import StaticFunction
from paddle.jit.tracing import call_on_specs, declared_inputs, keeping_buffers, parts_of
from paddle.static.program import Program
from paddle.static.specs import InputSpec


@dataclass
class ConcreteProgram:
    """One trace. `outputs` is nested as the function's result is."""

    inputs: list[Tensor]
    outputs: Any
    parameters: list[Tensor]
    function: Any
    main_program: Program
    startup_program: Program
    _made_for: Any


def concrete_program(
    function: StaticFunction, input_spec: Sequence[Any] | None, earlier: ConcreteProgram | None
) -> ConcreteProgram:
    """Trace the function, unless the earlier trace had the same inputs and layers' modes."""
    caller = "concrete_program"
    specs, named = declared_inputs(function, caller) if input_spec is None else (input_spec, {})
    specs = tree_map(lambda x: InputSpec(x.shape, x.dtype) if isinstance(x, Tensor) else x, specs)
    made_for = repr((specs, named)), [part.training for part in parts_of(function)]
    if earlier is not None and earlier._made_for == made_for:
        return earlier
    program = Program()
    tracer = program._tracer
    tracer.hides_dims = False  # the function sees its sizes as it does when it is saved
    with keeping_buffers(function), within(tracer):
        names, returned = call_on_specs(function, specs, named, tracer, caller)
        outputs = tree_map(
            lambda y: snapshot(tracer.lift(y)) if isinstance(y, Tensor) else y, returned
        )
    tracer.hides_dims = True
    for value, name in names.items():
        (x := wrap(value)).name = name
        program._feeds[name] = InputSpec(x.shape, x.dtype, name), x, value
    inputs = [x for _, x, _ in program._feeds.values()]
    plain, parameters = function.dygraph_function, program.all_parameters()
    return ConcreteProgram(inputs, outputs, parameters, plain, program, Program(), made_for)
