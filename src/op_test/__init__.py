"""The harness that Paddle's operator tests import: describe an op in `setUp`, then check it."""

import sys as _sys

from op_test.case import OpTest, skip_check_grad_ci, skip_check_inplace_ci
from op_test.helpers import (
    _set_use_system_allocator,
    check_out_dtype,
    convert_float_to_uint16,
    convert_uint16_to_float,
    get_device_place,
    get_devices,
    get_places,
    is_custom_device,
    randomize_probability,
)
from op_test.siblings import LastResort as _LastResort
from op_test.testsuite import get_numeric_gradient
from op_test.utils import static_guard as paddle_static_guard

_sys.meta_path.append(_LastResort())
