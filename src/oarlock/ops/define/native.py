"""Paddle's op types, each declared once.

Note [Native ops]
A native op is a function with the signature that it has in `paddle._C_ops`, declared beside the
engine's ops that compute it. Everything that needs facts about an op type reads them from there:
`_C_ops`, both readers, the writer, `op_test`, `amp` and the manual.

Calling one just runs its body, so it has the gradient, the views and the kernels of the ops that it
is made of. A tracer also marks the nodes that the call has made, and saving writes the call in
their place. So what was loaded, or what a public function has called, is saved as it came.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, ParamSpec, TypeVar, get_args, get_type_hints

from oarlock import ops
from oarlock.core.dispatch import Op
from oarlock.core.locks import cached_property
from oarlock.core.state import state
from oarlock.core.tensor import Tensor
from oarlock.ops.define.kinds import Kind, kind_of

P = ParamSpec("P")
R = TypeVar("R")
Names = str | Sequence[str]
REQUIRED: Any = inspect.Parameter.empty

SAVED_AS: dict[Op, Native[..., Any]] = {}
_BY_NAME: dict[str, Native[..., Any]] = {}
_BY_LEGACY_NAME: dict[str, Native[..., Any]] = {}


class Parameter(NamedTuple):
    name: str
    legacy: str
    kind: Kind
    default: Any
    tensors: tuple[str, ...]  # the legacy inputs that stand in for an attribute, strongest first
    only_legacy: bool

    @property
    def stored(self) -> str:
        """Its name in PIR, which may be a keyword of Python's."""
        return self.name.removesuffix("_")


