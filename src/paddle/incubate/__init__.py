"""The experimental functions that language models use."""

from paddle.incubate import nn, tensor
from paddle.incubate._graphs import *
