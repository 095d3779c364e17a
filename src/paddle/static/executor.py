"""Running Programs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.compiler.function import CompiledFunction
from oarlock.core.modes import untraced, within
from oarlock.core.places import PlaceLike, as_place, move, on
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Array, Tensor, array_of, graph_value, is_symbolic, memory_of, wrap
from oarlock.core.trees import tree_leaves
from oarlock.ir.graph import Value
from oarlock.ops.define.writes import store_result
from oarlock.ops.tensor.conversion import to_numpy
from oarlock.ops.tensor.creation import read_array
from oarlock.ops.tensor.devices import relocate
from paddle.static.backward import OptimizerOps
from paddle.static.options import CompiledProgram
from paddle.static.program import Program, default_main_program
from paddle.static.scope import DenseTensor, Scope, global_scope, named, replace, scope_guard
from paddle.static.specs import InputSpec, check_input


class Executor:
    """Runs Programs on a device."""

    def __init__(self, place: PlaceLike | list[PlaceLike] = None) -> None:
        self.place = as_place(place[0] if isinstance(place, list) else place)

    def run(
        self,
        program: Program | CompiledProgram | None = None,
        feed: Mapping[str, Any] | list[Mapping[str, Any]] | None = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Compute the fetched tensors, and write to the outside tensors that the Program changes.

        A startup Program gives state its first values. With `use_prune`, optimizers step only if
        what `minimize` returned is fetched. Plans are always cached, so that switch is a hint.
        """
        program = program._program if isinstance(program, CompiledProgram) else program
        program = default_main_program() if program is None else program
        if not isinstance(program, Program):
            raise TypeError(f"run: expected a Program, got {type(program).__name__}.")
        if isinstance(feed, list) and len(feed) == 1:  # one dict for each device
            (feed,) = feed
        if not isinstance(feed, Mapping | None):
            raise TypeError(f"run: feed must be a dict by input name, got {type(feed).__name__}.")
        tracer = program._tracer
        wanted = fetch_list if isinstance(fetch_list, list | tuple) else [fetch_list]
        wanted = [] if fetch_list is None else [fetch_list] if _is_step(fetch_list) else wanted
        steps = not use_prune or any(map(_is_step, wanted))
        with within(tracer):
            items = tree_leaves([item for item in wanted if not _is_step(item)])
            fetches = [graph_value(tracer.lift(_find(program, item))) for item in items]
            written = tracer.written()
        if not steps and tracer.forward_end is not None:
            captures = tracer.forward_end.captures.values()
            written = [c for c in captures if c.proxy._data is not c.start._data]
        function = _compiled(
            program, (*fetches, *(graph_value(capture.proxy) for capture in written))
        )
        with (
            scope_guard(scope or global_scope()),
            untraced(grad_enabled=False),
            on(self.place),
        ):
            for start in program._starts.values():
                start.run()
            for refresh in tracer.refreshers:
                refresh()
            results = [*map(wrap, function.run(_inputs(program, function, feed or {})))]
            fetched = [
                to_numpy(x) if return_numpy else wrap(memory_of(x).copy())
                for x in results[: len(fetches)]
            ]
            changes = [memory_of(x).copy() for x in results[len(fetches) :]]
            for (target, _, _), array in zip(written, changes):
                if named.get(target._name or "") is target:
                    replace(target, array)
                else:
                    store_result(target, wrap(array), ())
        return fetched

    def close(self) -> None:
        """Nothing is held between runs, so there is nothing to free."""


def _is_step(item: Any) -> bool:
    """Whether it is what `minimize` returns, or the first part of that."""
    return type(item) is OptimizerOps or (
        type(item) is tuple and bool(item) and type(item[0]) is OptimizerOps
    )


def _find(program: Program, item: Any) -> Tensor:
    if not isinstance(item, Tensor | str):
        raise TypeError(f"run: can fetch tensors and their names, got {item!r}.")
    return program.var(item) if isinstance(item, str) else item


def _compiled(program: Program, outputs: tuple[Value, ...]) -> CompiledFunction:
    graph = program._tracer.graph
    key = outputs, program._tracer.effects
    if (function := program._compiled.get(key)) is None:
        known = {*graph.inputs, *(value for node in graph.nodes for value in node.outputs)}
        used = [x for node in graph.nodes for x in node.inputs if isinstance(x, Value)]
        if missing := [value for value in (*outputs, *used) if value not in known]:
            raise ValueError(
                f"run: the tensor {missing[0]} is not in this clone: it was made later, or only "
                "training computes it. Fetch it from the original Program."
            )
        function = program._compiled[key] = CompiledFunction(
            program._tracer, [*map(wrap, graph.inputs)], [*map(wrap, outputs)]
        )
    return function


def _inputs(
    program: Program, function: CompiledFunction, feed: Mapping[str, Any]
) -> dict[int, Array]:
    outside = {capture.start._data: capture.source for capture in program._tracer.captures.values()}
    specs = {value: spec for spec, _, value in program._feeds.values()}
    arrays = []
    for value in (graph_value(function.inputs[at]) for at in function.needed):
        if value in outside:
            if value.ndim:  # state stays where it was last used; the random key is on the host
                relocate(outside[value], state.place)
            arrays.append(memory_of(outside[value]))
        elif value.name is not None and value.name in feed and value in specs:
            arrays.append(_read(feed[value.name], specs[value], value.name))
        else:
            raise ValueError(
                f"run: the input {value.name!r} is not fed; the feed has {list(feed)}."
            )
    return {at: move(array, state.place) for at, array in zip(function.needed, arrays)}


def _read(given: Any, spec: InputSpec, name: str) -> Array:
    given = np.asarray(given) if isinstance(given, DenseTensor) else given
    try:
        if isinstance(given, Tensor):
            array = array_of(given) if is_symbolic(given) else memory_of(given)
        else:  # Python numbers have no dtype of their own
            array = read_array(given, None if isinstance(given, np.ndarray) else spec.dtype)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"run: the input {name!r} must be {Spec(spec.shape, spec.dtype)}: {error}"
        ) from None
    check_input(spec, Spec.of(array), name)
    return array
