"""Mixed precision on a GPU. As in Paddle, on a CPU it is off, and no dtype changes."""

from paddle import _paths
from paddle.amp import debugging
from paddle.amp._casting import (
    auto_cast,
    autocast,
    decorate,
    get_autocast_dtype,
    is_autocast_enabled,
    is_bfloat16_supported,
    is_float16_supported,
)
from paddle.amp.grad_scaler import AmpScaler, GradScaler

amp_guard, amp_decorate = auto_cast, decorate
get_autocast_cpu_dtype = get_autocast_gpu_dtype = get_autocast_dtype


_paths.complete(__name__)
