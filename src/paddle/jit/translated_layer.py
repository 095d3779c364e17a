"""`jit.load`: a saved model as a layer."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.core.dtypes import int32, int64
from oarlock.core.errors import SymbolicError
from oarlock.core.modes import untraced
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves
from oarlock.formats import interpreter, models
from oarlock.formats.description import Model, ModelError, Variable
from oarlock.formats.runner import fits, misfit
from oarlock.ops import clone
from oarlock.ops.tensor.creation import to_tensor
from paddle.nn import Layer
from paddle.static.models import as_program, as_weight
from paddle.static.program import Program
from paddle.static.specs import InputSpec
from paddle.utils import unique_name


class TranslatedLayer(Layer):
    """What `load` returns. Its parameters are ``param_0`` and so on, and can be trained.

    As in Paddle, dropout and batch norm stay as they are in evaluation.
    """

    def __init__(self, methods: Mapping[str, Model]) -> None:
        super().__init__()
        self._models, self._keys = dict(methods), dict[str, str]()
        for model in methods.values():
            for variable in sorted(model.stored, key=lambda v: v.name):
                if variable.name not in self._keys:
                    key = self._keys[variable.name] = f"param_{len(self._keys)}"
                    name = unique_name.generate(variable.name)
                    self.add_parameter(key, as_weight(model, variable, name))
        for name in methods.keys() - {"forward"}:
            setattr(self, name, functools.partial(self._run, name))
        self.eval()

    def forward(self, *inputs: Any) -> Any:
        return self._run("forward", *inputs)

    def _model(self, method_name: str) -> Model:
        if method_name not in self._models:
            raise ValueError(
                f"the model has the methods {list(self._models)}, not {method_name!r}."
            )
        return self._models[method_name]

    def _weights(self) -> dict[str, Tensor]:
        return {name: getattr(self, key) for name, key in self._keys.items()}

    def _run(self, method_name: str, *arguments: Any) -> Any:
        model, weights = self._model(method_name), self._weights()
        leaves = _in_order(model, arguments)
        inputs = [to_tensor(x) if isinstance(x, np.ndarray) else x for x in leaves]
        if len(inputs) != len(model.inputs) or not all(isinstance(x, Tensor) for x in inputs):
            raise ValueError(
                f"the model takes a tensor for each of {[v.name for v in model.inputs]}, got "
                f"{[type(x).__name__ for x in inputs]}."
            )
        inputs = [
            x.astype(int64) if (x.dtype, variable.dtype) == (int32, int64) else x
            for variable, x in zip(model.inputs, inputs)
        ]
        given = [(variable, Spec.of(x._data)) for variable, x in zip(model.inputs, inputs)]
        for variable, spec in given:
            if (spec.dtype, spec.ndim) != (variable.dtype, len(variable.shape)):
                raise misfit(variable, spec)
        try:
            outputs = interpreter.run(model, weights, inputs)
        except ModelError as error:  # as in Paddle, other sizes are fine if the ops allow them
            for variable, spec in given:
                if not fits(variable, spec):
                    raise misfit(variable, spec) from error
            raise
        seen = {*map(id, inputs), *map(id, weights.values())}
        for position, y in enumerate(outputs):
            outputs[position] = clone(y) if id(y) in seen or y._view is not None else y
            seen.add(id(y))
        return outputs[0] if len(outputs) == 1 else outputs

    def program(self, method_name: str = "forward") -> Program:
        """The method as a static Program on this layer's parameters."""
        return as_program(self._model(method_name), self._weights())[0]

    def _input_spec(self, method_name: str = "forward") -> list[InputSpec]:
        return [*map(_as_spec, self._model(method_name).inputs)]

    def _output_spec(self, method_name: str = "forward") -> list[InputSpec]:
        return [*map(_as_spec, self._model(method_name).outputs)]


def _in_order(model: Model, arguments: Any) -> list[Any]:
    """The leaves of the arguments. A dict's items go by name if they can, or else by sorted key."""
    leaves: list[Any] = []
    for argument in arguments:
        start, own = len(leaves), tree_leaves(argument)
        names = [variable.name for variable in model.inputs[start : start + len(own)]]
        if isinstance(argument, dict) and argument.keys() == set(names):
            own = [argument[name] for name in names]
        # Earlier releases saved a dict in its own order, and numbered its inputs: x, x_1, x_2.
        elif not all(name == f"{names[0]}_{at}" for at, name in enumerate(names[1:], start + 1)):
            own = tree_leaves(argument, by_key=True)
        leaves += own
    return leaves


def _as_spec(variable: Variable) -> InputSpec:
    return InputSpec(variable.shape, variable.dtype, variable.name)


def load(path: models.Path, **configs: Any) -> TranslatedLayer:
    """Load the model that has this path before its suffixes, in either format.

    If `path` is a folder, `model_filename` and `params_filename` name the files in it.
    """
    if unknown := configs.keys() - {"model_filename", "params_filename"}:
        raise ValueError(f"load: the options {sorted(unknown)} are not supported.")
    methods = {name: models.load_prefix(f"{path}.{name}") for name in _other_methods(path)}
    try:
        methods = {"forward": models.load_named(path, **configs), **methods}
    except models.MissingFile:
        if not methods or any(os.path.exists(f"{path}{s}") for s in models.PROGRAM_SUFFIXES):
            raise
    with untraced():
        for model in methods.values():
            with contextlib.suppress(SymbolicError):
                interpreter.trace(model)  # so that a damaged program fails now
        return TranslatedLayer(methods)


def _other_methods(path: models.Path) -> list[str]:
    """The files `path`.name.json that hold programs. Others, such as settings, are left alone."""
    folder, stem = os.path.split(path)
    found = []
    for entry in sorted(os.listdir(folder or ".")) if os.path.isdir(folder or ".") else ():
        name = entry.removeprefix(f"{stem}.").removesuffix(".json")
        if entry == f"{stem}.{name}.json" and name.isidentifier() and not hasattr(Layer, name):
            with open(os.path.join(folder, entry), "rb") as file:
                found += [name] * models.is_json_program(file.read(256))
    return found
