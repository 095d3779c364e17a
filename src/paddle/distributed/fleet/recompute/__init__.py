"""Trading time for memory in backward."""

from paddle.distributed.fleet.recompute.recompute import recompute, recompute_sequential
