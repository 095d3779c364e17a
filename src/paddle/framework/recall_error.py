"""Codes that trainers put in their errors, for a cluster's scheduler to search the logs for."""

from __future__ import annotations

from oarlock import ops
from oarlock.core.tensor import Tensor

AADIFF_ERROR = "PaddleRecall error(101): AAdiff"
LOSS_NAN_ERROR = "PaddleRecall error(102): LossNan"
SHARDING_PAD_NON_ZERO_ERROR = "PaddleRecall error(103): ShardingPadNonZero"
LOSS_INF_ERROR = "PaddleRecall error(104): LossInf"


def check_naninf(tensor: Tensor) -> str | None:
    """The code for a NaN or an infinity in `tensor`, if it has one."""
    if ops.all(ops.isfinite(tensor)):
        return None
    return LOSS_NAN_ERROR if ops.any(ops.isnan(tensor)) else LOSS_INF_ERROR
