"""The functions that layers compute."""

from oarlock.ops.nn.linear import linear
