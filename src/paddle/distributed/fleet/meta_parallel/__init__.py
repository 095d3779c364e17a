"""Layers and wrappers for model parallelism."""

from paddle import _paths
from paddle.distributed.fleet.meta_parallel import zero_bubble_utils
from paddle.distributed.fleet.meta_parallel.parallel_layers import (
    ColumnParallelLinear,
    LayerDesc,
    LocalSharedLayerDesc,
    ParallelCrossEntropy,
    PipelineLayer,
    RNGStatesTracker,
    RowParallelLinear,
    SharedLayerDesc,
    VocabParallelEmbedding,
    get_rng_state_tracker,
    model_parallel_random_seed,
)
from paddle.distributed.fleet.meta_parallel.pipeline_parallel import (
    PipelineDatasetPreprocessor,
    PipelineParallel,
)
from paddle.distributed.fleet.meta_parallel.tensor_parallel import TensorParallel

_paths.complete(__name__)
