"""Distances between vectors."""

from oarlock.ops import pdist
from oarlock.ops.nn.distances import pairwise_distance
