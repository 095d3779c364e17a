"""Calling an op by its type, with inputs, outputs and attributes by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oarlock import ops
from oarlock.core.dtypes import DTypeLike
from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves
from oarlock.formats import by_type
from oarlock.ops.define.writes import rebind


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
        results = by_type.run(type, inputs or {}, attrs or {})
        for slot, targets in (outputs or {}).items():
            if results.get(slot) is not None:
                for target, x in zip(tree_leaves(targets), tree_leaves(results[slot]), strict=True):
                    rebind(target, ops.clone(x))
