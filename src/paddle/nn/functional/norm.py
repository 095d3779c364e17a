"""Normalisation."""

from oarlock.ops.nn.normalization import *
from oarlock.ops.nn.rescaling import *
