"""Members of a tensor that Paddle does not document, and its libraries use.

Each is another spelling of something that the engine has. Those about memory are in `memory.py`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.autograd.nodes import Leaf
from oarlock.core.tensor import Array, array_of, edge_of, storage_of, wrap
from oarlock.ops.define import DTypeLike, PlaceLike, Size, Tensor, method
from oarlock.ops.tensor import assignment, conversion, devices, hooks, memory


@method
def _to(
    self: Tensor,
    device: PlaceLike = None,
    dtype: DTypeLike | None = None,
    blocking: bool | None = None,
    copy_tensor: bool | None = None,
) -> Tensor:
    """`to`, with its arguments in a fixed order. `blocking` is a hint."""
    return devices.to(self, device=device, dtype=dtype, copy=bool(copy_tensor))


@method
def _md5sum(self: Tensor) -> str:
    """Return the MD5 digest of the elements in row-major order."""
    import hashlib

    return hashlib.md5(array_of(self).tobytes(), usedforsecurity=False).hexdigest()


@method
def _numel(self: Tensor) -> Size:
    return math.prod(self._shape)


@method
def _use_gpudnn(self: Tensor, use_gpudnn: bool = True) -> Tensor:
    """A hint about the choice of kernels."""
    return self


@method
def _getitem_from_offset(self: Tensor, *position: int) -> Array:
    """`item`, as a 0-d array."""
    array = array_of(self)
    return conversion.to_numpy(wrap(np.array(array.item(*position), array.dtype)))


@method
def _inplace_version(self: Tensor) -> int:
    return self.inplace_version


@method
def _bump_inplace_version(self: Tensor) -> None:
    storage_of(self).version += 1


@method
def _offset(self: Tensor) -> int:
    return self.offset


# Gradients.


@method
def _grad_ivar(self: Tensor) -> Tensor | None:
    return self.grad


@method
def _set_grad_ivar(self: Tensor, value: Tensor | None) -> None:
    self.grad = value


@method
def _grad_name(self: Tensor) -> str:
    return "" if edge_of(self) is None else f"{self.name}@GRAD"


@method
def _reset_grad_inplace_version(self: Tensor, set_to_zero: bool = True) -> None:
    """A hint: accumulating never makes a gradient's version stale."""


@method
def _register_grad_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> int:
    """`register_hook`, which returns a number for `_remove_grad_hook`."""
    return hooks.register_hook(self, hook)._hook_id


@method
def _remove_grad_hook(self: Tensor, hook_id: int) -> bool:
    node = self._edge or self._parked
    return bool(node and node.hooks and node.hooks.pop(hook_id, None))


@method
def _register_backward_hook(self: Tensor, hook: Callable[[], Any]) -> None:
    """Call `hook` each time that a backward pass has added to this leaf's `grad`."""
    if not isinstance(leaf := edge_of(self), Leaf):
        raise ValueError(
            "_register_backward_hook: expected a leaf that needs a gradient. Use register_hook."
        )
    leaf.after_accumulation = leaf.after_accumulation or {}
    hooks.HookHandle(leaf.after_accumulation, hook)


@method
def _apply_backward_hook(self: Tensor) -> None:
    """Call those hooks now."""
    for hook in list((getattr(self._edge, "after_accumulation", None) or {}).values()):
        hook()


for _name, _member in {
    **dict.fromkeys(["_clear", "_clear_dataptr", "_clear_to_zero_allocation"], memory._clear_data),
    **dict.fromkeys(["set_tensor", "_inplace_assign"], memory._set_impl),
    "_is_dense_tensor_hold_allocation": memory._is_initialized,
    "_unsafe_share_buffer_to": memory._share_buffer_to,
    "_tensor_use_gpudnn": _use_gpudnn,
    "_grad_value": _grad_ivar,
    "_copy_gradient_from": _set_grad_ivar,
    "_zero_grads": assignment.clear_grad,
    "_apply": assignment.apply,
    "_apply_": assignment.apply_,
    "_place_str": property(lambda self: str(self._place)),
    "_getitem_dygraph": Tensor.__getitem__,
    "_setitem_dygraph": Tensor.__setitem__,
    "__div__": Tensor.__truediv__,
    "__rdiv__": Tensor.__rtruediv__,
    "__long__": conversion.__int__,
    "__nonzero__": conversion.__bool__,
    "_local_value": lambda self: None,  # it and the rest describe a tensor spread over a mesh
    **dict.fromkeys(["placements", "process_mesh", "num_shard", "_local_shape", "_placements_str"]),
}.items():
    setattr(Tensor, _name, _member)
