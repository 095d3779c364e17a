"""The base class of all layers."""

from __future__ import annotations

import builtins
import re
import textwrap
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from oarlock import ops
from oarlock.core import dtypes, places
from oarlock.core.arrays import current_module
from oarlock.core.modes import untraced
from oarlock.core.places import CPU, GPU, on
from oarlock.core.state import scoped
from oarlock.core.state import state as engine_state
from oarlock.core.tensor import Tensor, wrap
from oarlock.ops.define import DTypeLike, PlaceLike, ShapeLike, as_dtype
from oarlock.ops.define.writes import rebind, write
from oarlock.ops.tensor.devices import relocate
from oarlock.ops.tensor.devices import to as converted
from oarlock.ops.tensor.memory import allocate
from paddle.nn.layer.helper import LayerObjectHelper
from paddle.nn.layer.members import HookRemoveHelper, flags_of
from paddle.nn.layer.options import accepting
from paddle.nn.layer.tree import Tree
from paddle.nn.parameter import Parameter, make_parameter
from paddle.utils import unique_name

Hook = Callable[..., Any]
StateDict = dict[str, Any]


def in_declarative_mode() -> bool:
    """Whether ops are being recorded into a graph that will run without this Python code."""
    return engine_state.mode.traces


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class Layer(Tree):
    """A step of a model. Set parameters and sublayers as attributes, and define `forward`.

    >>> class Scale(paddle.nn.Layer):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factor = self.create_parameter([1], paddle.nn.initializer.Constant(2.0))
    ...
    ...     def forward(self, x):
    ...         return x * self.factor
    >>> Scale()(paddle.ones([2])).tolist()
    [2.0, 2.0]
    """

    _helper = LayerObjectHelper()
    _cast_to_low_precision = _init_in_dynamic_mode = True
    _built = False
    _keeps_float32 = False  # whether `float16` and `bfloat16` leave it alone by default

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike = "float32") -> None:
        super().__init__()
        if name_scope is None:
            words = re.sub("(.)([A-Z][a-z]+)", r"\1_\2", type(self).__name__)
            name_scope = re.sub("([a-z])([A-Z])", r"\1_\2", words).lower()
        self.training = True
        self._full_name = unique_name.generate(name_scope)
        self._dtype: Any = dtype
        self._forward_pre_hooks: OrderedDict[int, Hook] = OrderedDict()
        self._forward_post_hooks: OrderedDict[int, Hook] = OrderedDict()
        self._state_dict_hooks: OrderedDict[int, Hook] = OrderedDict()
        self._hooks_with_kwargs: set[int] = set()
        self._hooks_always_called: set[int] = set()
        if type(self)._build_once is not Layer._build_once:
            Layer.register_forward_pre_hook(self, _build, with_kwargs=True)

    def full_name(self) -> str:
        """Return the name that its parameters' names start with, such as ``linear_0``."""
        return self._full_name

    def create_parameter(
        self,
        shape: ShapeLike,
        attr: Any = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Any = None,
        device: PlaceLike = None,
    ) -> Any:
        """Return a new parameter to set as an attribute, or None if `attr` is False."""
        attr = None if isinstance(attr, str) and not attr else attr
        with on(device):
            return make_parameter(self._full_name, shape, attr, dtype, is_bias, default_initializer)

    def create_tensor(
        self,
        name: str | None = None,
        persistable: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Return an empty tensor named after this layer, to assign to later."""
        tensor = wrap(current_module().zeros(0, as_dtype(dtype or self._dtype).numpy))
        tensor.name = f"{self._full_name}.{name or unique_name.generate('_generated_var')}"
        tensor.persistable = bool(persistable)
        return tensor

    create_variable = create_tensor

    # Calling.

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Compute the layer's result. Call the layer itself, so that its hooks run."""
        raise NotImplementedError(f"{type(self).__name__} does not define forward.")

    def backward(self, *inputs: Any) -> Any:
        """Gradients come from the tape. To write one by hand, use `paddle.autograd.PyLayer`."""
        raise ValueError("a Layer has no backward. Call backward on the loss.")

    def __call__(self, /, *inputs: Any, **kwargs: Any) -> Any:
        if places.accelerators and (place := self.__place_for(inputs)) is not engine_state.place:
            with scoped(place=place):
                return Layer.__call__(self, *inputs, **kwargs)
        if self._forward_pre_hooks or self._forward_post_hooks:
            return self.__call_with_hooks(inputs, kwargs)
        return self.forward(*inputs, **kwargs)

    _dygraph_call_func = __call__

    def _build_once(self, *args: Any, **kwargs: Any) -> None:
        """A subclass may make its parameters here, from the arguments of its first call."""

    def __place_for(self, inputs: tuple[Any, ...]) -> places.Place:
        """Where the tensors that `forward` makes belong, whichever device is current."""
        if any(isinstance(x, Tensor) and x._place is GPU for x in inputs):
            return GPU
        own = (x._place for x in self._parameters.values() if x is not None)
        return next(own, engine_state.place)

    def __call_with_hooks(self, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        waiting, outputs = list(self._forward_post_hooks.items()), None

        def after(number: int, hook: Hook) -> Any:
            seen = (inputs, kwargs) if number in self._hooks_with_kwargs else (inputs,)
            result = hook(self, *seen, outputs)
            return outputs if result is None else result

        try:
            for number, hook in list(self._forward_pre_hooks.items()):
                if number in self._hooks_with_kwargs:
                    inputs, kwargs = hook(self, inputs, kwargs) or (inputs, kwargs)
                elif (result := hook(self, inputs)) is not None:
                    inputs = result if isinstance(result, tuple) else (result,)
            outputs = self.forward(*inputs, **kwargs)
            while waiting:
                outputs = after(*waiting.pop(0))
        finally:
            for number, hook in waiting:
                if number in self._hooks_always_called:
                    after(number, hook)
        return outputs

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """Run ``hook(layer, inputs)`` before `forward`. What it returns replaces the inputs."""
        flags = [self._hooks_with_kwargs] * with_kwargs
        return HookRemoveHelper(self._forward_pre_hooks, hook, prepend, *flags)

    def register_forward_post_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookRemoveHelper:
        """Run ``hook(layer, inputs, outputs)`` after `forward`, to see or replace the outputs."""
        flags = [self._hooks_with_kwargs] * with_kwargs + [self._hooks_always_called] * always_call
        return HookRemoveHelper(self._forward_post_hooks, hook, prepend, *flags)

    register_forward_hook = register_forward_post_hook

    # Paddle's tables of those options, by the hook's number.
    _forward_pre_hooks_with_kwargs_flag = flags_of("_forward_pre_hooks", "_hooks_with_kwargs")
    _forward_post_hooks_with_kwargs_flag = flags_of("_forward_post_hooks", "_hooks_with_kwargs")
    _forward_post_hooks_always_called = flags_of("_forward_post_hooks", "_hooks_always_called")

    # Training.

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch norm, at every depth, to training or back."""
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Switch dropout and batch norm, at every depth, to inference."""
        return Layer.train(self, False)  # a subclass's own `train` may take no mode

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Zero the gradients of the trainable parameters, or drop them."""
        for parameter in self.parameters():
            if parameter.trainable:
                parameter.clear_gradient(set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients of the parameters, or zero them."""
        for parameter in self.parameters():
            parameter.clear_gradient(not set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreeze or freeze every parameter."""
        for parameter in self.parameters():
            parameter.stop_gradient = not requires_grad
        return self

    # State.

    def register_state_dict_hook(self, hook: Hook) -> HookRemoveHelper:
        """Run ``hook(state_dict)`` on each state dict. What it returns replaces that."""
        return HookRemoveHelper(self._state_dict_hooks, hook, False)

    def __collect(
        self, found: StateDict, deep: bool, prefix: str, hooks: bool, keep: bool, every: bool
    ) -> StateDict:
        skipped = () if every else self._non_persistable_buffer_names_set
        buffers = [(name, x) for name, x in self._buffers.items() if name not in skipped]
        for name, x in (*self._parameters.items(), *buffers):
            if x is not None:
                found[prefix + name] = x if keep else x.detach()
        for name, layer in self._sub_layers.items():
            if deep and layer is not None:
                found = layer.__collect(found, True, f"{prefix}{name}.", hooks, keep, every)
        for hook in self._state_dict_hooks.values() if hooks else ():
            found = found if (result := hook(found)) is None else result
        return found

    def _state_dict_impl(
        self,
        destination: StateDict | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        include_non_persistable_buffer: bool = False,
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> StateDict:
        found = OrderedDict() if destination is None else destination
        options = use_hook, keep_vars, include_non_persistable_buffer
        return self.__collect(found, include_sublayers, structured_name_prefix, *options)

    def _obtain_parameters_buffers(
        self,
        destination: StateDict | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
    ) -> StateDict:
        found = OrderedDict() if destination is None else destination
        return self.__collect(found, include_sublayers, structured_name_prefix, False, True, False)

    def get_extra_state(self) -> Any:
        """PyTorch's hook for state that is no tensor. As in Paddle, nothing calls it."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state.")

    def state_dict(
        self,
        destination: StateDict | None = None,
        include_sublayers: bool | str = True,
        structured_name_prefix: str | bool = "",
        use_hook: bool = True,
        keep_vars: bool | None = None,
        *,
        prefix: str | None = None,
    ) -> StateDict:
        """Return the parameters and persistable buffers themselves, by their dotted paths.

        PyTorch's order, ``(destination, prefix, keep_vars)``, is accepted too. As there, the
        tensors are then detached by default.
        """
        found = OrderedDict() if destination is None else destination
        if isinstance(include_sublayers, str):
            keep_vars = keep_vars if structured_name_prefix == "" else bool(structured_name_prefix)
            prefix, include_sublayers = include_sublayers, True
        keep_vars = prefix is None if keep_vars is None else keep_vars
        prefix = str(structured_name_prefix) if prefix is None else prefix
        return self.__collect(found, include_sublayers, prefix, use_hook, keep_vars, False)

    def sharded_state_dict(self, structured_name_prefix: str = "") -> StateDict:
        """`state_dict`, with each tensor as a `ShardedWeight` that knows its place in the whole."""
        from paddle.distributed import build_sharded_state_dict

        own = self.__collect({}, False, "", False, True, False)
        found = build_sharded_state_dict(own, None, structured_name_prefix)
        for name, layer in self._sub_layers.items():
            if layer is not None:
                found.update(layer.sharded_state_dict(f"{structured_name_prefix}{name}."))
        return found

    def full(self, aoa_config: Any = None, **kwargs: Any) -> Iterator[tuple[str, Tensor]]:
        """Yield the state by name, joined over the tensor-parallel ranks and then rewritten."""
        from paddle.distributed.flex_checkpoint.dcp.full_param import full_param

        return full_param(self.sharded_state_dict(), aoa_config, **kwargs)

    def to_static_state_dict(
        self,
        destination: StateDict | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> StateDict:
        """`state_dict`, with the buffers that are not persistable too."""
        found = OrderedDict() if destination is None else destination
        prefix = structured_name_prefix
        return self.__collect(found, include_sublayers, prefix, use_hook, keep_vars, True)

    def __match(self, state: Mapping[str, Any], structured: bool) -> Any:
        """Pairs of own tensor and new value, the keys left over, and what does not fit."""
        if not isinstance(state, Mapping):
            raise TypeError(f"expected a state dict, got {type(state).__name__}.")
        pairs, missing, misfits, used = {}, [], {}, set()
        for path, x in self.__collect({}, True, "", False, True, False).items():
            if (key := path if structured else x.name) not in state:
                missing.append(path)
                continue
            value = state[key] if isinstance(state[key], Tensor) else np.asarray(state[key])
            if list(value.shape) != list(x._shape):
                misfits[path] = f"{path} has shape {list(x._shape)}, got {list(value.shape)}"
                missing.append(path)
            else:
                pairs[path] = x, value
                used.add(key)
        return pairs, IncompatibleKeys(missing, [key for key in state if key not in used]), misfits

    @accepting(stat_dict="state_dict")
    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copy in the values that fit, in this layer's dtypes, and warn of each that does not.

        Returns the own keys that were not set, and the given keys that were not used.
        """
        pairs, keys, misfits = self.__match(state_dict, use_structured_name)
        for key in keys.missing_keys:
            reason = misfits.get(key, f"{key} is not found in the provided dict")
            warnings.warn(f"Skip loading for {key}. {reason}.", stacklevel=2)
        _copy_in(pairs)
        return keys.missing_keys, keys.unexpected_keys

    set_dict = load_dict = set_state_dict

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """`set_state_dict`, but if `strict` a key that does not fit raises, and nothing changes.

        With `assign` the tensors take the given dtypes too.
        """
        pairs, keys, misfits = self.__match(state_dict, True)
        if strict and any(keys):
            absent, extra = ([key for key in group if key not in misfits] for group in keys)
            problems = [f"Missing key(s): {absent}"] * bool(absent)
            problems += [f"Unexpected key(s): {extra}"] * bool(extra) + list(misfits.values())
            raise RuntimeError(
                f"the state dict does not fit {type(self).__name__}. {'. '.join(problems)}. "
                "Pass strict=False to load the rest."
            )
        for key, reason in misfits.items():
            warnings.warn(f"Skip loading for {key}. {reason}.", stacklevel=2)
        _copy_in(pairs, assign)
        return keys

    # Dtypes and devices.

    def __convert(
        self, dtype: DTypeLike, floats_only: bool, excluded: Any = (), deep: bool = True
    ) -> Self:
        dtype = as_dtype(dtype)
        excluded = tuple(excluded) if isinstance(excluded, list | tuple) else excluded
        for layer in self.sublayers(include_self=True) if deep else [self]:
            if layer._keeps_float32 if excluded is None else isinstance(layer, excluded):
                continue
            layer._dtype = dtype.label
            for x in (*layer._parameters.values(), *layer._buffers.values()):
                if x is not None and (x.dtype.is_floating_point or not floats_only):
                    _retype(x, dtype)
        return self

    def to(
        self,
        device: Any = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Move the parameters, their gradients and the buffers, or convert the floats, in place."""
        return Layer._to_impl(self, device, dtype, floating_only=True)

    def _to_impl(
        self,
        device: Any = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
        include_sublayers: bool = True,
        floating_only: bool = False,
    ) -> Self:
        place, dtype = _destination(device, dtype)
        if place is not None:
            for x in (*self.parameters(include_sublayers), *self.buffers(include_sublayers)):
                relocate(x, place)
        return (
            self if dtype is None else self.__convert(dtype, floating_only, (), include_sublayers)
        )

    def _transform(
        self, t: Tensor, device: PlaceLike, dtype: DTypeLike | None, blocking: bool | None
    ) -> Tensor:
        """Move and convert one tensor in place."""
        place, dtype = _destination(device, dtype)
        relocate(t, place or t._place)
        _retype(t, dtype or t.dtype)
        return t

    def _apply(
        self,
        func: Callable[..., Any],
        device: PlaceLike,
        dtype: DTypeLike | None,
        blocking: bool | None,
        include_sublayers: bool = True,
    ) -> None:
        """Call `func` on each parameter and gradient, and replace each buffer by its result."""
        for layer in self.sublayers(include_self=True) if include_sublayers else [self]:
            with scoped(grad_enabled=False):
                for x in layer._parameters.values():
                    if x is not None:
                        func(x, device, dtype, blocking)
                        if x.grad is not None:
                            func(x.grad, device, dtype, blocking)
            for name, x in list(layer._buffers.items()):
                if x is not None:
                    layer._buffers[name] = func(x, device, dtype, blocking)
            layer._dtype = dtype or layer._dtype

    def astype(self, dtype: DTypeLike | None = None) -> Self:
        """Convert every parameter and buffer in place, integers included."""
        if dtype is None:
            raise ValueError("astype: expected a dtype, got None.")
        return self.__convert(dtype, False)

    def float(self, excluded_layers: Any = None) -> Self:
        """Convert floats to float32, except in layers of the excluded classes."""
        return self.__convert(dtypes.float32, True, excluded_layers or ())

    def float16(self, excluded_layers: Any = None) -> Self:
        """Convert floats to float16, except in the excluded classes (by default, `BatchNorm`)."""
        return self.__convert(dtypes.float16, True, excluded_layers)

    def bfloat16(self, excluded_layers: Any = None) -> Self:
        """Convert floats to bfloat16, except in the excluded classes (by default, `BatchNorm`)."""
        return self.__convert(dtypes.bfloat16, True, excluded_layers)

    def half(self) -> Self:
        """Convert all floats to float16."""
        return self.__convert(dtypes.float16, True)

    def double(self) -> Self:
        """Convert all floats to float64."""
        return self.__convert(dtypes.float64, True)

    def cpu(self) -> Self:
        """Move to main memory."""
        return self.to("cpu")

    def cuda(self, device: int | None = None) -> Self:
        """Move to a GPU."""
        return self.to(f"gpu:{device or 0}")

    # Printing.

    def extra_repr(self) -> str:
        """Return the settings to print between the brackets."""
        return ""

    def _get_name(self) -> str:
        return builtins.type(self).__name__

    def __repr__(self) -> str:
        extra = self.extra_repr()
        lines = [f"({name}): {layer!r}" for name, layer in self._sub_layers.items()]
        if not lines and "\n" not in extra:
            return f"{self._get_name()}({extra})"
        body = textwrap.indent("\n".join([extra] * bool(extra) + lines), "  ")
        return f"{self._get_name()}(\n{body}\n)"

    def type(self, dst_type: DTypeLike) -> Self:
        """PyTorch's name for `astype`."""
        return self.astype(dst_type)


def _build(layer: Layer, inputs: Any, kwargs: Any) -> None:
    if not layer._built:
        layer._build_once(*inputs, **kwargs)
        layer._built = True


def _destination(*given: Any) -> tuple[places.Place | None, dtypes.DType | None]:
    """The place and the dtype that the arguments of `to` name, if any."""
    with untraced():  # an empty bool tensor shows them
        probes = [ops.zeros([0], dtypes.bool, device=p) for p in (CPU, *places.accelerators)]
        first, *others = (converted(probe, *given) for probe in probes)
    moves = first._place is not CPU or (others and others[0]._place is CPU)
    return first._place if moves else None, None if first.dtype is dtypes.bool else first.dtype


def _copy_in(pairs: dict[str, tuple[Tensor, Any]], assign: bool = False) -> None:
    with untraced(grad_enabled=False):
        for x, value in pairs.values():
            fresh = not isinstance(value, Tensor)
            value = ops.to_tensor(value) if fresh else value
            if assign:
                _retype(x, value.dtype)
            write(allocate(x), ops.cast(value, x.dtype), fresh=fresh)
            if isinstance(x, Parameter):
                x._init_func = None


def _retype(x: Tensor, dtype: dtypes.DType) -> None:
    if x.dtype is not dtype:
        with untraced(grad_enabled=False):
            rebind(x, ops.cast(x, dtype))
            if x.grad is not None:
                x.grad = ops.cast(x.grad, dtype)
