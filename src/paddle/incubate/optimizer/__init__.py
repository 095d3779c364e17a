"""Optimizers that wrap others, LARS, and quasi-Newton methods as functions."""

from paddle import _paths
from paddle.incubate.optimizer import functional
from paddle.incubate.optimizer.gradient_merge import GradientMergeOptimizer
from paddle.incubate.optimizer.lars_momentum import LarsMomentumOptimizer
from paddle.incubate.optimizer.lookahead import LookAhead
from paddle.incubate.optimizer.modelaverage import ModelAverage
from paddle.incubate.optimizer.recompute import RecomputeOptimizer
from paddle.optimizer import LBFGS

__all__ = ["LBFGS"]

_paths.complete(__name__)
