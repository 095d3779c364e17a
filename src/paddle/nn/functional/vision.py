"""Sampling images and shuffling their pixels."""

from oarlock.ops.nn.patches import channel_shuffle, pixel_shuffle, pixel_unshuffle
from oarlock.ops.nn.warping import affine_grid, grid_sample
