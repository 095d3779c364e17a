"""The one declaration of a public op: its method, `op_` form, aliases, `out=` and error labels."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar, cast

import numpy as np

from oarlock import ops
from oarlock.core import backend, places
from oarlock.core.dispatch import not_a_tensor
from oarlock.core.errors import label
from oarlock.core.places import accelerators, as_place
from oarlock.core.spec import Spec
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_map
from oarlock.ir.sizes import Dim
from oarlock.ops.define.elementwise import cast_op
from oarlock.ops.define.writes import apply_in_place, check_writable, rebind, store_result

F = TypeVar("F", bound=Callable[..., Any])
Args = tuple[Any, ...]
Kwargs = dict[str, Any]

# A route serves a second signature. It sees the name that was called and the raw arguments, and
# returns None, or the function to call instead (None for the declared one) and its arguments. If it
# has `plain_until`, it is not asked about calls with no keywords and at most that many arguments.
Route = Callable[[str, Args, Kwargs], tuple[Any, Args, Kwargs] | None]

# PyTorch's spellings, accepted by every op that has the parameter on the right.
COMMON_ALIASES = {"input": "x", "other": "y", "dim": "axis", "dims": "axis", "size": "shape"}
# Parameters that a function lists for its signature's sake, and that are served here.
SERVED = ("out", "device", "requires_grad", "pin_memory")


def public(
    *,
    method: bool = False,
    inplace: bool | Literal["rebind"] = False,
    aliases: Mapping[str, str] = {},
    also: Sequence[str] = (),
    also_pure: Sequence[str] = (),
    route: Route | None = None,
) -> Callable[[F], F]:
    """Export the function from its module, and add its other forms.

    `inplace` adds `name_`, which writes the result to the first argument, or with "rebind" lets
    it change shape or dtype. `aliases` maps other spellings to parameters; `also` lists other
    names, and `also_pure` those with no in-place form.
    A function gets `out=`, `device=`, `requires_grad=` and `pin_memory=` by listing them.
    """

    def declare(function: F) -> F:
        forms = {"": _caller(function, function.__name__, aliases, route, None)}
        if inplace:
            store = _rebinding if inplace == "rebind" else apply_in_place
            forms["_"] = _caller(function, f"{function.__name__}_", aliases, route, store)
        namespace = function.__globals__
        for suffix, form in forms.items():
            for name in (function.__name__, *also, *(() if suffix else also_pure)):
                namespace[name + suffix] = form
                namespace.setdefault("__all__", []).append(name + suffix)
                if method:
                    setattr(Tensor, name + suffix, form)
        return cast(F, forms[""])

    return declare


def _rebinding(function: Callable[..., Tensor], x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    check_writable(x)
    rebind(x, function(x, *args, **kwargs))
    return x


def _caller(
    function: Any, name: str, aliases: Mapping[str, str], route: Route | None, in_place: Any
) -> Any:
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    common = {a: p for a, p in COMMON_ALIASES.items() if p in parameters and a not in parameters}
    spellings = common | dict(aliases)
    served = [option for option in SERVED if option in parameters and not in_place]
    out_at = positional.index("out") if "out" in positional else 1 << 30
    plain_until = (
        -1 if in_place else min(out_at, getattr(route, "plain_until", -1 if route else out_at))
    )

    def general(args: Args, kwargs: Kwargs) -> Any:
        target, routed = function, route and route(name, args, kwargs)
        if routed:
            target, args, kwargs = routed[0] or function, routed[1], routed[2]
        if target is function:
            for alias in spellings.keys() & kwargs.keys():
                if (own := spellings[alias]) in kwargs or own in positional[: len(args)]:
                    raise ValueError(f"`{alias}` is another name for `{own}`. Pass only one.")
                kwargs[own] = kwargs.pop(alias)
        if in_place:
            if kwargs.get("out") is not None:
                raise TypeError("an in-place op has no `out`: it writes to its first argument.")
            x = args[0] if args else kwargs.pop(target.__code__.co_varnames[0], None)
            if not isinstance(x, Tensor):
                raise not_a_tensor(x)
            return in_place(target, x, *args[1:], **kwargs)
        if not kwargs and len(args) <= out_at:
            return target(*args)
        options = {option: kwargs.pop(option, None) for option in served}
        out = args[out_at] if len(args) > out_at and target is function else options.get("out")
        check_pinning(options.get("pin_memory"))
        if (device := options.get("device")) is None:
            result = target(*args, **kwargs)
        else:
            with scoped(place=(place := as_place(device))):
                result = ops.tensor.devices.moved(target(*args, **kwargs), place)
        if out is not None:
            result = store_result(out, result, (*args, *kwargs.values()))
        if options.get("requires_grad"):
            result.stop_gradient = False
        return result

    # The tensors that a constructor gets are sizes or numbers, which say nothing of its place.
    follows = "device" not in parameters or positional[:1] in (("x",), ("input",), ("self",))
    follows = follows and "place" not in parameters and positional[:1] != ("shape",)

    def placed(args: Args, kwargs: Kwargs) -> Any:
        """See Note [Places]. Only the op that the program called is cast automatically."""
        place = (follows and _place_among((*args, *kwargs.values()))) or state.place
        if (policy := state.autocast) is None and place is state.place:
            return general(args, dict(kwargs))
        with scoped(place=place, autocast=None):
            if policy is not None and place is places.GPU and not in_place:
                args = tuple([_autocast(policy, name, x) for x in args])
                kwargs = {
                    k: x if k == "out" else _autocast(policy, name, x) for k, x in kwargs.items()
                }
            return general(args, dict(kwargs))

    @functools.wraps(function)
    def public_call(*args: Any, **kwargs: Any) -> Any:
        try:
            if accelerators:
                return placed(args, kwargs)
            if kwargs or len(args) > plain_until:
                return general(args, dict(kwargs))
            return function(*args)
        except Exception as error:
            raise explained(error, name, args, kwargs) from error.__cause__

    if in_place:
        public_call.__name__ = public_call.__qualname__ = name
        public_call.__doc__ = f"`{function.__name__}` in place: the first argument is the result."
        signature = inspect.signature(function)
        kept = [p for p in signature.parameters.values() if p.name != "out"]
        public_call.__signature__ = signature.replace(parameters=kept)  # type: ignore[attr-defined]
    return public_call


def _place_among(values: Sequence[Any]) -> places.Place | None:
    """The GPU if a tensor is there, the CPU if all are, and None without tensors."""
    found = None
    for x in values:
        if isinstance(x, list | tuple) and x:
            x = x[0]
        if isinstance(x, Tensor) and (found := x._place) is places.GPU:
            break
    return found


def _autocast(policy: Any, name: str, argument: Any) -> Any:
    def converted(x: Any) -> Any:
        if isinstance(x, Tensor) and (dtype := policy(name, x.dtype)) is not x.dtype:
            return cast_op(x, dtype=dtype)
        return x

    return tree_map(converted, argument)


def check_pinning(pin_memory: bool | None) -> None:
    """With a GPU it is a hint, since CuPy stages every upload in pinned memory of its own."""
    if pin_memory and not backend.gpus().count():
        raise RuntimeError("pinned memory needs a GPU. Leave pin_memory out.")


def explained(error: Exception, name: str, args: Args, kwargs: Kwargs) -> Exception:
    if isinstance(error, AttributeError) and error.name in (
        "_data",
        "_shape",
        "ndim",
        "dtype",
        "_view",
    ):
        given = (*args, *kwargs.values())
        if any(error.obj is value and not isinstance(value, Tensor) for value in given):
            error = not_a_tensor(error.obj)
    shown = [*map(_brief, args), *(f"{key}={_brief(value)}" for key, value in kwargs.items())]
    label(error, name, ", ".join(shown))
    return error


def _brief(value: Any) -> str:
    if isinstance(value, Tensor):
        return repr(Spec(value._shape, value.dtype))
    if isinstance(value, list | tuple):
        return f"[{', '.join([*map(_brief, value[:8]), *['...'] * (len(value) > 8)])}]"
    if isinstance(value, np.ndarray):
        return f"array of {value.dtype}{list(value.shape)}"
    return repr(value)[:80]


def spread(position: int) -> Route:
    """A route that lets a list of integers be given one by one, as in ``x.reshape(2, 3)``."""

    def route(name: str, args: Args, kwargs: Kwargs) -> tuple[Any, Args, Kwargs] | None:
        rest = args[position:]
        if len(rest) > 1 and all(
            isinstance(size, int | np.integer | Dim | Tensor) for size in rest
        ):
            return None, (*args[:position], rest), kwargs
        return None

    route.plain_until = position + 1  # type: ignore[attr-defined]
    return route


def method(function: F) -> F:
    """Add a function to Tensor as a method under its own name, and nowhere else."""
    setattr(Tensor, function.__name__, function)
    return function


def operator(name: str, op: Callable[[Any, Any], Tensor], reflected: bool = True) -> None:
    """Define ``Tensor.__name__``, and ``__rname__``, by an op of two operands."""
    operands = (Tensor, int, float, complex, Dim, np.ndarray, np.generic, list, tuple)

    def forward(self: Tensor, other: Any) -> Any:
        if accelerators and (place := self._place) is not state.place:
            with scoped(place=place):
                return forward(self, other)
        return op(self, other) if isinstance(other, operands) else NotImplemented

    def backward(self: Tensor, other: Any) -> Any:
        if accelerators and (place := self._place) is not state.place:
            with scoped(place=place):
                return backward(self, other)
        return op(other, self) if isinstance(other, operands) else NotImplemented

    setattr(Tensor, f"__{name}__", forward)
    if reflected:
        setattr(Tensor, f"__r{name}__", backward)
