"""The types of a native op's parameters. Each also says how a model file stores its value.

`bool` and `str` are themselves, `int` is 32 bits wide and so is `float`.
Inputs are `Tensor` or `list[Tensor]`, with ``| None`` if they may be left out.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from oarlock.core import dtypes
from oarlock.core.tensor import Tensor


class Kind(NamedTuple):
    element: str  # tensor, array, bool, int32, int64, float32, float64, string, dtype or place
    is_list: bool = False
    is_optional: bool = False
    is_mutable: bool = False  # an attribute that PIR computes, and so has as an input
    is_packed: bool = False  # PIR's own list of integers, and not an array of attributes
    takes_numbers: bool = False  # an input that the body would rather get as numbers

    @property
    def is_tensor(self) -> bool:
        return self.element in ("tensor", "array")

    @property
    def is_integer(self) -> bool:
        return self.element in ("int32", "int64")

    def checked(self, value: Any) -> Any:
        """An attribute as a file has it, in the form that a body takes."""
        if self.element == "place":
            return None  # a model runs wherever it is loaded
        if self.element == "dtype":
            by: Any = dtypes.BY_CODE if type(value) is int else dtypes.BY_NAME
            if value in by or value == -1 or str(value).lower().startswith("undefined"):
                return by.get(value)
        elif self.is_mutable and self.element == "float64" and type(value) is str:
            return float(value)  # legacy files spell some numbers out, to keep every digit
        else:
            items = value if type(value) is list else [value]
            fits = all(type(item) in _STORED_AS[self.element] for item in items)
            if fits and self.is_list:
                return items
            if fits and type(value) is not list:
                return bool(value) if self.element == "bool" else value
        raise ValueError(f"{value!r:.60} is no {self.element}{' list' * self.is_list}")


_STORED_AS: dict[str, tuple[type, ...]] = {
    "bool": (bool, int),
    "int32": (int,),
    "int64": (int,),
    "float32": (int, float),
    "float64": (bool, int, float),
    "string": (str,),
}

Int64 = Annotated[int, Kind("int64")]
Float64 = Annotated[float, Kind("float64")]
Bools = Annotated[Sequence[bool], Kind("bool", is_list=True)]
Int32s = Annotated[Sequence[int], Kind("int32", is_list=True)]
Int64s = Annotated[Sequence[int], Kind("int64", is_list=True)]
Float32s = Annotated[Sequence[float], Kind("float32", is_list=True)]
Float64s = Annotated[Sequence[float], Kind("float64", is_list=True)]
Strings = Annotated[Sequence[str], Kind("string", is_list=True)]
PackedInts = Annotated[Sequence[int], Kind("int64", is_list=True, is_packed=True)]
DTypeAttribute = Annotated[Any, Kind("dtype")]  # a DType, or None for "undefined"
PlaceAttribute = Annotated[Any, Kind("place")]  # a place, or None for the current one

# Attributes that a model may compute. Each number may be a Dim or a tensor, and so may the list.
IntScalar = Annotated[Any, Kind("int64", is_mutable=True)]
FloatScalar = Annotated[Any, Kind("float64", is_mutable=True)]
IntArray = Annotated[Any, Kind("int64", is_list=True, is_mutable=True)]

# Inputs that hold a few numbers. The body gets a list of them if they are known, or else a tensor.
Numbers = Annotated[Any, Kind("tensor", is_optional=True, takes_numbers=True)]
ListedNumbers = Annotated[Any, Kind("tensor", is_list=True, is_optional=True, takes_numbers=True)]

# A list of tensors that is one value of a model, which loops append to.
TensorArray = Annotated[Any, Kind("array", is_optional=True)]

_PLAIN: dict[Any, str] = {Tensor: "tensor", bool: "bool", int: "int32", float: "float32"}
_PLAIN[str] = "string"


def kind_of(annotation: Any) -> Kind:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return parts[1]
    if type(None) in parts:
        return kind_of(parts[0])._replace(is_optional=True)
    if origin is list:
        return kind_of(parts[0])._replace(is_list=True)
    return Kind(_PLAIN[annotation])
