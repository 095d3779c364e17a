"""Derivatives of functions: products with the Jacobian on either side, and whole matrices."""

from paddle.incubate.autograd.functional import Hessian, Jacobian, jvp, vjp
from paddle.incubate.autograd.primapi import forward_grad, grad
from paddle.incubate.autograd.utils import disable_prim, enable_prim, prim2orig, prim_enabled

__all__ = [
    "Hessian",
    "Jacobian",
    "disable_prim",
    "enable_prim",
    "forward_grad",
    "grad",
    "jvp",
    "vjp",
]
