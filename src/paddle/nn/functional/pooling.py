"""Pooling and unpooling."""

from oarlock.ops.nn.adaptive_pooling import *
from oarlock.ops.nn.pooling import *
from oarlock.ops.nn.unpooling import *
