"""Groups of ranks, and the calls that move tensors and objects among them."""

from paddle import _paths

_paths.complete(__name__)
