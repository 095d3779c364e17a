"""What libraries ask before they join a job."""

from oarlock.collectives import placement
from paddle.distributed.communication.group import is_initialized


def _is_parallel_ctx_initialized() -> bool:
    return is_initialized()


def _is_data_parallel_mode() -> bool:
    return is_initialized() and placement.current().size > 1
