"""Adding gradients to a Program, under the path that Paddle has for it."""

from paddle.static.backward import append_backward, gradients

__all__ = ["append_backward", "calc_gradient", "gradients"]

calc_gradient = gradients
