"""Layers as functions that make their own parameters, and control flow, for Programs."""

from paddle import _paths
from paddle.static.callbacks import py_func, static_pylayer
from paddle.static.nn import common, control_flow
from paddle.static.nn.common import (
    batch_norm,
    bilinear_tensor_product,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    deform_conv2d,
    embedding,
    fc,
    group_norm,
    instance_norm,
    layer_norm,
    prelu,
    row_conv,
    spectral_norm,
)
from paddle.static.nn.control_flow import case, cond, switch_case, while_loop

_paths.complete(__name__)
