"""Experimental tensor functions."""

from paddle.incubate.tensor import manipulation
