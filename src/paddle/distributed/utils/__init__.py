"""Small tools for launchers and training scripts."""

from paddle import _paths
from paddle.distributed.utils import log_utils, process_utils

_paths.complete(__name__)
