"""Small tools for programs and libraries."""

from paddle.utils import dlpack, download, environments, layers_utils, unique_name
from paddle.utils._requirements import deprecated, require_version, try_import
from paddle.utils.install_check import run_check
from paddle.utils.layers_utils import (
    assert_same_structure,
    flatten,
    is_sequence,
    map_structure,
    pack_sequence_as,
    to_sequence,
)
