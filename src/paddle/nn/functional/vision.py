"""Sampling images and shuffling their pixels."""

from oarlock.ops.nn.grid_sample import affine_grid, grid_sample
from oarlock.ops.nn.patches import channel_shuffle, pixel_shuffle, pixel_unshuffle
