"""Writing a graph as a PIR program.

`writer` replays the graph, and `program` holds what is written so far. A call of a native op is
written as it was made (`outlining`), and so is an op that a declaration `saves`. The other files
give rules to the primitives that PIR spells in another way; any other op is replaced by its body.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from oarlock.core.tensor import Array
from oarlock.formats.writing import (
    control,
    counting,
    detection,
    layers,
    linalg,
    pointwise,
    random,
    tensors,
)
from oarlock.formats.writing.program import ProgramWriter
from oarlock.formats.writing.writer import Weight
from oarlock.ir.graph import Graph, Value


def write(
    graph: Graph,
    inputs: Mapping[Value, str],
    weights: Mapping[Value, Weight],
    outputs: Sequence[str] = (),
) -> tuple[bytes, dict[str, Array]]:
    """The program, and by name the weights that it declares. Each input of the graph that the
    outputs need must be among `inputs` or `weights`.
    """
    writer = ProgramWriter()
    writer.write(graph, inputs, weights, outputs)
    return writer.encode()
