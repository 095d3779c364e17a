"""The experimental functions that language models use."""

from paddle.incubate import nn, tensor
