"""A saved model as both formats describe it: ops in order, which refer to values by name."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oarlock.core.dtypes import DType
from oarlock.core.tensor import Array
from oarlock.core.trees import tree_leaves
from oarlock.formats.arguments import attributes_of
from oarlock.ops.define.native import Native

MAX_PROGRAM_BYTES = 1 << 28
MAX_NESTING = 32  # of branches and loops
MAX_RANK = 32
MAX_TENSOR_BYTES = 1 << 33  # of a computed tensor, counting only the sizes that the file fixes

Reference = Any  # what names a value, or a list of those


class ModelError(ValueError, RuntimeError):
    """A model file that cannot be used. Paddle raises either class."""


class UnsupportedOps(ModelError, NotImplementedError):
    """A model with ops, attributes or inputs that are not understood."""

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

    def reads(self) -> set[Hashable]:
        """Every value that it uses, at any depth."""
        found = set(self.results)
        for operation in self.operations:
            found.update(tree_leaves(operation.inputs), *(b.reads() for b in operation.blocks))
        return found


@dataclass
class Operation:
    """`op` is None for the structural types, which `interpreter.py` lists, and unsupported ones."""

    type: str  # as the file has it
    op: Native[..., Any] | None
    inputs: dict[str, Reference]  # by parameter, those of attributes included
    attributes: dict[str, Any]
    outputs: list[Reference]
    blocks: list[Block] = field(default_factory=list)
    overwrites: dict[Hashable, int] = field(default_factory=dict)  # by input, the result it takes


@dataclass
class Model:
    inputs: list[Variable] = field(default_factory=list)
    outputs: list[Variable] = field(default_factory=list)
    stored: list[Variable] = field(default_factory=list)  # the weights that it declares
    body: Block = field(default_factory=Block)
    unsupported: set[str] = field(default_factory=set)
    weights: dict[str, Array] = field(default_factory=dict)  # by name, once they are read
    source: str = "the model"  # for messages
    program: bytes = field(default=b"", repr=False)  # the file that it was read from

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


def operation_of(
    model: Model,
    kind: str,
    op: Native[..., Any] | None,
    inputs: dict[str, Reference],
    attributes: Mapping[str, Any],
    outputs: list[Reference],
    unknown: Sequence[str] = (),
) -> Operation:
    """An op of the file. What is not understood about it goes to `model.unsupported`."""
    if op is None:
        model.unsupported.add(kind)
        return Operation(kind, None, {}, {}, outputs)
    found, others = attributes_of(op, attributes)
    model.unsupported.update(f"{kind} with {what}" for what in (*unknown, *others))
    if any(p.name == "is_test" for p in op.parameters):
        found["is_test"] = True  # as in Paddle, a saved model never drops out
    return Operation(kind, op, inputs, found, outputs)


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f"its branches and loops nest deeper than {MAX_NESTING}")
