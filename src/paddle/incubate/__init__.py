"""Paddle's experimental package: see `docs/incubate.md`."""

from paddle import _paths
from paddle.incubate import (
    asp,
    autograd,
    autotune,
    framework,
    jit,
    layers,
    multiprocessing,
    nn,
    optimizer,
    tensor,
)
from paddle.incubate._graphs import *
from paddle.incubate._softmax import softmax_mask_fuse, softmax_mask_fuse_upper_triangle
from paddle.incubate.framework import get_rng_state, register_rng_state_as_index, set_rng_state
from paddle.incubate.jit import inference
from paddle.incubate.nn.loss import identity_loss
from paddle.incubate.optimizer import LookAhead, ModelAverage

_paths.complete(__name__)
