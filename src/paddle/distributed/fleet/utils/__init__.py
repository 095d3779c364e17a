"""Tools for training scripts."""

from paddle.distributed.fleet.recompute import recompute
from paddle.distributed.fleet.utils import hybrid_parallel_util, sequence_parallel_utils
