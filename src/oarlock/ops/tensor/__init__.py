"""Making tensors, converting them, and the methods that concern a tensor itself."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # files below these reach them at run time, as `ops.tensor.assignment`
    from oarlock.ops.tensor import assignment, creation, devices, gradients, hooks, interop
