"""The functions behind the layers for sparse tensors."""

from oarlock.ops.sparse.activation import attention, leaky_relu, relu, relu6, softmax
from oarlock.ops.sparse.windows import conv2d, conv3d, max_pool3d, subm_conv2d, subm_conv3d
from paddle import _paths

subm_conv2d_igemm, subm_conv3d_igemm = subm_conv2d, subm_conv3d  # Paddle's other GPU algorithm

__all__ = [
    "attention",
    "conv2d",
    "conv3d",
    "leaky_relu",
    "max_pool3d",
    "relu",
    "relu6",
    "softmax",
    "subm_conv2d",
    "subm_conv2d_igemm",
    "subm_conv3d",
    "subm_conv3d_igemm",
]


_paths.complete(__name__)
