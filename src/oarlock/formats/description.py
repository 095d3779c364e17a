"""A saved model as both formats describe it: ops in order, which refer to values by name."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oarlock.core.dtypes import DType
from oarlock.core.tensor import Array
from oarlock.formats.op_types import OpType

MAX_PROGRAM_BYTES = 1 << 28
MAX_NESTING = 32  # of branches and loops
MAX_RANK = 32
MAX_TENSOR_BYTES = 1 << 33  # of a computed tensor, counting only the sizes that the file fixes

Reference = Any  # what names a value, or a list of those


class ModelError(ValueError, RuntimeError):
    """A model file that cannot be used. Paddle raises either class."""


class UnsupportedOps(ModelError, NotImplementedError):
    """A model with ops that the table lacks."""

    types: list[str]


class Variable(NamedTuple):
    """An input, an output or a weight. A size of -1 is free."""

    name: str
    reference: Hashable
    shape: tuple[int, ...]
    dtype: DType
    trainable: bool = False


@dataclass
class Block:
    operations: list[Operation] = field(default_factory=list)
    arguments: list[Hashable] = field(default_factory=list)
    results: list[Hashable] = field(default_factory=list)


@dataclass
class Operation:
    """`op` is None for the structural types, which `interpreter.py` lists, and unsupported ones."""

    type: str  # as the file has it
    op: OpType | None
    inputs: dict[str, Reference]  # by the table's names, those of attributes included
    attributes: dict[str, Any]
    outputs: list[Reference]
    blocks: list[Block] = field(default_factory=list)
    overwrites: Hashable | None = None  # the input that takes the first result's value


@dataclass
class Model:
    inputs: list[Variable] = field(default_factory=list)
    outputs: list[Variable] = field(default_factory=list)
    stored: list[Variable] = field(default_factory=list)  # the weights that it declares
    body: Block = field(default_factory=Block)
    unsupported: set[str] = field(default_factory=set)
    weights: dict[str, Array] = field(default_factory=dict)  # by name, once they are read
    source: str = "the model"  # for messages

    def operations(self, block: Block | None = None) -> Iterator[Operation]:
        for operation in (block or self.body).operations:
            yield operation
            for inner in operation.blocks:
                yield from self.operations(inner)


def checked_shape(sizes: Any) -> tuple[int, ...]:
    shape = tuple(sizes)
    if len(shape) > MAX_RANK or not all(type(n) is int and abs(n) < 1 << 48 for n in shape):
        raise ValueError(f"a tensor cannot have the shape {list(shape)!s:.80}")
    return tuple(max(n, -1) for n in shape)  # Paddle multiplies its -1 by other sizes


def checked_attributes(op: OpType, given: Mapping[str, Any], pir: bool) -> dict[str, Any]:
    """The attributes that the table lists, by its names. The rest are hints and bookkeeping."""
    found = {}
    for attribute in op.attributes:
        name = attribute.pir if pir and attribute.pir in given else attribute.name
        if name in given:
            try:
                found[attribute.name] = attribute.checked(given[name])
            except ValueError as error:
                raise ValueError(f"in an op of type {op.pir or op.name}, {error}") from None
    if "is_test" in found:  # as in Paddle, a saved model never drops out or updates statistics
        found["is_test"] = True
    return found


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f"its branches and loops nest deeper than {MAX_NESTING}")
