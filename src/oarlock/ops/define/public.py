"""The one declaration of a public op: its method, `op_` form, aliases, `out=` and error labels."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar, cast

import numpy as np

from oarlock.core.dims import Dim
from oarlock.core.errors import label
from oarlock.core.op import not_a_tensor
from oarlock.core.places import as_place
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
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
            finish = _rebinding if inplace == "rebind" else apply_in_place
            forms["_"] = _caller(function, f"{function.__name__}_", aliases, route, finish)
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
        as_place(options.get("device"))
        if options.get("pin_memory"):
            raise RuntimeError("pinned memory needs a GPU. Leave pin_memory out.")
        result = target(*args, **kwargs)
        if out is not None:
            result = store_result(out, result, (*args, *kwargs.values()))
        if options.get("requires_grad"):
            result.stop_gradient = False
        return result

    @functools.wraps(function)
    def public_call(*args: Any, **kwargs: Any) -> Any:
        try:
            if kwargs or len(args) > plain_until:
                return general(args, dict(kwargs))
            return function(*args)
        except Exception as error:
            raise _explained(error, name, args, kwargs) from error.__cause__

    if in_place:
        public_call.__name__ = public_call.__qualname__ = name
        public_call.__doc__ = f"`{function.__name__}` in place: the first argument is the result."
        signature = inspect.signature(function)
        kept = [p for p in signature.parameters.values() if p.name != "out"]
        public_call.__signature__ = signature.replace(parameters=kept)  # type: ignore[attr-defined]
    return public_call


def _explained(error: Exception, name: str, args: Args, kwargs: Kwargs) -> Exception:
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
        return op(self, other) if isinstance(other, operands) else NotImplemented

    def backward(self: Tensor, other: Any) -> Any:
        return op(other, self) if isinstance(other, operands) else NotImplemented

    setattr(Tensor, f"__{name}__", forward)
    if reflected:
        setattr(Tensor, f"__r{name}__", backward)
