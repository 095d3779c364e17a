"""Calling an op by its type, with inputs, outputs and attributes by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oarlock import ops
from oarlock.core.dtypes import DType, DTypeLike, default_dtype
from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves
from oarlock.formats import by_type
from oarlock.ops.define.writes import rebind
from paddle.static.program import Program, default_main_program, default_startup_program


class LayerHelper:
    """Makes tensors for an op's results, and then fills them."""

    def __init__(self, layer_type: str, **kwargs: Any) -> None:
        self.layer_type, self.kwargs = layer_type, kwargs

    @property
    def main_program(self) -> Program:
        return default_main_program()

    @property
    def startup_program(self) -> Program:
        return default_startup_program()

    def multiple_input(self, input_param_name: str = "input") -> list[Tensor]:
        """The tensors that the helper was given under that name."""
        return tree_leaves(self.kwargs.get(input_param_name, []))

    def input(self, input_param_name: str = "input") -> Tensor:
        (x,) = self.multiple_input(input_param_name)
        return x

    def input_dtype(self, input_param_name: str = "input") -> DType | None:
        found = {x.dtype for x in self.multiple_input(input_param_name)}
        if len(found) > 1:
            raise ValueError(f"{self.layer_type}: {input_param_name} mixes the dtypes {found}.")
        return next(iter(found), None)

    def create_parameter(
        self,
        attr: Any,
        shape: Any,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Any = None,
    ) -> Tensor | None:
        """None if `attr` is False."""
        from paddle.nn.parameter import create_parameter

        if attr is False:
            return None
        dtype = dtype or default_dtype()
        return create_parameter(shape, dtype, None, attr, is_bias, default_initializer)

    def append_activation(self, input_var: Tensor) -> Tensor:
        """Apply the op type that the helper was given as `act`, if any."""
        act = self.kwargs.get("act")
        return input_var if act is None else by_type.run(act, {"X": input_var}, {})["Out"]

    def create_variable(self, dtype: DTypeLike | None = None, **hints: Any) -> Tensor:
        return self.create_variable_for_type_inference(dtype)

    def create_variable_for_type_inference(
        self, dtype: DTypeLike | None, stop_gradient: bool = False, shape: Any = None
    ) -> Tensor:
        """A tensor that takes its shape and values from the `append_op` that names it."""
        return ops.empty([0], dtype)

    def append_op(
        self,
        type: str,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> None:
        results = by_type.run(type, inputs or {}, attrs or {})
        for slot, targets in (outputs or {}).items():
            if results.get(slot) is not None:
                for target, x in zip(tree_leaves(targets), tree_leaves(results[slot]), strict=True):
                    rebind(target, ops.clone(x))
