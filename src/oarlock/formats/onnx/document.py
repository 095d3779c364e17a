"""The files of an ONNX model."""

from __future__ import annotations

import contextlib
import os
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import helper

import oarlock
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.formats.files import replacing
from oarlock.formats.models import Path
from oarlock.formats.onnx.writer import Block, OnnxWriter, element_type
from oarlock.ir.sizes import Dim

MOST_INLINE_BYTES = 15 << 27  # of weights; with the graph, a protobuf must stay under 2 GiB
LEAST_EXTERNAL_BYTES = 1024  # runtimes read sizes and axes only from the model itself
ALIGNMENT = 4096  # of external weights, so that they can be mapped


def _tensor(proto: onnx.TensorProto, array: Array, data: BinaryIO | None = None) -> Any:
    """Fill `proto`, and put the elements there or at the end of `data`."""
    proto.data_type = element_type(Spec.of(array).dtype)
    proto.dims.extend(array.shape)
    if data is None:
        proto.raw_data = array.tobytes()
        return proto
    data.write(bytes(-data.tell() % ALIGNMENT))
    proto.data_location = onnx.TensorProto.EXTERNAL
    proto.external_data.add(key="offset", value=str(data.tell()))
    proto.external_data.add(key="length", value=str(array.nbytes))
    data.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return proto


class _Encoder:
    def __init__(self, writer: OnnxWriter) -> None:
        self.hints, self.names = writer.weight_names, {0: "", **writer.names}
        self.taken = set(self.names.values())
        self.symbols = {
            repr(size): f"{self.names[number]}_{axis}"
            for number, spec in writer.main.inputs.items()
            for axis, size in enumerate(spec.shape)
            if isinstance(size, Dim)
        }

    def name(self, number: int) -> str:
        if number not in self.names:
            name = self.hints.get(number) or f"v{number}"
            while name in self.taken:
                name += f"_{number}"
            self.names[number] = name
            self.taken.add(name)
        return self.names[number]

    def _declared(self, values: dict[int, Spec]) -> list[Any]:
        return [
            helper.make_tensor_value_info(
                self.name(number),
                element_type(spec.dtype),
                [self.symbols.get(repr(n)) if isinstance(n, Dim) else n for n in spec.shape],
            )
            for number, spec in values.items()
        ]

    def _attribute(self, value: Any) -> Any:
        if isinstance(value, Block):
            return self.graph(value)
        return _tensor(onnx.TensorProto(), value) if isinstance(value, np.ndarray) else value

    def graph(self, block: Block) -> onnx.GraphProto:
        nodes = [
            helper.make_node(
                step.type,
                [*map(self.name, step.inputs)],
                [*map(self.name, step.outputs)],
                f"{step.type}_{step.outputs[0]}",
                **{name: self._attribute(value) for name, value in step.attributes.items()},
            )
            for step in block.steps
        ]
        name = f"graph_{next(iter(block.outputs))}"
        inputs, outputs = map(self._declared, (block.inputs, block.outputs))
        return helper.make_graph(nodes, name, inputs, outputs)


def save(path: Path, writer: OnnxWriter) -> None:
    """Weights too large for the model go to `path`.data. An old model never meets new weights."""
    encoder, opsets = _Encoder(writer), [helper.make_opsetid("", writer.opset)]
    model = helper.make_model(
        encoder.graph(writer.main),
        opset_imports=opsets,
        ir_version=max(helper.find_min_ir_version_for(opsets), 4),  # 3 has weights as inputs
        producer_name="oarlock",
        producer_version=oarlock.__version__,
    )
    used = {number for step in writer.main.walk() for number in step.inputs}
    weights = {number: array for number, array in writer.constants.items() if number in used}
    external, beside = sum(x.nbytes for x in weights.values()) > MOST_INLINE_BYTES, f"{path}.data"
    with (
        replacing(path) as file,
        replacing(beside) if external else contextlib.nullcontext() as data,
    ):
        for number, array in weights.items():
            proto = model.graph.initializer.add(name=encoder.name(number))
            _tensor(proto, array, data if array.nbytes >= LEAST_EXTERNAL_BYTES else None)
            if proto.external_data:
                proto.external_data.add(key="location", value=os.path.basename(beside))
        file.write(model.SerializeToString())
        if data is not None:
            for written in (file, data):
                written.flush()
                os.fsync(written.fileno())
            with contextlib.suppress(FileNotFoundError):
                os.remove(os.path.realpath(path))
