"""The names directly under `paddle`. Public ops arrive here by their declaration alone."""

from types import ModuleType as _ModuleType

from oarlock.core.dtypes import DType as dtype
from oarlock.core.dtypes import (
    bfloat16,
    bool,
    complex64,
    complex128,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    set_default_dtype,
    uint8,
    uint32,
    uint64,
)
from oarlock.core.places import CPUPlace, CUDAPlace
from oarlock.core.tensor import Size, Tensor
from oarlock.ops import *
from oarlock.ops.nn.torch_softmax import softmax
from oarlock.ops.shape.queries import shape
from oarlock.ops.tensor.public_casts import *
from paddle import _members
from paddle._constants import *
from paddle._flags import get_flags, set_flags
from paddle._legacy import batch, disable_signal_handler
from paddle._mapping import MmapStorage
from paddle.device import (
    get_default_device,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_distribute,
    is_compiled_with_ipu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_default_device,
    set_device,
)
from paddle.static.program import disable_static, enable_static, in_dynamic_mode


def exported() -> list[str]:
    return [
        name
        for name, value in globals().items()
        if not (name.startswith("_") or name == "exported" or isinstance(value, _ModuleType))
    ]
