"""Losses."""

from oarlock.ops.nn.class_losses import *
from oarlock.ops.nn.cross_entropy import *
from oarlock.ops.nn.ctc import *
from oarlock.ops.nn.distances import (
    cosine_embedding_loss,
    npair_loss,
    triplet_margin_loss,
    triplet_margin_with_distance_loss,
)
from oarlock.ops.nn.losses import *
