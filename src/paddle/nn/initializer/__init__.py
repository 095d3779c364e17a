"""Ways to fill a parameter. Pass one as a layer's `weight_attr`, or call it on a tensor."""

from paddle import _paths
from paddle.nn.initializer import lazy_init
from paddle.nn.initializer.base import Initializer, calculate_gain, set_global_initializer
from paddle.nn.initializer.fixed import (
    Assign,
    Bilinear,
    Constant,
    ConstantInitializer,
    Dirac,
    NumpyArrayInitializer,
)
from paddle.nn.initializer.random import (
    KaimingNormal,
    KaimingUniform,
    MSRAInitializer,
    Normal,
    NormalInitializer,
    Orthogonal,
    TruncatedNormal,
    TruncatedNormalInitializer,
    Uniform,
    UniformInitializer,
    XavierInitializer,
    XavierNormal,
    XavierUniform,
)

_paths.complete(__name__)
