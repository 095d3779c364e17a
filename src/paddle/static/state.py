"""The state of Programs: making it, averaging it, saving it and loading it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from oarlock import ops
from oarlock.core.modes import untraced
from oarlock.core.state import scoped
from oarlock.core.tensor import Array, Tensor, memory_of
from oarlock.ops.define import DTypeLike
from oarlock.ops.define.writes import write
from paddle.framework import io
from paddle.static.program import Program, declare_state, default_main_program, is_building
from paddle.static.scope import replace
from paddle.utils import unique_name

SUFFIXES = {"param": ".pdparams", "opt": ".pdopt"}


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: DTypeLike,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Tensor:
    """A tensor of one value that keeps what a Program writes to it. A `persistable` is saved."""
    with untraced():
        x = ops.full(shape, value, dtype)
    x.name = name or unique_name.generate("global_var")
    x = declare_state(x.name, x) if is_building() else x
    x.persistable = persistable
    return x


def _program(program: Any) -> Program:
    program = getattr(program, "_program", program)
    if not isinstance(program, Program):
        raise TypeError(f"expected a Program, got {type(program).__name__}.")
    return program


def save(program: Program, model_path: str, protocol: int = 4, **configs: Any) -> None:
    """Write the parameters to ``<model_path>.pdparams``, and the other state to ``.pdopt``."""
    if not os.path.basename(model_path):
        raise ValueError(
            f"save: model_path must end in the start of a file name, got {model_path}."
        )
    with untraced():
        for mode, suffix in SUFFIXES.items():
            arrays = {k: x.numpy() for k, x in _program(program).state_dict(mode).items()}
            io.save(arrays, f"{model_path}{suffix}", protocol, **configs)


def load_program_state(
    model_path: str, var_list: Sequence[Tensor] | None = None
) -> dict[str, Array]:
    """Read what `save` wrote, as arrays by name. `var_list` picks some."""
    prefix = os.fspath(model_path)
    for suffix in (*SUFFIXES.values(), ".pdmodel", ".json"):
        prefix = prefix.removesuffix(suffix)
    arrays = io.load(f"{prefix}.pdparams", return_numpy=True)
    if os.path.exists(f"{prefix}.pdopt"):
        arrays |= io.load(f"{prefix}.pdopt", return_numpy=True)
    if var_list is None:
        return arrays
    _require(arrays, [x.name for x in var_list], prefix)
    return {x.name: arrays[x.name] for x in var_list}


def _require(arrays: Mapping[str, Any], names: Sequence[str], path: str) -> None:
    if missing := [name for name in names if name not in arrays]:
        raise ValueError(
            f"load: {path} has no value for {', '.join(missing[:5])}. Names count the layers made "
            "so far, so build the model under paddle.utils.unique_name.guard(), or pick what to "
            "load with var_list."
        )


def load(
    program: Program,
    model_path: str,
    executor: Any = None,
    var_list: Sequence[Tensor] | None = None,
) -> None:
    """Set all of the Program's state, or that in `var_list`, from what `save` wrote."""
    arrays = load_program_state(model_path, var_list)
    if var_list is None:
        _require(arrays, list(_program(program)._state()), model_path)
    set_program_state(program, arrays)


def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Set the state that has these names."""
    _program(program).set_state_dict(state_dict)


class ExponentialMovingAverage:
    """Fading averages of the default Program's parameters, to test with in their place.

    With `thres_steps`, a tensor that counts steps, the decay is at most ``(1 + t) / (10 + t)``.
    """

    def __init__(
        self, decay: float = 0.999, thres_steps: Tensor | None = None, name: str | None = None
    ) -> None:
        if not is_building():
            raise RuntimeError("ExponentialMovingAverage needs static mode. Call enable_static.")
        self._decay, self._thres_steps = decay, thres_steps

        def zeros(owner: str, shape: Any, dtype: Any) -> Tensor:
            key = unique_name.generate(f"{name or ''}{owner}_ema")
            return create_global_var(shape, 0, dtype, persistable=True, name=key)

        params: list[Any] = default_main_program().all_parameters()
        self._averages = [
            (p, zeros(p.name, p._shape, p.dtype)) for p in params if p.do_model_average is not False
        ]
        self._weight = zeros("weight", [], "float64")  # of all steps so far; it tends to 1
        self._trained: list[tuple[Tensor, Array]] = []

    def update(self) -> None:
        """Add the ops that move the averages. Call it after `minimize`."""
        tracer, decay = default_main_program()._tracer, self._decay
        tracer.forward_end = tracer.forward_end or tracer.now()
        with scoped(grad_enabled=False):
            if self._thres_steps is not None:
                steps = ops.reshape(ops.cast(self._thres_steps, "float64"), [])
                decay = ops.clip((steps + 1) / (steps + 10), max=decay)  # type: ignore[assignment]
            for value, average in [*self._averages, (1.0, self._weight)]:
                write(average, ops.cast(average * decay + value * (1 - decay), average.dtype))

    @contextlib.contextmanager
    def apply(self, executor: Any, need_restore: bool = True) -> Iterator[None]:
        """Give the parameters their averages, corrected for starting at 0, for a block."""
        self._trained = [(param, memory_of(param)) for param, _ in self._averages]
        if weight := float(memory_of(self._weight)):
            with untraced(grad_enabled=False):
                for param, average in self._averages:
                    replace(param, memory_of(ops.cast(average / weight, param.dtype)))
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Any) -> None:
        """Give the parameters the values that they had before `apply`."""
        for param, array in self._trained:
            replace(param, array)
        self._trained = []
