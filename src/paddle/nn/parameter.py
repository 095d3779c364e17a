"""Parameters, the options that they are made with, and making them."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, Self

from oarlock import ops
from oarlock.core.arrays import current_module
from oarlock.core.dtypes import default_dtype
from oarlock.core.modes import untraced
from oarlock.core.places import PlaceLike, as_place
from oarlock.core.tensor import Tensor, memory_of, wrap
from oarlock.ops.define import ArgumentTypeError, DTypeLike, ShapeLike, as_axis, as_dtype, as_shape
from oarlock.ops.tensor.devices import relocate
from oarlock.ops.tensor.memory import allocate
from paddle.nn.initializer import Constant, Initializer, XavierUniform
from paddle.nn.initializer.base import defaults
from paddle.nn.initializer.lazy_init import LazyGuard as LazyGuard
from paddle.regularizer import WeightDecayRegularizer
from paddle.static.program import Derived, declare, default_main_program, is_building
from paddle.static.scope import Scope, global_scope, scope_guard
from paddle.utils import unique_name


class Parameter(Tensor):
    """A tensor that a layer lists and an optimizer updates.

    ``Parameter(tensor)`` shares the tensor's elements; ``Parameter(shape, dtype)`` holds zeros.
    """

    persistable = is_parameter = _is_param = True
    _init_func: Callable[..., Any] | None = None

    def __init__(self, data: Any = None, requires_grad: Any = True, **options: Any) -> None:
        with untraced():
            if "shape" in options or isinstance(data, list | tuple):
                dtype = options.get("dtype") if isinstance(requires_grad, bool) else requires_grad
                shape = as_shape(options.get("shape", data))
                self._data = current_module().zeros(shape, as_dtype(dtype or default_dtype()).numpy)
                requires_grad = True
            elif data is None:
                self._data = current_module().zeros(0, default_dtype().numpy)
            elif isinstance(data, Tensor):
                super().__init__(data)
            else:
                raise ArgumentTypeError(
                    f"Parameter: expected a Tensor, got {type(data).__name__}. Use to_tensor."
                )
        self.name = options.get("name") or unique_name.generate("_eager_param_base")
        self.persistable = True
        self.trainable = bool(requires_grad and options.get("trainable", True))
        self.optimize_attr = options.get("optimize_attr", {"learning_rate": 1.0})
        self.regularizer = options.get("regularizer")
        self.do_model_average = options.get("do_model_average")
        self.need_clip = options.get("need_clip", True)
        self.is_distributed = options.get("is_distributed", False)

    @classmethod
    def from_tensor(cls, tensor: Tensor, **kwargs: Any) -> Self:
        """Return a parameter on the memory of `tensor`, with options such as `trainable`."""
        return cls(tensor, **kwargs)

    def _copy_to(self, device: PlaceLike, blocking: bool = True) -> Parameter:
        """Return a parameter of this name and these options, with a copy of the elements."""
        twin = copy.deepcopy(self)
        twin.name = self.name
        relocate(twin, as_place(device))
        return twin

    @property
    def trainable(self) -> bool:
        """The opposite of `stop_gradient`."""
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        if not isinstance(trainable, bool):
            raise ValueError(f"trainable must be True or False, got {trainable!r}.")
        self.stop_gradient = not trainable

    def get_value(self, scope: Scope | None = None) -> Tensor:
        """A copy of the value that a Program has for it in this scope."""
        with scope_guard(scope or global_scope()):
            return wrap(memory_of(self).copy())

    def set_value(self, value: Any, scope: Scope | None = None) -> None:
        """Replace the elements. In static mode that happens at once, and adds no op."""
        with scope_guard(scope or global_scope()):
            super().set_value(value)

    def set_init_func(self, obj: Callable[..., Any]) -> None:
        """Have `initialize` call ``obj(parameter, None)``."""
        self._init_func = obj

    def initialize(self) -> None:
        """Run the initializer that `LazyGuard` put off."""
        if self._init_func is None:
            raise AssertionError(f"initialize: {self.name} is initialised already.")
        with untraced(grad_enabled=False):
            self._init_func(allocate(self), None)
        self._init_func = None

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    __str__ = __repr__


class ParamAttr:
    """How a parameter is named, initialised, regularised and updated.

    Layers take one as their `weight_attr` or `bias_attr`.

    Args:
        initializer: One of `paddle.nn.initializer`.
        learning_rate: A factor of the optimizer's rate, for this parameter.
        regularizer: A penalty that replaces the optimizer's.
        trainable: False freezes it.
        need_clip: False spares its gradient from clipping.

    >>> ones = paddle.ParamAttr(initializer=paddle.nn.initializer.Constant(1.0))
    >>> paddle.nn.Linear(1, 2, ones).weight.tolist()
    [[1.0, 1.0]]
    """

    def __init__(
        self,
        name: str | None = None,
        initializer: Any = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = True,
        need_clip: bool = True,
    ) -> None:
        if not isinstance(name, str | None) or not (initializer is None or callable(initializer)):
            raise TypeError(
                "ParamAttr: expected a name and then an initializer, got "
                f"{name!r} and {initializer!r}. Pass them by keyword."
            )
        if name == "":
            raise ValueError("ParamAttr: the name cannot be empty. Pass None for a generated one.")
        self.name, self.initializer, self.learning_rate = name, initializer, learning_rate
        self.regularizer, self.trainable = regularizer, trainable
        self.do_model_average, self.need_clip = do_model_average, need_clip

    def _set_default_initializer(self, initializer: Any) -> None:
        self.initializer = self.initializer or initializer

    def _set_default_param_initializer(self) -> None:
        self._set_default_initializer(XavierUniform())

    def _set_default_bias_initializer(self) -> None:
        self._set_default_initializer(Constant())

    def _to_kwargs(self, with_initializer: bool = False) -> dict[str, Any]:
        """Return the options as `Parameter` takes them."""
        names = ["name", "regularizer", "trainable", "do_model_average", "need_clip"]
        options = {name: getattr(self, name) for name in names + ["initializer"] * with_initializer}
        return options | {"optimize_attr": {"learning_rate": self.learning_rate}}

    @staticmethod
    def _to_attr(arg: Any) -> Any:
        """A ParamAttr from a name, an initializer, a regularizer or None. False stays False."""
        if arg is False or isinstance(arg, ParamAttr):
            return arg
        if arg is None or arg is True:
            return ParamAttr()
        if isinstance(arg, list | tuple):
            return [ParamAttr._to_attr(item) for item in arg]
        if isinstance(arg, str):
            return ParamAttr(name=arg)
        if isinstance(arg, WeightDecayRegularizer):
            return ParamAttr(regularizer=arg)
        if callable(arg):
            return ParamAttr(initializer=arg)
        raise TypeError(
            f"expected a ParamAttr, a name, an initializer, a bool or None, got {arg!r}."
        )


class WeightNormParamAttr(ParamAttr):
    """In a Program, a weight with a direction `_v`, and a length `_g` for each index of `dim`."""

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Any = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = False,
        need_clip: bool = True,
    ) -> None:
        super().__init__(
            name, initializer, learning_rate, regularizer, trainable, do_model_average, need_clip
        )
        self.dim = dim

    def _weight(self, owner: str, shape: ShapeLike, *options: Any) -> Tensor:
        if not is_building():
            raise RuntimeError("WeightNormParamAttr is for Programs. Use nn.utils.weight_norm.")
        shape, name = as_shape(shape), self.name or unique_name.generate(f"{owner}.w")
        kept = None if self.dim is None else as_axis(self.dim, len(shape))
        axes = [axis for axis in range(len(shape)) if axis != kept]

        def length(x: Tensor) -> Tensor:
            return ops.sqrt(ops.sum(x * x, axes, keepdim=True)) if axes else ops.abs(x)

        attr = ParamAttr()
        vars(attr).update(vars(self), name=f"{name}_v")
        v = make_parameter(owner, shape, attr, *options)
        attr.name, attr.initializer = f"{name}_g", Derived(lambda g: ops.assign(length(v), g))
        sizes = [size if axis == kept else 1 for axis, size in enumerate(shape)]
        return v * (make_parameter(owner, sizes, attr, *options) / length(v))


def _initialize(initializer: Any, parameter: Tensor, block: Any = None) -> None:
    """Paddle passes the block too. A program's own initializer may need it, or not take it."""
    is_ours = type(initializer).__call__ is Initializer.__call__
    if is_ours or not _needs_block(initializer):
        initializer(parameter)
    else:
        initializer(parameter, block or default_main_program().global_block())


