"""Functions under the module that PyTorch has them in."""

from oarlock.ops import expm1, logsumexp
from oarlock.ops.nn.torch_softmax import softmax

__all__ = ["expm1", "logsumexp", "softmax"]
