"""What the scripts in this folder share. Every rank runs a script's checks in order."""

import sys
from pathlib import Path

import numpy as np

import paddle
import paddle.distributed as dist

dist.init_parallel_env()
RANK, SIZE = dist.get_rank(), dist.get_world_size()
T = paddle.to_tensor


def close(got, want, tolerance=1e-9):
    np.testing.assert_allclose(np.asarray(got), np.asarray(want), rtol=tolerance, atol=tolerance)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def main(names):
    """Run the functions named check_*, or those that the command line picks."""
    for name, check in list(names.items()):
        if name.startswith("check_") and name[6:] in (sys.argv[1:] or [name[6:]]):
            with paddle.utils.unique_name.guard():
                check()
    Path(f"{RANK}.done").touch()
