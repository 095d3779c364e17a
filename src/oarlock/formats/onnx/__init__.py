"""Writing a graph as an ONNX model.

The rules of `formats.writing` reduce every op to a few PIR ops, and the files here give each of
those its ONNX form. Only elementwise ops and control flow have rules of their own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from oarlock.formats.models import Path
from oarlock.formats.onnx import control, document, layers, pointwise, tensors
from oarlock.formats.onnx.writer import NEWEST, OLDEST, OnnxNode, OnnxWriter
from oarlock.formats.writing import Weight
from oarlock.ir.graph import Graph, Value


def _refuse(steps: Sequence[OnnxNode], places: bool) -> None:
    """Name each op that ONNX lacks once, with the first call that made it."""
    lacking: dict[str, str] = {}
    for name, (called, file, line) in (step.lacks for step in steps if step.lacks):
        what = name if called in ("", name) else f"{name} in {called}"
        lacking.setdefault(what, f"{what} at {file}:{line}" if file and places else what)
    if lacking:
        raise NotImplementedError(
            "ONNX cannot hold these ops, or not with their options and unknown sizes: "
            f"{'; '.join(lacking.values())}."
        )


def save(
    path: Path,
    graph: Graph,
    inputs: Mapping[Value, str],
    weights: Mapping[Value, Weight],
    outputs: Sequence[str],
    opset: int,
) -> int:
    """Write the model in the first opset, from `opset` on, that has its ops, and return that."""
    if type(opset) is not int or not OLDEST <= opset <= NEWEST:
        raise ValueError(f"the ONNX opset must be from {OLDEST} to {NEWEST}, got {opset!r}.")
    while True:
        writer = OnnxWriter(opset)
        writer.write(graph, inputs, weights, outputs)
        steps = list(writer.main.walk())
        _refuse(steps, places=not outputs)  # only a saved model names its outputs
        if (needed := max(step.opset for step in steps)) <= opset:
            document.save(path, writer)
            return opset
        opset = needed
