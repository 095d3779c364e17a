"""Predictors, and the handles through which arrays go in and out."""

from __future__ import annotations

import contextlib
import copy
import enum
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import oarlock
import paddle
from oarlock.core import dtypes, tensor
from oarlock.core.arrays import on_gpu
from oarlock.core.locks import new_lock
from oarlock.core.places import CPU, as_place, move, on
from oarlock.core.tensor import Array, array_of, memory_of, wrap
from oarlock.formats.description import Variable
from oarlock.formats.runner import Runner
from oarlock.ops.define.views import relayout
from oarlock.ops.tensor.creation import read_array
from paddle.inference._requests import Requests
from paddle.inference.config import Config

DataType = enum.Enum(
    "DataType", "FLOAT32 INT64 INT32 UINT8 INT8 FLOAT16 BOOL FLOAT64 BFLOAT16", start=0
)


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    return dtypes.BY_NAME[dtype.name.lower()].itemsize


def get_version() -> str:
    return f"version: {paddle.__version__}\noarlock: {oarlock.__version__}\n"


class _ThreadLimits:
    """The pool is the process's, so while predictors run it has the lowest of their limits."""

    def __init__(self) -> None:
        self.lock, self.limits, self.usual = new_lock(), dict[object, int](), 0

    @contextlib.contextmanager
    def at_most(self, limit: int) -> Iterator[None]:
        from oarlock.cpu import threads

        mine = object()
        try:
            with self.lock:
                self.usual = self.usual if self.limits else threads.count()
                self.limits[mine] = limit
                threads.set_count(min([self.usual, *self.limits.values()]))
            yield
        finally:
            with self.lock:
                if self.limits.pop(mine, None):
                    threads.set_count(min([self.usual, *self.limits.values()]))


_limits = _ThreadLimits()


def _elements(value: Any) -> Array:
    """What a handle's value holds now."""
    if not isinstance(value, tensor.Tensor):
        return value
    return memory_of(value) if on_gpu(value._data) else array_of(value)


def _lasting_copy(array: Array) -> Array:
    return relayout(array) if on_gpu(array) else CPU.device.lasting(array)


class Tensor:
    """One input or output of a predictor. It stays valid from run to run."""

    def __init__(self, variable: Variable, requests: Requests, at: int, is_input: bool) -> None:
        self._variable, self._requests, self._at, self._is_input = variable, requests, at, is_input
        self._announced: list[int] | None = None

    def reshape(self, shape: Sequence[int]) -> None:
        """Announce a shape. The next array that is copied in brings its own."""
        self._announced = [*map(operator.index, shape)]

    def _hold(self, value: Any) -> None:
        self._announced = None
        if self._is_input:
            self._requests.feed(self._at, value)
        else:
            self._requests.to_read(self._at).outputs[self._at] = value

    def _peek(self) -> Array | None:
        if self._is_input:
            return _elements(self._requests.to_run().inputs.get(self._at))
        return _elements(self._requests.to_read(self._at).outputs.get(self._at))

    def copy_from_cpu(self, data: Array) -> None:
        if not isinstance(data, np.ndarray):
            raise TypeError(f"copy_from_cpu: expected a NumPy array, got {type(data).__name__}.")
        plain = data.dtype.isnative and data.dtype.kind in "bif" and data.flags.aligned
        if plain and self._is_input:
            self._requests.forget(self._at)
        self._hold(_lasting_copy(np.asarray(data)) if plain else read_array(data))

    def share_external_data(self, data: tensor.Tensor) -> None:
        """Read this tensor's memory at each run, without a copy."""
        if not isinstance(data, tensor.Tensor):
            raise TypeError(
                f"the input {self._variable.name!r} must be a Tensor, got {type(data).__name__}. "
                "Pass an array to its handle's copy_from_cpu."
            )
        _elements(data)  # refuses a tensor of a Program
        self._hold(data)

    def copy_to_cpu(self) -> Array:
        array = self._peek() if self._is_input else _elements(self._requests.read(self._at))
        if array is None:
            raise RuntimeError(
                f"copy_to_cpu: {self._variable.name!r} has no value yet. Call run first."
            )
        array = _lasting_copy(move(array, CPU))
        return array.view(np.uint16) if dtypes.dtype_of(array.dtype) is dtypes.bfloat16 else array

    def shape(self) -> list[int]:
        array = self._peek()
        if self._announced is not None and (self._is_input or array is None):
            return list(self._announced)
        return list((self._variable if array is None else array).shape)

    def type(self) -> DataType:
        array = self._peek()
        dtype = self._variable.dtype if array is None else dtypes.dtype_of(array.dtype)
        return DataType[dtype.label.upper()]


