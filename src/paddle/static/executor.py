"""Running Programs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.core.places import PlaceLike, as_place
from oarlock.core.spec import Spec
from oarlock.core.state import scoped
from oarlock.core.tensor import Array, Tensor, array_of, wrap
from oarlock.core.trace import Graph, Value
from oarlock.core.trees import tree_leaves
from oarlock.graph.plan import Plan
from oarlock.ops.conversion import to_numpy
from oarlock.ops.creation import read_array
from oarlock.ops.define.writes import store_result
from paddle.static.program import Program, default_main_program
from paddle.static.specs import InputSpec, check_input

PLANS_KEPT = 32  # for each Program: one for each list of fetches


class Executor:
    """Runs Programs on a device."""

    def __init__(self, place: PlaceLike | list[PlaceLike] = None) -> None:
        self.place = as_place(place[0] if isinstance(place, list) else place)

    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, Any] | None = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Compute the fetched tensors, and write to the outside tensors that the Program changes.

        Only what those need is run, and plans are always cached, so the last two are only hints.
        """
        program = default_main_program() if program is None else program
        if not isinstance(program, Program):
            raise TypeError(f"run: expected a Program, got {type(program).__name__}.")
        if scope is not None:
            raise NotImplementedError("run: scopes are not supported. Leave scope out.")
        tracer = program._tracer
        with scoped(tracer=tracer):
            wanted = [] if fetch_list is None else tree_leaves(fetch_list)
            fetches = [tracer.lift(_find(program, item))._data for item in wanted]
            written = tracer.written()
        plan = _plan(program, (*fetches, *(capture.proxy._data for capture in written)))
        with scoped(tracer=None, grad_enabled=False):
            results = [*map(wrap, plan(_inputs(program, plan, feed or {})))]
            fetched = [
                to_numpy(x) if return_numpy else wrap(x._data.copy())
                for x in results[: len(fetches)]
            ]
            changes = [wrap(x._data.copy()) for x in results[len(fetches) :]]
            for capture, value in zip(written, changes):
                store_result(capture.source, value, ())
        return fetched

    def close(self) -> None:
        """Nothing is held between runs, so there is nothing to free."""


def _find(program: Program, item: Any) -> Tensor:
    if isinstance(item, str) and item in program._feeds:
        return program._feeds[item][1]
    if not isinstance(item, Tensor):
        raise TypeError(f"run: can fetch tensors and the names of inputs, got {item!r}.")
    return item


def _plan(program: Program, outputs: tuple[Value, ...]) -> Plan:
    if outputs not in program._plans:
        if len(program._plans) >= PLANS_KEPT:
            program._plans.clear()
        graph = program._tracer.graph
        program._plans[outputs] = Plan(Graph(graph.inputs, graph.nodes, list(outputs)))
    return program._plans[outputs]


def _inputs(program: Program, plan: Plan, feed: Mapping[str, Any]) -> list[Array]:
    outside = {capture.start._data: capture.source for capture in program._tracer.captures.values()}
    specs = {value: spec for spec, _, value in program._feeds.values()}
    arrays = []
    for value in plan.inputs:
        if value in outside:
            arrays.append(outside[value]._data)
        elif value.name is not None and value.name in feed and value in specs:
            arrays.append(_read(feed[value.name], specs[value], value.name))
        else:
            raise ValueError(
                f"run: the input {value.name!r} is not fed; the feed has {list(feed)}."
            )
    return arrays


def _read(given: Any, spec: InputSpec, name: str) -> Array:
    if isinstance(given, Tensor):
        array = array_of(given)
    else:  # Python numbers have no dtype of their own
        array = read_array(given, None if isinstance(given, np.ndarray) else spec.dtype)
    check_input(spec, Spec.of(array), name)
    return array
