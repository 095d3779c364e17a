"""Losses."""

from oarlock.ops.nn.cross_entropy import *
