"""Small tools for programs and libraries."""

from paddle import _paths
from paddle.utils import dlpack, download, environments, layers_utils, unique_name
from paddle.utils._requirements import deprecated, require_version, try_import
from paddle.utils.install_check import run_check
from paddle.utils.layers_utils import (
    _contain_var,
    _is_symmetric_padding,
    assert_same_structure,
    convert_shape_to_list,
    convert_to_list,
    flatten,
    is_sequence,
    map_structure,
    pack_sequence_as,
    to_sequence,
)

_paths.complete(__name__)
