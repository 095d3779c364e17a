"""Modes, places and Programs, under the path that libraries built on Paddle import."""

from oarlock.core.dtypes import DType as dtype
from oarlock.core.dtypes import set_default_dtype
from oarlock.core.places import CPUPlace
from oarlock.ops import grad, no_grad
from oarlock.ops.random.generator import seed
from oarlock.ops.tensor.attributes import get_default_dtype
from paddle import _paths
from paddle._flags import get_flags, set_flags
from paddle.base import core
from paddle.base.core import CUDAPlace
from paddle.base.framework import (
    Program,
    convert_np_dtype_to_dtype_,
    in_dynamic_or_pir_mode,
    in_pir_mode,
    use_pir_api,
)
from paddle.base.layer_helper import LayerHelper
from paddle.static.program import disable_static, enable_static, in_dynamic_mode

# isort: split
from paddle.nn.parameter import ParamAttr, create_parameter  # layers import the names above

_paths.complete(__name__)
