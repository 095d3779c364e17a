"""Automatic differentiation: custom gradients, Jacobians, and control over what is recorded."""

from oarlock.ops import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from paddle import _paths
from paddle.autograd.backward_mode import backward, saved_tensors_hooks
from paddle.autograd.matrices import hessian, jacobian
from paddle.autograd.py_layer import PyLayer, PyLayerContext

Function = PyLayer

__all__ = [
    "Function",
    "PyLayer",
    "PyLayerContext",
    "backward",
    "hessian",
    "jacobian",
    "saved_tensors_hooks",
]


_paths.complete(__name__)
