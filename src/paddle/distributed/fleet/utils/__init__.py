"""Tools for training scripts."""

from paddle import _paths
from paddle.distributed.fleet.recompute import recompute
from paddle.distributed.fleet.utils import (
    fs,
    hybrid_parallel_util,
    log_util,
    mix_precision_utils,
    sequence_parallel_utils,
    timer_helper,
)
from paddle.distributed.fleet.utils.fs import LocalFS

_paths.complete(__name__)
