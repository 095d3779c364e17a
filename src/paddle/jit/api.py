"""`to_static`, and the switches that go with it."""

from __future__ import annotations

import copy
import functools
import inspect
import textwrap
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

from oarlock.compiler import debug
from oarlock.compiler.control import let_vary
from oarlock.compiler.recorder import Paths
from oarlock.core.spec import Spec
from oarlock.core.state import state
from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves, tree_map
from oarlock.ir.sizes import surely
from oarlock.ir.text import render
from paddle import _paths
from paddle.jit._traced import WholeGraphs, convert_whole, name_of

if TYPE_CHECKING:
    from paddle.jit.concrete import ConcreteProgram

_switches = {"enabled": True}


def _is_plain(item: Any) -> bool:
    return type(item) in (tuple, list, dict)


def _spec_of(item: Any) -> Any:
    """Remembering a call must keep none of its tensors alive."""
    if isinstance(item, Tensor):
        return Spec(item._shape, item.dtype)
    return tree_map(_spec_of, item, _is_plain) if _is_plain(item) else item


class StaticFunction:
    """What `to_static` returns. `dygraph_function` is the function that it was given."""

    def __init__(
        self, function: Callable[..., Any], input_spec: Sequence[Any] | None, full_graph: bool
    ) -> None:
        functools.update_wrapper(self, function)
        self.dygraph_function, self._input_spec = function, input_spec
        self._graphs = WholeGraphs(function, input_spec) if full_graph else None
        self._paths = Paths(name_of(function))
        self._last_call: Any = None  # its (args, kwargs), for saving without an `input_spec`
        self._concrete: ConcreteProgram | None = None

    def _like(self, function: Callable[..., Any]) -> StaticFunction:
        return StaticFunction(function, self._input_spec, self._graphs is not None)

    def __get__(self, instance: Any, owner: type) -> StaticFunction:
        """As a method, it keeps what it has compiled on the instance."""
        if instance is None:
            return self
        name = f"_static_{id(self)}"
        bound = vars(instance).get(name)
        if bound is None or bound.dygraph_function.__self__ is not instance:
            bound = vars(instance)[name] = self._like(
                self.dygraph_function.__get__(instance, owner)
            )
        return bound

    def __deepcopy__(self, memo: dict[int, Any]) -> StaticFunction:
        """A copied layer is compiled anew, on its own parameters."""
        return self._like(copy.deepcopy(self.dygraph_function, memo))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if state.mode.traces:
            return convert_whole(self.dygraph_function)(*args, **kwargs)
        if not _switches["enabled"]:
            return self.dygraph_function(*args, **kwargs)
        self._last_call = [*map(_spec_of, args)], kwargs and _spec_of(kwargs)
        if self._graphs is not None:
            return self._graphs(*args, **kwargs)
        return self._paths.call(self.dygraph_function, args, kwargs)

    def rollback(self) -> Callable[..., Any]:
        """Undo `to_static` on the layer, and on its sublayers. Return the plain function."""
        layer = getattr(self.dygraph_function, "__self__", None)
        for part in layer.sublayers(include_self=True) if hasattr(layer, "sublayers") else ():  # type: ignore[union-attr]
            if isinstance(part.forward, StaticFunction):
                part.forward = part.forward.dygraph_function
        return self.dygraph_function

    def get_traced_count(self) -> int:
        """How many graphs it holds."""
        return self._paths.compiled if self._graphs is None else len(self._graphs.traces)

    def concrete_program_specify_input_spec(
        self, input_spec: Sequence[Any] | None = None, *hints: Any, **more_hints: Any
    ) -> ConcreteProgram:
        """The function as a Program: on these inputs, or on its own specs, or as last called."""
        from paddle.jit.concrete import concrete_program  # it loads the layers

        self._concrete = concrete_program(self, input_spec, self._concrete)
        return self._concrete

    def get_concrete_program(self, *args: Any, **kwargs: Any) -> tuple[ConcreteProgram, Any]:
        """The Program for these tensors or InputSpecs, and what runs it, which is this function."""
        bound = inspect.signature(self.dygraph_function).bind(*args, **kwargs)
        bound.apply_defaults()
        return self.concrete_program_specify_input_spec(bound.args), self

    concrete_program = property(concrete_program_specify_input_spec)
    main_program = property(lambda self: self.concrete_program.main_program)
    inputs = property(lambda self: self.concrete_program.inputs)
    outputs = property(lambda self: tree_leaves(self.concrete_program.outputs, by_key=True))
    _dygraph_function = property(lambda self: self.dygraph_function)
    class_instance = property(lambda self: getattr(self.dygraph_function, "__self__", None))

    @property
    def code(self) -> str:
        """The function's source, as it was written."""
        return textwrap.dedent(inspect.getsource(self.dygraph_function))

    def __str__(self) -> str:
        """With ``full_graph=True``, the graph of each trace so far."""
        traces = self._graphs.traces.values() if self._graphs else ()
        return "\n".join(render(trace.function.graph) for trace in traces) or repr(self)


