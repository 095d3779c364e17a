"""What Paddle's native module offers to Python: places, dtype codes, generators and switches."""

from __future__ import annotations

import enum
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from oarlock.core import dtypes
from oarlock.core.places import CPU, GPU, CPUPlace, CUDAPlace, Place, PlaceLike, as_place
from oarlock.core.state import state
from oarlock.core.tensor import Tensor
from oarlock.ops.random.generator import Generator, GeneratorState
from oarlock.ops.tensor.attributes import TensorKind
from oarlock.ops.tensor.gradients import backward_finishers
from paddle import _flags, _legacy_C_ops, _paths
from paddle.device import device_count as get_cuda_device_count
from paddle.device import is_compiled_with_cuda, is_compiled_with_rocm, is_compiled_with_xpu
from paddle.device._streams import gpu
from paddle.static.scope import DenseTensor, Scope

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "DataType",
    "DenseTensor",
    "Generator",
    "GeneratorState",
    "Place",
    "Scope",
    "VarDesc",
    "eager",
    "get_cuda_device_count",
    "is_bfloat16_supported",
    "is_compiled_with_cuda",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "is_float16_supported",
]

DataType, LoDTensor, _Scope = dtypes.DType, DenseTensor, Scope
AmpLevel = enum.Enum("AmpLevel", {"O0": 0, "O1": 1, "O2": 2, "O3": 3, "OD": 4})


class EnforceNotMet(Exception):
    """Programs catch this beside Python's own errors, which are the ones that ops raise here."""


class EOFException(Exception):
    """Programs catch this at the end of a reader. Loaders here end with `StopIteration`."""


class VarDesc:
    class VarType:
        """The dtypes under their older names, and the kinds of variable. `int` gives each code."""

        BOOL, UINT8, UINT32, UINT64 = dtypes.bool, dtypes.uint8, dtypes.uint32, dtypes.uint64
        INT8, INT16, INT32, INT64 = dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64
        FP16, BF16, FP32, FP64 = dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64
        FP8_E4M3FN, FP8_E5M2 = dtypes.float8_e4m3fn, dtypes.float8_e5m2
        COMPLEX64, COMPLEX128 = dtypes.complex64, dtypes.complex128
        DENSE_TENSOR = LOD_TENSOR = TensorKind.DENSE_TENSOR
        # No tensor here is of these kinds. Programs compare a tensor's `type` with them.
        SELECTED_ROWS, FEED_MINIBATCH, FETCH_LIST, STEP_SCOPES = 8, 9, 10, 11
        DENSE_TENSOR_ARRAY = LOD_TENSOR_ARRAY = 13
        PLACE_LIST, READER, RAW, STRING, STRINGS, VOCAB, SPARSE_COO = 14, 15, 17, 25, 26, 27, 30


def size_of_dtype(dtype: dtypes.DTypeLike) -> int:
    """The bytes of one element."""
    return dtypes.as_dtype(dtype).itemsize


def is_float16_supported(place: PlaceLike) -> bool:
    """Whether the device computes in 16 bits. A processor computes in float32, and rounds."""
    return not as_place(place).is_cpu_place()


is_bfloat16_supported = is_float16_supported


def is_compiled_with_onednn() -> bool:
    """False: no vendor's library is built in."""
    return False


is_compiled_with_mkldnn = is_compiled_with_nccl = is_compiled_with_brpc = is_compiled_with_onednn
is_compiled_with_cudnn_frontend = is_compiled_with_deepep = is_compiled_with_onednn
is_compiled_with_flagcx = is_compiled_with_mpi_aware = is_compiled_with_onednn


def default_cpu_generator() -> Generator:
    """The one stream of random numbers, which serves every device."""
    return Generator(CPU)


def default_cuda_generator(device_id: int = 0) -> Generator:
    """The same stream, if that GPU exists."""
    return Generator(GPU if device_id < 0 else device_id)


def device_memory_stat_current_value(name: str, device_id: int) -> int:
    """The bytes that are "Allocated" or "Reserved" on a GPU."""
    return gpu(device_id).allocator.current(name.lower())


def device_memory_stat_peak_value(name: str, device_id: int) -> int:
    return gpu(device_id).allocator.peak(name.lower())


def device_memory_stat_reset_peak_value(name: str, device_id: int) -> None:
    gpu(device_id).allocator.reset_peak(name.lower())


def _has_grad() -> bool:
    return state.grad_enabled


def _set_has_grad(enabled: bool) -> None:
    state.grad_enabled = bool(enabled)


def _register_saved_tensors_hooks(pack: Callable[..., Any], unpack: Callable[..., Any]) -> None:
    state.saved_hooks = pack, unpack


def _reset_saved_tensors_hooks() -> None:
    state.saved_hooks = None


def _add_backward_final_hook(hook: Callable[[], Any]) -> None:
    """From a gradient's hook, have `hook` called once when this backward pass ends."""
    backward_finishers()[object()] = hook


eager = SimpleNamespace(
    Tensor=Tensor,
    ops=SimpleNamespace(legacy=_legacy_C_ops),
    register_saved_tensors_hooks=_register_saved_tensors_hooks,
    reset_saved_tensors_hooks=_reset_saved_tensors_hooks,
    _add_backward_final_hook=_add_backward_final_hook,
)


def _set_prim_all_enabled(value: bool) -> None:
    """A hint: graphs always decompose the composites that have no kernel."""


_set_prim_forward_enabled = _set_prim_backward_enabled = _set_prim_all_enabled
set_prim_eager_enabled = _set_prim_all_enabled  # every op has gradients of any order anyway


def set_num_threads(count: int) -> None:
    """Run kernels on at most this many threads."""
    from oarlock.cpu import resources, threads

    threads.set_count(min(max(count, 1), resources.default_threads()))


def globals() -> _flags.Flags:
    """The ``FLAGS_*`` switches, as a mapping."""
    return _flags.Flags()


_paths.complete(__name__)
