"""Matching the attributes and inputs that a file gives an op with its declaration.

What the declaration lacks is dropped only if it is known to change nothing.
"""

from __future__ import annotations

import re
from collections.abc import Container, Mapping, Sequence
from typing import Any

from oarlock.ops.define.native import Native

# Bookkeeping, and advice on which kernel or device to use.
HINTS = frozenset(
    """
    op_role op_role_var op_namescope op_callstack op_device op_dist_attr op_name struct_name
    stop_gradient persistable chunk_id origin_id is_inplace execution_stream scheduling_priority
    sym_shape_str symbolic_shape name_scope place place_type force_cpu is_test use_cudnn use_gpudnn
    use_mkldnn use_onednn mkldnn_data_type onednn_data_type use_quantizer exhaustive_search
    workspace_size_MB use_addto deterministic x_data_format y_data_format force_fp32_output
    skip_eager_deletion_vars with_quant_attr skip_quant quantization_type bit_length weight_bits
    activation_bits enable_int8 support_int8
    """.split()
)
# The ranges that calibration has noted, for engines that compute in int8.
CALIBRATION = re.compile(
    r"(Scale|scale)_(in|in_eltwise|out|weights|x|y)|\w+\d_threshold|out_threshold"
)
# What Paddle's passes set when they fuse ops. Exporters write these values, which fuse nothing.
UNFUSED: dict[str, Any] = {
    **dict.fromkeys(["fuse_relu", "fuse_with_relu", "fuse_brelu"], False),
    **dict.fromkeys(["fuse_residual_connection", "fuse_relu_before_depthwise_conv"], False),
    **{f"fused_{how}_{x}": [] for how in ("reshape", "transpose") for x in ("X", "Y", "Out")},
    "fused_reshape2_shape": [],
    "fused_output_scale": 1,
    "fuse_activation": "",
    "act": "",
}
# The constants of those fusions, which nothing reads while they are off.
HINTS |= {"fuse_alpha", "fuse_beta", "fuse_brelu_threshold"}


def current_type(kind: str, attributes: Container[str]) -> str:
    """The name that an op type has now, where Paddle has given its old one to another."""
    is_fused = kind == "rms_norm" and "begin_norm_axis" in attributes
    return "fused_rms_norm_quant" if is_fused else kind


def _is_hint(op: Native[..., Any], name: str) -> bool:
    return name in HINTS or name in op.hints or bool(CALIBRATION.fullmatch(name))


def attributes_of(
    op: Native[..., Any], given: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The attributes by their parameters' names, and a description of each that is not understood.

    Either format's name will do, because early PIR files kept some legacy ones.
    """
    found, unread = {}, dict.fromkeys(given)
    for p in op.parameters:
        for name in () if p.kind.is_tensor else (p.legacy, p.stored):
            if name in given:
                unread.pop(name, None)
                try:
                    found[p.name] = p.kind.checked(given[name])
                except ValueError as error:
                    raise ValueError(f"in an op of type {op}, the {name} {error}") from None
    unknown = []
    for name in unread:
        fixed = op.fixed if name in op.fixed else UNFUSED
        if name in fixed and given[name] != fixed[name]:
            unknown.append(f"{name}={given[name]!r:.40}")
        elif name not in fixed and not _is_hint(op, name):
            unknown.append(f"the attribute {name}")
    return found, unknown


def legacy_inputs_of(
    op: Native[..., Any], given: Mapping[str, Sequence[Any]]
) -> tuple[dict[str, Any], list[str]]:
    """As `attributes_of`, for slots that each hold a list. An attribute gets a list too."""
    found, unread = {}, {slot: 0 for slot, items in given.items() if items}
    for p in op.parameters:
        for slot in (p.legacy, *p.tensors[::-1]):
            if items := given.get(slot):
                unread.pop(slot, None)
                is_single = p.kind.is_tensor and not p.kind.is_list
                found[p.name] = items[0] if is_single else list(items)
    return found, [f"the input {slot}" for slot in unread if not _is_hint(op, slot)]
