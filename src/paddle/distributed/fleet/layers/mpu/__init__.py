"""Tensor parallelism: layers whose weights are split over ranks."""

from paddle.distributed.fleet.layers.mpu import mp_layers, mp_ops, random
from paddle.distributed.fleet.layers.mpu.mp_layers import (
    ColumnParallelLinear,
    ParallelCrossEntropy,
    RowParallelLinear,
    VocabParallelEmbedding,
)
from paddle.distributed.fleet.layers.mpu.random import (
    RNGStatesTracker,
    get_rng_state_tracker,
    model_parallel_random_seed,
)
