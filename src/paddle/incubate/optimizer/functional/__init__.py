"""Quasi-Newton minimisation of a function, eagerly or as a loop in a graph."""

from paddle import _paths
from paddle.incubate.optimizer.functional._quasi_newton import minimize_bfgs, minimize_lbfgs

__all__ = ["minimize_bfgs", "minimize_lbfgs"]

_paths.complete(__name__)
