"""Programs, and the process-wide switch between eager and static mode."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dtypes import DTypeLike, default_dtype
from oarlock.core.places import PlaceLike, as_place
from oarlock.core.state import State, scoped, state
from oarlock.core.tensor import Array, Tensor, is_symbolic
from oarlock.core.trace import Tracer
from oarlock.graph.plan import Plan
from oarlock.graph.text import render
from paddle.static.specs import InputSpec, symbolic


class ProgramTracer(Tracer):
    hides_dims = True

    def read(self, x: Tensor) -> Array | None:
        """A Program is built once, so its author may read tensors from outside at any time."""
        return super().read(x) if is_symbolic(x) else x._data


class Program:
    """A graph that ops are added to while static mode is on. Print it to read it."""

    def __init__(self) -> None:
        self._tracer = ProgramTracer()
        self._feeds: dict[str, tuple[InputSpec, Tensor, Any]] = {}  # spec, tensor, graph input
        self._plans: dict[Any, Plan] = {}

    def __str__(self) -> str:
        return render(self._tracer.graph)

    __repr__ = __str__


_defaults = {"main": Program(), "startup": Program()}


def default_main_program() -> Program:
    """The Program that ops go to."""
    return _defaults["main"]


def default_startup_program() -> Program:
    """The Program to run once before the main one."""
    return _defaults["startup"]


def enable_static() -> None:
    """Record ops in the default main Program instead of running them, in every thread."""
    State.tracer = default_main_program()._tracer


def disable_static(place: PlaceLike = None) -> None:
    """Run ops at once again."""
    as_place(place)
    State.tracer = None


def in_dynamic_mode() -> bool:
    """Whether ops run at once, instead of being recorded in a graph."""
    return state.tracer is None


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make these the default Programs for a block."""
    given = {"main": main_program, "startup": startup_program or default_startup_program()}
    for program in given.values():
        if not isinstance(program, Program):
            raise TypeError(f"program_guard: expected a Program, got {type(program).__name__}.")
    outer = dict(_defaults)
    _switch(given)
    try:
        yield
    finally:
        _switch(outer)


def _switch(programs: dict[str, Program]) -> None:
    _defaults.update(programs)
    if State.tracer is not None:
        enable_static()


def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike | None = None, lod_level: int = 0
) -> Tensor:
    """Declare an input of the default main Program. A size of None or -1 is free."""
    program = default_main_program()
    if state.tracer is not program._tracer:
        raise RuntimeError("data: static mode is off. Call paddle.enable_static() first.")
    if not isinstance(name, str):
        raise TypeError(f"data: the name must be a string, got {name!r}.")
    if lod_level:
        raise NotImplementedError("data: nested sequences (lod_level) are not supported.")
    spec = InputSpec(shape, dtype or default_dtype(), name)
    if name not in program._feeds or program._feeds[name][0] != spec:
        x = program._tracer.input(symbolic(spec), name)
        x.name = name
        program._feeds[name] = (spec, x, x._data)
    return program._feeds[name][1]


def gradients(
    targets: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    target_gradients: Tensor | Sequence[Tensor | None] | None = None,
    no_grad_set: Any = None,
) -> list[Tensor | None]:
    """Add the targets' gradients to their Program. An input that they do not reach gets None."""
    first = targets if isinstance(targets, Tensor) else targets[0]
    with scoped(tracer=first._data.tracer if is_symbolic(first) else state.tracer):
        return ops.grad(
            targets,
            inputs,
            target_gradients,
            create_graph=True,
            allow_unused=True,
            no_grad_vars=list(no_grad_set or ()),
        )
