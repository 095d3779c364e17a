"""Calling an op by its type, with inputs, outputs and attributes by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from oarlock import ops
from oarlock.core.dtypes import DTypeLike
from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves
from oarlock.formats.op_types import OP_TYPES
from oarlock.ops.define.writes import rebind


def function_of(op_type: str) -> Callable[..., Any]:
    """The function that computes an op type."""
    if op_type not in OP_TYPES:
        raise NotImplementedError(f"the op type {op_type!r} is not supported.")
    return OP_TYPES[op_type].implementation()


class LayerHelper:
    """Makes tensors for an op's results, and then fills them."""

    def __init__(self, layer_type: str, **kwargs: Any) -> None:
        self.layer_type, self.kwargs = layer_type, kwargs

    def create_variable_for_type_inference(
        self, dtype: DTypeLike | None, stop_gradient: bool = False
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
        function, op = function_of(type), OP_TYPES[type]
        values = dict(attrs or {})
        for slot, x in (inputs or {}).items():
            values[slot] = x[0] if isinstance(x, list | tuple) and len(x) == 1 else x
        result = op.run(function, values)
        results = dict(zip(op.outputs, result if len(op.outputs) > 1 else [result]))
        for slot, targets in (outputs or {}).items():
            if slot in results:
                for target, x in zip(tree_leaves(targets), tree_leaves(results[slot]), strict=True):
                    rebind(target, ops.clone(x))
