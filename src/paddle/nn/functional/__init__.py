"""The functions that layers compute."""

from oarlock.ops import pdist
from oarlock.ops.nn.attention import scaled_dot_product_attention
from oarlock.ops.nn.experts import moe_permute, moe_unpermute
from oarlock.ops.nn.sparse_attention import sparse_attention
from paddle import _paths
from paddle.nn.functional.activation import *
from paddle.nn.functional.common import *
from paddle.nn.functional.conv import *
from paddle.nn.functional.distance import *
from paddle.nn.functional.extension import *
from paddle.nn.functional.flash_attention import (
    flash_attention_v3_varlen,
    flash_attn_qkvpacked,
    flash_attn_varlen_qkvpacked,
    flashmask_attention,
    sdp_kernel,
)
from paddle.nn.functional.input import *
from paddle.nn.functional.loss import *
from paddle.nn.functional.norm import *
from paddle.nn.functional.pooling import *
from paddle.nn.functional.vision import *

_paths.complete(__name__)
