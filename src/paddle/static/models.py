"""Saving and loading a Program for inference."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.core.errors import SymbolicError
from oarlock.core.modes import within
from oarlock.core.places import CPU, as_place, move
from oarlock.core.tensor import Array, Tensor, graph_value, is_symbolic, wrap
from oarlock.formats.files import replacing
from oarlock.ir.graph import Graph, Value
from oarlock.ir.sizes import fixed_shape
from oarlock.ir.tracer import Tracer
from oarlock.ops import clone
from paddle.static.program import Program, default_main_program, is_parameter, program_of

if TYPE_CHECKING:  # the formats load when a model is first saved or loaded
    from oarlock.formats.description import Model, Variable
    from oarlock.formats.models import Path
    from oarlock.formats.writing import Weight

__all__ = [
    "deserialize_persistables",
    "deserialize_program",
    "load_from_file",
    "load_inference_model",
    "normalize_program",
    "save_inference_model",
    "save_to_file",
    "serialize_persistables",
    "serialize_program",
]

Tensors = Tensor | Sequence[Tensor]
HINTS = {"clip_extra", "legacy_format", "skip_prune_program", "readable", "trainable"}


def weights_of(tracer: Tracer) -> dict[Value, Weight]:
    """The tensors from outside that a trace has read, as they are now."""
    from oarlock.formats.writing import Weight

    return {
        graph_value(start): Weight(
            x.name, move(x._data, CPU), is_parameter(x) and not x.stop_gradient
        )
        for x, _, start in tracer.captures.values()
    }


def _listed(given: Tensors, what: str) -> list[Tensor]:
    tensors: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(x, Tensor) for x in tensors):
        raise ValueError(f"{what} must be a tensor of a Program or a list of them, got {given!r}.")
    return tensors


def _export(
    feed_vars: Tensors, fetch_vars: Tensors, program: Program | None = None, **hints: Any
) -> tuple[bytes, dict[str, Array]]:
    from oarlock.formats import writing

    if unknown := hints.keys() - HINTS:
        raise ValueError(f"the options {sorted(unknown)} are not supported.")
    feeds, fetches = _listed(feed_vars, "feed_vars"), _listed(fetch_vars, "fetch_vars")
    if not fetches or not all(map(is_symbolic, feeds)):
        raise ValueError("expected inputs made by static.data, and at least one tensor to fetch.")
    program = program or program_of(fetches[0]) or default_main_program()
    program = program.clone(for_test=True)
    tracer, declared = program._tracer, {id(x): value for _, x, value in program._feeds.values()}
    with within(tracer):
        inputs = {declared.get(id(x)) or graph_value(tracer.lift(x)): x.name for x in feeds}
        outputs = [graph_value(tracer.lift(y)) for y in fetches]
    known = {*tracer.graph.inputs, *(y for node in tracer.graph.nodes for y in node.outputs)}
    if not known.issuperset(outputs):
        raise ValueError("fetch_vars holds a tensor that only training computes.")
    graph = Graph([*dict.fromkeys([*inputs, *tracer.graph.inputs])], tracer.graph.nodes, outputs)
    return writing.write(graph, inputs, weights_of(tracer))


def save_inference_model(
    path_prefix: Path, feed_vars: Tensors, fetch_vars: Tensors, executor: Any, **kwargs: Any
) -> None:
    """Write `path_prefix`.json and .pdiparams: what leads from the feeds to the fetches in a
    clone of `program` for testing.
    """
    from oarlock.formats import models

    models.save(path_prefix, *_export(feed_vars, fetch_vars, **kwargs))


def as_weight(model: Model, variable: Variable, name: str) -> Tensor:
    from paddle.nn.parameter import Parameter

    trainable = variable.trainable and variable.dtype.is_inexact
    return Parameter(wrap(move(model.weights[variable.name], as_place(None))), trainable, name=name)


def as_program(model: Model, weights: Mapping[str, Tensor] | None = None) -> list[Any]:
    """A Program, the names of its inputs, and its outputs."""
    from oarlock.formats import interpreter, runner
    from oarlock.formats.sources import InMemory

    if weights is None:
        weights = {v.name: as_weight(model, v, v.name) for v in model.stored}

    def build(whole: bool) -> list[Any]:
        program = Program()
        program._declared.update({x.name: x for x in weights.values()})
        with within(program._tracer, grad_enabled=True):
            inputs = [program.create_var(v.name, v.shape, v.dtype) for v in model.inputs]
            if whole:
                outputs = runner.whole_model_op(*inputs, runner=runner.Runner(InMemory(model)))
            else:
                outputs = [*map(clone, interpreter.run(model, weights, inputs))]
        for y, variable in zip(outputs, model.outputs):
            y.name = variable.name
        return [program, [v.name for v in model.inputs], list(outputs)]

    try:
        return build(whole=False)
    except SymbolicError:
        return build(whole=True)


def load_inference_model(path_prefix: Path | None, executor: Any, **kwargs: Any) -> list[Any]:
    """Return a saved model of either format as ``[program, feed_names, fetch_targets]``.

    `model_filename` and `params_filename` name the files in the folder `path_prefix`, or hold
    their contents if that is None.
    """
    from oarlock.formats import models

    if unknown := kwargs.keys() - {"model_filename", "params_filename"}:
        raise ValueError(f"load_inference_model: the options {sorted(unknown)} are not supported.")
    if path_prefix is not None:
        return as_program(models.load_named(path_prefix, **kwargs))
    if not isinstance(kwargs.get("model_filename"), bytes):
        raise ValueError("load_inference_model: without a path, model_filename must be bytes.")
    return as_program(
        models.load_bytes(kwargs["model_filename"], kwargs.get("params_filename", b""))
    )


def normalize_program(
    program: Program, feed_vars: Tensors, fetch_vars: Tensors, **kwargs: Any
) -> Program:
    """The Program for inference. Fetches decide what runs, so this is its clone for testing."""
    if not isinstance(program, Program):
        raise TypeError(f"normalize_program: expected a Program, got {type(program).__name__}.")
    _export(feed_vars, fetch_vars, program, **kwargs)
    return program.clone(for_test=True)


def serialize_program(feed_vars: Tensors, fetch_vars: Tensors, **kwargs: Any) -> bytes:
    """What `save_inference_model` would write as the program."""
    return _export(feed_vars, fetch_vars, **kwargs)[0]


def serialize_persistables(
    feed_vars: Tensors, fetch_vars: Tensors, executor: Any, **kwargs: Any
) -> bytes:
    """What `save_inference_model` would write as the weights."""
    from oarlock.formats import models

    models.write_weights(stream := io.BytesIO(), _export(feed_vars, fetch_vars, **kwargs)[1])
    return stream.getvalue()


def deserialize_program(data: bytes) -> Program:
    """A Program whose weights are zeros until `deserialize_persistables` sets them."""
    from oarlock.formats import models

    model = models.parse_program(data)
    models.check_supported(model)
    for name, _, shape, dtype, _ in model.stored:
        sizes = [max(size, 0) for size in shape]  # a view, so that a false size costs nothing
        model.weights[name] = np.broadcast_to(np.zeros((), dtype.numpy), sizes)
    program = as_program(model)[0]
    program._model = model
    return program


def deserialize_persistables(program: Program, data: bytes, executor: Any) -> Program:
    """Set the weights of a Program, from what `serialize_persistables` made of it."""
    from oarlock.formats import models
    from oarlock.formats.description import Model, Variable

    own = {name: x for name, x in program._state().items() if id(x) in program._tracer.captures}
    stored = [Variable(name, name, fixed_shape(x._shape), x.dtype) for name, x in own.items()]
    model = getattr(program, "_model", None) or Model(stored=stored, source="the Program")
    models.read_weights(model, io.BytesIO(data))
    program.set_state_dict(model.weights)
    return program


def save_to_file(path: Path, content: bytes) -> None:
    if not isinstance(content, bytes):
        raise ValueError(f"save_to_file: the content must be bytes, got {type(content).__name__}.")
    with replacing(path) as file:
        file.write(content)


def load_from_file(path: Path) -> bytes:
    with open(path, "rb") as file:
        return file.read()