@dataclass(eq=False)
class Native(Generic[P, R]):
    """An op type. `native` describes the fields."""

    body: Callable[P, R]
    name: str
    pir: bool = True
    legacy: tuple[str, ...] = ()
    slots: Mapping[str, str] = field(default_factory=dict)
    tensors: Mapping[str, Names] = field(default_factory=dict)
    results: tuple[str, ...] = ("Out",)
    returned: int = 1
    skipped: int = 0
    spare: int = 0
    inplace: Mapping[str, str] | bool | Literal["rebind"] = False
    hints: tuple[str, ...] = ()
    fixed: Mapping[str, Any] = field(default_factory=dict)
    saved: bool = True
    amp: str | None = None
    functions: tuple[str, ...] = ()

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return state.mode.call_native(self, args, kwargs)

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def _types(self) -> dict[str, Any]:
        return get_type_hints(self.body, include_extras=True)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        found = []
        for name, given in inspect.signature(self.body).parameters.items():
            kind = kind_of(self._types[name])
            usual = name.title().replace("_", "") if kind.is_tensor else name
            tensors, only_legacy = (
                _names(self.tensors.get(name, ())),
                given.kind is given.KEYWORD_ONLY,
            )
            legacy = self.slots.get(name, usual)
            found.append(Parameter(name, legacy, kind, given.default, tensors, only_legacy))
        return tuple(found)

    @cached_property
    def pir_inputs(self) -> tuple[Parameter, ...]:
        """In PIR's order: the tensors, and then the attributes that it computes."""
        own = [p for p in self.parameters if not p.only_legacy]
        return *(p for p in own if p.kind.is_tensor), *(p for p in own if p.kind.is_mutable)

    @cached_property
    def pir_attributes(self) -> tuple[Parameter, ...]:
        return tuple(p for p in self.parameters if not (p.only_legacy or p in self.pir_inputs))

    @cached_property
    def result_kinds(self) -> tuple[Kind, ...]:
        returned = self._types["return"]
        return tuple(map(kind_of, get_args(returned) if len(self.results) > 1 else [returned]))

    @cached_property
    def overwritten(self) -> dict[str, int]:
        """By parameter, the position of the result that the in-place form stores in it."""
        if isinstance(self.inplace, bool | str):
            return {self.parameters[0].name: 0} if self.inplace else {}
        return {name: self.results.index(result) for name, result in self.inplace.items()}

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Every argument by name. An input that is left out is None."""
        given = dict(zip([p.name for p in self.parameters], args)) | dict(kwargs)
        arguments = {p.name: given.pop(p.name, p.default) for p in self.parameters}
        if given or len(args) > len(arguments):
            raise TypeError(f"{self.name}: it takes only {', '.join(arguments)}.")
        for p in self.parameters:
            if arguments[p.name] is REQUIRED:
                if not p.kind.is_optional:
                    raise TypeError(f"{self.name}: its argument {p.name} is missing.")
                arguments[p.name] = None
        return arguments

    def listed(self, result: Any) -> list[Any]:
        """What the body has returned, as one item for each of `results`."""
        return list(result) if len(self.results) > 1 else [result]


def _names(names: Names | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def native(
    name: str | None = None,
    *,
    pir: bool = True,
    legacy: Names | None = "",
    slots: Mapping[str, str] = {},
    tensors: Mapping[str, Names] = {},
    results: Names = "Out",
    returned: int | None = None,
    skipped: int = 0,
    spare: int = 0,
    inplace: Mapping[str, str] | bool | Literal["rebind"] = False,
    hints: Names = (),
    fixed: Mapping[str, Any] = {},
    stands_for: Op | None = None,
    saved: bool = True,
    amp: Literal["narrow", "wide", "always_wide"] | None = None,
    functions: Names | None = None,
) -> Callable[[Callable[P, R]], Native[P, R]]:
    """Declare an op type. `kinds.py` has the types of its parameters.

    name       By default the function's, less ``_native``. One that ends in ``_`` works only in
               place, but its body is pure like any other.
    pir        False for a type that only legacy files have.
    legacy     Its types in legacy files: by default the same name, and None if they lack it.
    slots      Legacy names of parameters. By default an input's is in CamelCase, and an
               attribute's the same. Keyword-only parameters exist only in legacy files.
    tensors    The legacy inputs that stand in for an attribute, the strongest first.
    results    The legacy names of what the body returns. None stands for one that nothing reads.
    returned   How many of those `_C_ops` returns, if not all.
    skipped    How many come before the first that it returns.
    spare      How many further results PIR has, which only Paddle's gradients read.
    inplace    Adds ``name_``, which stores the first result in the first input, or maps any
               number of inputs to the results that they take. With "rebind" the first input
               becomes the result, which is a view.
    hints      Attributes and inputs in files that cannot change a result.
    fixed      Attributes in files that are understood only with these values.
    stands_for An engine op that is saved as this one, with its operands as the first arguments
               and its attributes by name.
    saved      False to save the body in place of a call, if Paddle could not run that on a CPU.
    amp        Whether `auto_cast` runs it in 16 bits, in float32, or in float32 even at level O2.
    functions  The public functions that `amp` counts as this op: by default, that of its name.
    """

    def declare(body: Callable[P, R]) -> Native[P, R]:
        own = name or body.__name__.removesuffix("_native")
        op = Native(
            body,
            own,
            pir=pir,
            legacy=_names(own.removesuffix("_") if legacy == "" else legacy),
            slots=slots,
            tensors=tensors,
            results=_names(results),
            returned=returned or len(_names(results)) - skipped,
            skipped=skipped,
            spare=spare,
            inplace=inplace,
            hints=_names(hints),
            fixed=fixed,
            saved=saved and pir and not own.endswith("_"),
            amp=amp,
            functions=_names(own if functions is None else functions),
        )
        for table, names in ((_BY_NAME, [own] * pir), (_BY_LEGACY_NAME, op.legacy)):
            assert table.keys().isdisjoint(names), f"{names} is declared twice"
            table.update(dict.fromkeys(names, op))
        if stands_for is not None:
            SAVED_AS[stands_for] = op
        return op

    return declare


def unary(name: str, function: Callable[..., Tensor], **facts: Any) -> Native[[Tensor], Tensor]:
    """Declare an op type that is this function of one tensor."""

    def body(x: Tensor) -> Tensor:
        return function(x)

    body.__module__ = function.__module__
    return native(name, **facts)(body)


def binary(name: str, function: Callable[..., Tensor], **facts: Any) -> Native[..., Tensor]:
    """Declare an elementwise op type of two tensors.

    Legacy files may align the one of lower rank at `axis`, and not at the end.
    """

    def aligned(x: Tensor, rank: int, axis: int) -> Tensor:
        if x.ndim in (0, rank):
            return x
        return ops.reshape(x, [*x._shape, *[1] * (rank - max(axis, 0) - x.ndim)])

    def body(x: Tensor, y: Tensor, *, axis: int = -1) -> Tensor:
        if axis == -1:
            return function(x, y)
        rank = max(x.ndim, y.ndim)
        return function(aligned(x, rank, axis), aligned(y, rank, axis))

    body.__module__ = function.__module__
    return native(name, **facts)(body)


@functools.cache
def _declare_all() -> None:
    for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
        importlib.import_module(module.name)


def by_name() -> Mapping[str, Native[..., Any]]:
    """The op types of `_C_ops` and PIR, without the in-place forms of pure ones."""
    _declare_all()
    return _BY_NAME


def by_legacy_name() -> Mapping[str, Native[..., Any]]:
    _declare_all()
    return _BY_LEGACY_NAME


def find(name: str) -> Native[..., Any] | None:
    """The op type of this name, or the one whose in-place form has it."""
    pure = by_name().get(name.removesuffix("_"))
    return by_name().get(name) or (pure if pure and pure.inplace is not False else None)


def all_natives() -> list[Native[..., Any]]:
    return list(dict.fromkeys([*by_name().values(), *by_legacy_name().values()]))