def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: Any = None,
    backend: str | None = "CINN",
    **kwargs: Any,
) -> Any:
    """Compile a function, or a layer's `forward`. Use it as a call or as a decorator.

    By default its Python runs on every call and means what it does eagerly. With
    ``full_graph=True`` it runs once, to make one graph with unknown sizes as `input_spec` has
    them. `build_strategy` and `backend` are hints: there is one compiler.

    >>> double = paddle.jit.to_static(lambda x: x + x if x.sum() > 0 else x)
    >>> double(paddle.to_tensor([1, 2])).tolist()
    [2, 4]
    """
    if unknown := kwargs.keys() - {"full_graph", "property"}:
        raise TypeError(f"to_static: unknown options {sorted(unknown)}. It takes full_graph.")
    if kwargs.get("property"):
        raise NotImplementedError("to_static: property=True is not supported. Use a buffer.")
    if function is None:
        return functools.partial(to_static, input_spec=input_spec, **kwargs)
    if hasattr(function, "sublayers"):
        function.forward = to_static(function.forward, input_spec, **kwargs)
        return function
    if not callable(function):
        raise TypeError(
            f"to_static: expected a function or a Layer, got {type(function).__name__}."
        )
    plain = getattr(function, "dygraph_function", function)
    return StaticFunction(plain, input_spec, bool(kwargs.get("full_graph")))


def not_to_static(func: Any = None) -> Any:
    """Keep this function's control flow as Python when a whole graph is traced.

    >>> @paddle.jit.not_to_static
    ... def doubled(x):
    ...     return 2 * x
    >>> paddle.jit.to_static(lambda x: doubled(x), full_graph=True)(paddle.to_tensor([1])).tolist()
    [2]
    """
    if func is None:
        return not_to_static
    getattr(func, "__func__", func)._not_to_static = True
    return func


def ignore_module(modules: Sequence[ModuleType]) -> None:
    """`not_to_static` for every function of these modules."""
    for module in modules:
        vars(module)["_not_to_static"] = True


def set_dynamic_shape(variable: Tensor, shape_list: Sequence[int | None]) -> None:
    """Say that the sizes given as -1 change in a loop, as those of a cache do.

    A loop finds that out by itself, unless its body cannot be traced with the first sizes.
    Eagerly this does nothing.
    """
    if not (state.mode.traces and isinstance(variable, Tensor)):
        return
    if len(shape_list) != variable.ndim:
        raise ValueError(
            f"set_dynamic_shape: the tensor has {variable.ndim} axes, got {list(shape_list)}. "
            "Give a size or -1 for each."
        )
    let_vary(variable, [at for at, n in enumerate(shape_list) if n is None or surely(n == -1)])


def enable_to_static(enable_to_static_bool: bool) -> None:
    """Switch `to_static` on or off for the whole process. Off, functions run eagerly."""
    if not isinstance(enable_to_static_bool, bool):
        raise TypeError(f"enable_to_static: expected a bool, got {enable_to_static_bool!r}.")
    _switches["enabled"] = enable_to_static_bool


def set_verbosity(level: int = 0, also_to_stdout: bool = False) -> None:
    """Above 0, print graphs and the reasons for compiling, as ``OARLOCK_DEBUG=1`` does."""
    debug.settings.update(on=level > 0, also_to_stdout=also_to_stdout)


def set_code_level(level: int = 100, also_to_stdout: bool = False) -> None:
    """As `set_verbosity`. What a function becomes is shown as its graph."""
    set_verbosity(level, also_to_stdout)


_paths.complete(__name__)
