"""The functions that layers compute."""

from oarlock.ops import pdist
from oarlock.ops.nn.attention import scaled_dot_product_attention
from paddle.nn.functional.activation import *
from paddle.nn.functional.common import *
from paddle.nn.functional.conv import *
from paddle.nn.functional.extension import *
from paddle.nn.functional.input import *
from paddle.nn.functional.loss import *
from paddle.nn.functional.norm import *
from paddle.nn.functional.pooling import *
