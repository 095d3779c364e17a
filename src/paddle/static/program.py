"""Programs, and the process-wide switch between eager and static mode."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from oarlock.compiler.function import CompiledFunction
from oarlock.compiler.passes.dce import prune
from oarlock.core.cache import BoundedCache
from oarlock.core.dtypes import DTypeLike, default_dtype
from oarlock.core.interrupts import AtomicBlock, guarding, setting, updating
from oarlock.core.modes import set_default, within
from oarlock.core.places import PlaceLike, set_current
from oarlock.core.state import State, state
from oarlock.core.tensor import Tensor, array_of, graph_value, memory_of, wrap
from oarlock.core.trees import tree_leaves
from oarlock.ir.graph import Graph
from oarlock.ir.sizes import same_shape
from oarlock.ir.text import render
from oarlock.ir.tracer import snapshot
from oarlock.ops.define import check_choice
from oarlock.ops.random.generator import generator
from paddle.static.operations import Operation, operations
from paddle.static.scope import Scope, fitted, global_scope, named, replace, scope_guard
from paddle.static.specs import InputSpec, symbolic
from paddle.static.tracer import ProgramTracer

T = TypeVar("T", bound=Tensor)


@dataclass
class Start:
    """How a startup Program gives a tensor its first value."""

    tensor: Tensor
    initialize: Callable[[Tensor], Any]
    first: Tensor | None  # what holds the value for the first run; later runs initialise again

    def run(self) -> None:
        fresh, self.first = self.first, None
        if fresh is None:
            self.initialize(fresh := wrap(memory_of(self.tensor).copy()))
        if fresh is not self.tensor:
            replace(self.tensor, memory_of(fresh))


class Derived(functools.partial[Any]):
    """An initializer that reads other state, and so must run after that has been initialised."""


def is_parameter(x: Tensor) -> bool:
    return hasattr(type(x), "trainable")


class Program:
    """A graph that ops are added to while static mode is on. Print it to read it.

    It has one block, which is the Program itself: branches and loops are single ops.
    """

    num_blocks = 1
    _seed = 0

    def __init__(self) -> None:
        self._tracer = ProgramTracer(self)
        self._feeds: dict[str, tuple[InputSpec, Tensor, Any]] = {}  # spec, tensor, graph input
        self._compiled = BoundedCache[Any, CompiledFunction](32)  # one for each list of fetches
        self._declared: dict[str, Tensor] = {}  # the state that was made for it
        self._starts: dict[str, Start] = {}  # as a startup Program, what it initialises
        self._found: dict[str, Tensor] = {}

    @property
    def random_seed(self) -> int:
        """Setting it to anything but 0 calls `paddle.seed`, so do that before making layers."""
        return self._seed

    @random_seed.setter
    def random_seed(self, seed: int) -> None:
        self._seed = seed
        if seed:
            generator.manual_seed(seed)

    def global_block(self) -> Program:
        return self

    current_block = global_block

    def block(self, index: int) -> Program:
        return self.blocks[index]

    @property
    def blocks(self) -> list[Program]:
        return [self]

    @property
    def program(self) -> Program:
        return self

    def num_ops(self) -> int:
        return len(self._tracer.graph.nodes)

    @property
    def ops(self) -> list[Operation]:
        """The inputs, the state and the ops, in order. Changing the list changes nothing."""
        return list(operations(self))

    def _prune(self, targets: Any) -> Program:
        """A copy with only what the targets need, inputs and parameters included."""
        copy = self.clone()
        tracer, graph = copy._tracer, copy._tracer.graph
        with within(tracer):
            found = [self.var(x) if isinstance(x, str) else x for x in tree_leaves(targets)]
            outputs = [graph_value(tracer.lift(x)) for x in found if isinstance(x, Tensor)]
        needed = prune(Graph(graph.inputs, graph.nodes, outputs), effects=False)
        tracer.graph = Graph(needed.inputs, needed.nodes)
        kept = {*needed.inputs, *(y for node in needed.nodes for y in node.outputs)}
        tracer.results = [x for x in tracer.results if x._data in kept]
        tracer.captures = {
            key: capture._replace(proxy=snapshot(capture.start))
            for key, capture in tracer.captures.items()
            if capture.start._data in kept
        }
        copy._feeds = {name: feed for name, feed in self._feeds.items() if feed[2] in kept}
        copy._declared = {k: x for k, x in self._declared.items() if id(x) in tracer.captures}
        return copy

    def _prune_with_input(self, feeded_var_names: Any, targets: Any) -> Program:
        pruned = self._prune(targets)
        if inner := set(tree_leaves(feeded_var_names)) - self._feeds.keys():
            raise NotImplementedError(
                f"_prune_with_input: {sorted(inner)} are no inputs. To start from a tensor in the "
                "middle, give it to save_inference_model as one of feed_vars."
            )
        return pruned

    @contextlib.contextmanager
    def _optimized_guard(self, param_and_grads: Any = None) -> Iterator[None]:
        """Label a block's ops as an optimizer's. It is a hint: ops have no roles."""
        yield

    _lr_schedule_guard = _optimized_guard

    def _sync_with_cpp(self) -> None:
        """There is only one copy of a Program, so it is in step already."""

    def global_seed(self, seed: int = 0) -> None:
        self.random_seed = seed

    def parameters_num(self) -> int:
        return len(self.all_parameters())

    def get_all_parameter_values(self) -> dict[str, Tensor]:
        return {x.name: x for x in self.all_parameters()}

    def get_parameter_value_by_name(self, name: str) -> Tensor:
        return self.var(name)

    @property
    def vars(self) -> dict[str, Tensor]:
        """The tensors that have a name."""
        return {x._name: x for x in self.list_vars() if x._name is not None}

    def clone(self, for_test: bool = False) -> Program:
        """A copy on the same parameters, from which this Program's tensors can be fetched too.

        With `for_test` it has no backward pass or optimizer, and dropout and batch norm are off.
        """
        copy = Program()
        copy._tracer, copy._feeds = self._tracer.clone(copy, for_test), dict(self._feeds)
        copy._declared = {
            k: x for k, x in self._declared.items() if not for_test or is_parameter(x)
        }
        copy._starts = dict(self._starts)
        return copy

    def _state(self) -> dict[str, Tensor]:
        """The tensors that last from run to run, by name."""
        used = [capture.source for capture in self._tracer.captures.values()]
        started = [start.tensor for start in self._starts.values()]
        return {x.name: x for x in (*self._declared.values(), *started, *used) if x.persistable}

    def all_parameters(self) -> list[Tensor]:
        """The parameters, trainable or not. As in Paddle, the one made last comes first."""
        return [x for x in reversed(self._state().values()) if is_parameter(x)]

    def list_vars(self) -> list[Tensor]:
        """The inputs, the state and the result of each op."""
        feeds = [x for _, x, _ in self._feeds.values()]
        return [*feeds, *self._state().values(), *self._tracer.results]

    def has_var(self, name: str) -> bool:
        if name in self._feeds:
            self._found[name] = self._feeds[name][1]
        elif name not in self._found or self._found[name]._name != name:
            tensors = [*self._declared.values(), *self.list_vars()]
            self._found = {x._name: x for x in tensors if x._name is not None}
        return name in self._found

    def var(self, name: str) -> Tensor:
        """The tensor of this name."""
        if not self.has_var(name):
            raise ValueError(f"this Program has no tensor named {name!r}.")
        return self._found[name]

    def create_var(
        self, name: str, shape: Sequence[int | None] = (), dtype: DTypeLike | None = None
    ) -> Tensor:
        """A tensor without a value yet. Feed it, or let `py_func` fill it."""
        spec = InputSpec(shape, dtype or default_dtype(), name)
        if name not in self._feeds or self._feeds[name][0] != spec:
            x = self._tracer.input(symbolic(spec), name)
            x.name = name
            self._feeds[name] = (spec, x, x._data)
        return self._feeds[name][1]

    def state_dict(self, mode: str = "all", scope: Scope | None = None) -> dict[str, Tensor]:
        """Copies of the parameters ("param"), of the other state ("opt") or of both, by name."""
        check_choice("state_dict: mode", mode, ("param", "opt", "all"))
        copies = {}
        with scope_guard(scope or global_scope()):
            for name, x in self._state().items():
                if mode == "all" or is_parameter(x) == (mode == "param"):
                    copies[name] = wrap(memory_of(x).copy())
                    copies[name].name = name
        return copies

    def set_state_dict(self, state_dict: Mapping[str, Any], scope: Scope | None = None) -> None:
        """Set the state that has these names. If a value does not fit, nothing changes."""
        own = self._state()
        if state_dict and own and own.keys().isdisjoint(state_dict):
            raise ValueError(
                f"set_state_dict: this Program has names such as {next(iter(own))}, and none of "
                f"those given, such as {next(iter(state_dict))}. Names count the layers made so "
                "far, so build the model under paddle.utils.unique_name.guard()."
            )
        pairs = [(x, fitted(x, state_dict[name])) for name, x in own.items() if name in state_dict]
        with scope_guard(scope or global_scope()):
            for x, array in pairs:
                replace(x, array)

    def __str__(self) -> str:
        starts = [f"initialize {name}" for name in self._starts]
        return "\n".join([*starts, render(self._tracer.graph)])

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
    set_default(default_main_program()._tracer)


def disable_static(place: PlaceLike = None) -> None:
    """Run ops at once again, and on that place if one is given."""
    if place is not None:
        set_current(place)
    set_default(None)


def in_dynamic_mode() -> bool:
    """Whether ops run at once, instead of being recorded in a graph.

    >>> paddle.in_dynamic_mode()
    True
    """
    return not state.mode.traces


@guarding
def program_guard(
    main_program: Program, startup_program: Program | None = None
) -> list[AtomicBlock]:
    """Make these the default Programs for a block."""
    given = {"main": main_program, "startup": startup_program or default_startup_program()}
    for program in given.values():
        if not isinstance(program, Program):
            raise TypeError(f"program_guard: expected a Program, got {type(program).__name__}.")
    mode = main_program._tracer if State.mode.traces else State.mode
    is_static = map(operator.attrgetter("mode.traces"), [State])  # read at the end of the block
    after = itertools.compress([default_main_program()._tracer], is_static)
    return [updating(_defaults, given), setting(State, "mode", mode, after)]


def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike | None = None, lod_level: int = 0
) -> Tensor:
    """Declare an input of the default main Program. A size of None or -1 is free."""
    program = default_main_program()
    if state.mode is not program._tracer:
        raise RuntimeError("data: static mode is off. Call paddle.enable_static() first.")
    if not isinstance(name, str):
        raise TypeError(f"data: the name must be a string, got {name!r}.")
    if lod_level:
        raise NotImplementedError("data: nested sequences (lod_level) are not supported.")
    return program.create_var(name, shape, dtype)


def is_building() -> bool:
    """Whether ops go to a Program, or to a branch or loop in one."""
    return state.mode.hides_dims


def declare(x: T, initialize: Callable[[Tensor], Any]) -> T:
    """Make `x`, which has its first value, state of the default Programs.

    State goes by name, so the result is an earlier tensor if one has that name and fits.
    """
    first, earlier = x, cast(Any, named.get(x.name))
    alike = type(earlier) is type(x) and earlier.dtype is x.dtype and "_declared" in vars(earlier)
    if alike and same_shape(earlier._shape, x._shape):
        vars(earlier).update({k: v for k, v in vars(x).items() if not k.startswith("_")})
        earlier.stop_gradient = x.stop_gradient
        x = earlier
    elif x.name in default_main_program()._declared:
        raise ValueError(
            f"this Program already has a {x.name} of another shape or dtype. Use another name."
        )
    vars(x)["_declared"] = True
    named[x.name] = default_main_program()._declared[x.name] = x
    starts = default_startup_program()._starts
    if x.name not in starts or starts[x.name].tensor is not x:
        starts[x.name] = Start(x, initialize, None if isinstance(initialize, Derived) else first)
    return x


def declare_state(name: str, first: Tensor) -> Tensor:
    """Declare a tensor that a startup Program sets to its present value, of equal elements."""
    value = array_of(first).flat[0] if first._data.size else 0
    first.name, first.persistable = name, True
    return declare(first, lambda x: memory_of(x).fill(value))


def program_of(x: Tensor) -> Program | None:
    """The Program that ops on `x` belong in: its own, or the default one if that is a clone."""
    main, tracer = default_main_program(), getattr(x._data, "tracer", None)
    return main if tracer in main._tracer.ancestors else getattr(tracer, "program", None)
