"""``python -m paddle.distributed.launch``: Paddle's launcher, as a front for mpiexec."""

from paddle.distributed.launch.main import launch
