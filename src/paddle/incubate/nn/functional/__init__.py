"""Functions that Paddle fuses on a GPU, written with ordinary ops."""

from oarlock.ops.nn.activation import swiglu
from oarlock.ops.nn.position_encoding import fused_rotary_position_embedding
from paddle import _paths
from paddle.incubate.nn.functional._attention import (
    cudnn_flash_attention,
    fused_dot_product_attention,
    fused_gate_attention,
    variable_length_memory_efficient_attention,
)
from paddle.incubate.nn.functional._decoding import (
    blha_get_max_len,
    fused_partial_rope,
    masked_multihead_attention,
)
from paddle.incubate.nn.functional._experts import (
    build_src_rank_and_local_expert_id,
    cal_aux_loss,
    expand_modality_expert_id,
    int_bincount,
    moe_combine,
    moe_combine_no_weight,
    moe_gate_dispatch,
    moe_gate_dispatch_partial_nosoftmaxtopk,
    moe_gate_dispatch_permute,
)
from paddle.incubate.nn.functional._norms import (
    fast_ln,
    fast_rms_norm,
    fused_bias_dropout_residual_layer_norm,
    fused_dropout_add,
    fused_layer_norm,
    fused_rms_norm,
    fused_rms_norm_ext,
)
from paddle.incubate.nn.functional._paged_attention import block_multihead_attention
from paddle.incubate.nn.functional._products import (
    batched_gemm,
    cross_entropy_with_softmax_bwd_w_downcast,
    embedding_grad_add_to_,
    fused_bias_act,
    fused_linear,
    fused_linear_activation,
    fused_matmul_bias,
    fused_swiglu_weighted_bwd,
)
from paddle.incubate.nn.functional.fused_transformer import (
    fused_feedforward,
    fused_multi_head_attention,
    fused_multi_transformer,
)

__all__ = [name for name, value in globals().items() if callable(value) and name[0] != "_"]

_paths.complete(__name__)