def _needs_block(initializer: Any) -> bool:
    required = inspect.signature(initializer).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in required) > 1


def make_parameter(
    owner: str,
    shape: ShapeLike,
    attr: Any,
    dtype: DTypeLike | None,
    is_bias: bool,
    default_initializer: Any,
) -> Any:
    """A parameter named after `owner`, or None if `attr` is False."""
    if (attr := ParamAttr._to_attr(attr)) is False:
        return None
    if isinstance(attr, WeightNormParamAttr):
        return attr._weight(owner, shape, dtype, is_bias, default_initializer)
    name = attr.name or unique_name.generate(f"{owner}.{'b' if is_bias else 'w'}")
    parameter = Parameter(shape=shape, dtype=dtype, **attr._to_kwargs() | {"name": name})
    chosen = attr.initializer or (defaults.bias if is_bias else defaults.weight)
    if (chosen := chosen or default_initializer) is None:
        chosen = XavierUniform() if parameter.dtype.is_inexact and not is_bias else Constant()
    initialize = chosen if isinstance(chosen, Derived) else functools.partial(_initialize, chosen)
    if defaults.lazy:
        parameter._init_func = functools.partial(_initialize, chosen)
    else:
        with untraced(grad_enabled=False):
            initialize(parameter)
    return declare(parameter, initialize) if is_building() and not defaults.lazy else parameter


def create_parameter(
    shape: ShapeLike,
    dtype: DTypeLike,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Any = None,
) -> Parameter:
    """Make a parameter outside any layer. By default a bias is 0 and a weight Xavier-uniform.

    >>> weight = paddle.create_parameter([3, 2], "float32")
    >>> weight.shape, weight.stop_gradient
    (paddle.Size([3, 2]), False)
    """
    attr = ParamAttr(name=name) if attr is None else attr
    owner = name or unique_name.generate("create_parameter")
    return make_parameter(owner, shape, attr, dtype, is_bias, default_initializer)
