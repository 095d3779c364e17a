"""Reparametrising a layer's weight, and treating many parameters as one."""

from paddle import _paths
from paddle.nn.utils.reparametrize import remove_weight_norm, spectral_norm, weight_norm
from paddle.nn.utils.transform_parameters import (
    clip_grad_norm_,
    clip_grad_value_,
    parameters_to_vector,
    vector_to_parameters,
)

_paths.complete(__name__)
