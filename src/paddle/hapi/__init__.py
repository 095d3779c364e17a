"""The high-level interface: `Model`, its callbacks, and reports on a network's size."""

from paddle import _paths
from paddle.hapi import callbacks, hub
from paddle.hapi.model import Model
from paddle.hapi.model_summary import flops, summary

_paths.complete(__name__)
