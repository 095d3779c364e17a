"""Descriptions of how tensors are spread. Automatic parallelism itself is unavailable."""

from paddle import _paths
from paddle.distributed.auto_parallel.process_mesh import ProcessMesh, get_mesh, set_mesh


def in_auto_parallel_align_mode() -> bool:
    """False: that mode compares automatic parallelism with the manual kind."""
    return False


_paths.complete(__name__)
