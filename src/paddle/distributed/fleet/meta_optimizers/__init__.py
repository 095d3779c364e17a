"""Wrappers of optimizers."""

from paddle.distributed.fleet.meta_optimizers.dygraph_optimizer import HybridParallelOptimizer