class Predictor:
    """A loaded model with handles of its own. It can be copied and pickled.

    Threads may share it: each gets the outputs for the inputs that it has set.
    """

    def __init__(self, config: Config) -> None:
        self._place, self._threads = config._place, config._threads
        with on(self._place):
            self._runner = Runner(config._source())
        self._make_handles()

    def _make_handles(self) -> None:
        model, self._requests = self._runner, Requests()
        self._inputs = [Tensor(v, self._requests, at, True) for at, v in enumerate(model.inputs)]
        self._outputs = [Tensor(v, self._requests, at, False) for at, v in enumerate(model.outputs)]

    def clone(self) -> Predictor:
        """Another predictor that shares this one's weights and compiled plan."""
        other = copy.copy(self)
        other._make_handles()
        return other

    def get_input_names(self) -> list[str]:
        return [handle._variable.name for handle in self._inputs]

    def get_output_names(self) -> list[str]:
        return [handle._variable.name for handle in self._outputs]

    def get_input_handle(self, name: str) -> Tensor:
        return self._inputs[_position(name, self.get_input_names(), "input")]

    def get_output_handle(self, name: str) -> Tensor:
        return self._outputs[_position(name, self.get_output_names(), "output")]

    def run(self, inputs: Sequence[tensor.Tensor] | None = None) -> list[tensor.Tensor] | bool:
        """Compute the output handles from the input handles; or, given tensors, return tensors."""
        if inputs is not None:
            if len(inputs) != len(self._inputs):
                raise ValueError(
                    f"run: the model takes {self.get_input_names()}, got {len(inputs)} tensors."
                )
            for handle, x in zip(self._inputs, inputs):
                handle.share_external_data(x)
        request = self._requests.start()
        given = self._requests.fed.inputs | request.inputs
        if missing := [name for at, name in enumerate(self.get_input_names()) if at not in given]:
            raise ValueError(f"run: the inputs {missing} have no value. Call copy_from_cpu first.")
        arrays = [_elements(given[at]) for at in range(len(given))]
        limit = _limits.at_most(self._threads) if self._threads else contextlib.nullcontext()
        place = CPU if self._place is CPU else as_place(self._place)  # a copy has its own object
        with limit, on(place):
            results = self._runner([move(array, place) for array in arrays])
        self._requests.answer(request, results)
        return True if inputs is None else [wrap(_lasting_copy(array)) for array in results]

    def clear_intermediate_tensor(self) -> None:
        """A run frees each intermediate as soon as it is done with it, so none is left."""

    def try_shrink_memory(self) -> int:
        """A hint: the pool of freed blocks is bounded already. Returns the bytes freed."""
        return 0


def _position(name: str, names: list[str], side: str) -> int:
    if name not in names:
        raise ValueError(f"the model has no {side} named {name!r}; its {side}s are {names}.")
    return names.index(name)


def create_predictor(config: Config) -> Predictor:
    """Load and compile the model. A damaged file or an unsupported op raises here."""
    return Predictor(config)


class PredictorPool:
    """A predictor and its clones, one for each thread."""

    def __init__(self, config: Config, size: int = 1) -> None:
        if size < 1:
            raise ValueError(f"PredictorPool: the size must be at least 1, got {size}.")
        first = Predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        if not 0 <= index < len(self._predictors):
            raise ValueError(
                f"retrieve: there are {len(self._predictors)} predictors, got {index}."
            )
        return self._predictors[index]
