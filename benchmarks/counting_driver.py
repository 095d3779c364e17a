"""A CUDA driver that only allocates, copies and counts, so that the real CuPy runs without a card.

`install()` must come before CuPy's import: its compiled modules take their C functions from the
tables in NVIDIA's bindings, once. No kernel is compiled or run, so results are whatever the memory
held. What shows is CuPy's errors, the launches, the waits and the memory.
"""

import collections
import ctypes
import importlib
import mmap
import os
import sys
import threading
from ctypes import c_char_p, c_int, c_size_t, c_void_p, py_object

BINDINGS = ["cuda.bindings.cyruntime", "cuda.bindings.cydriver", "nvmath.bindings.cycublas"]
DEVICES, MEMORY, VERSION = 2, 80 << 30, 12090
ATTRIBUTES = {1: 1024, 8: 48 << 10, 10: 32, 16: 108, 75: 8}  # cudaDeviceAttr: an A100's
OUT_OF_MEMORY, DEVICE_TO_HOST, ON_DEVICE = 2, 2, 2
NO_RESERVE = 0x4000  # of mmap, so that pages that nothing touches cost nothing

counts = collections.Counter()  # "launches", "uploads" and "waits"
kernels = collections.Counter()  # the launches by name
_blocks, _cards, _names, _kept, _thread = {}, {}, [], [], threading.local()


def _put(address, value, type=c_int):
    type.from_address(address).value = value


def _card():
    return getattr(_thread, "card", 0)


def _allocate(result, size, *_):
    if size > MEMORY:
        return OUT_OF_MEMORY
    block = mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | NO_RESERVE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(block))
    _blocks[address], _cards[address] = block, _card()
    return _put(result, address, c_void_p)


def _free(address, *_):
    _blocks.pop(address, None)


def _launched(name):
    counts["launches"] += 1
    kernels[name] += 1


def _copy(to, source, size, kind, *_):
    kind &= 0xFFFFFFFF
    if kind in (1, DEVICE_TO_HOST):
        counts["waits" if kind == DEVICE_TO_HOST else "uploads"] += 1
        ctypes.memmove(to, source, size)
    else:
        _launched("copy")


def _set(address, byte, size, *_):
    _launched("memset")
    if size <= mmap.PAGESIZE:  # a flag that the host reads
        ctypes.memset(address, byte & 0xFF, size)


def _function(result, module, name, *_):
    _names.append(ctypes.string_at(name).decode())
    _put(result, len(_names), c_void_p)


def _handle(result, *_):
    _kept.append(object())
    _put(result, len(_kept), c_void_p)


def _wait(*_):
    counts["waits"] += 1


def _memory(free, total, *_):
    _put(free, MEMORY - sum(map(len, _blocks.values())), c_size_t)
    _put(total, MEMORY, c_size_t)


def _pointer(result, address, *_):
    start = next((at for at, block in _blocks.items() if 0 <= address - at < len(block)), None)
    _put(result, 0 if start is None else ON_DEVICE)
    _put(result + 4, _cards.get(start, 0))


def _choose(device, *_):
    _thread.card = device & 0xFFFFFFFF


CALLS = {
    "cudaGetDeviceCount": lambda result, *_: _put(result, DEVICES),
    "cudaGetDevice": lambda result, *_: _put(result, _card()),
    "cudaSetDevice": _choose,
    "cudaDeviceGetAttribute": lambda to, n, *_: _put(to, ATTRIBUTES.get(n & 0xFFFFFFFF, 0)),
    "cudaMemGetInfo": _memory,
    "cudaPointerGetAttributes": _pointer,
    "cuModuleGetFunction": _function,
    "cuLaunchKernel": lambda function, *_: _launched(_names[function - 1]),
    **dict.fromkeys(["cudaMalloc", "cudaHostAlloc"], _allocate),
    **dict.fromkeys(["cudaFree", "cudaFreeHost"], _free),
    **dict.fromkeys(["cudaMemcpy", "cudaMemcpyAsync"], _copy),
    **dict.fromkeys(["cudaMemset", "cudaMemsetAsync"], _set),
    **dict.fromkeys(["cudaDeviceSynchronize", "cudaEventSynchronize"], _wait),
    **dict.fromkeys(["cudaStreamSynchronize"], _wait),
    **dict.fromkeys(
        ["cudaDriverGetVersion", "cudaRuntimeGetVersion", "getLocalRuntimeVersion"],
        lambda result, *_: _put(result, VERSION),
    ),
    **dict.fromkeys(
        "cublasCreate cuCtxGetCurrent cuModuleLoadData cudaEventCreate cudaEventCreateWithFlags "
        "cudaStreamCreate cudaStreamCreateWithFlags cudaStreamCreateWithPriority".split(),
        _handle,
    ),
    **dict.fromkeys(
        ["cublasGetMathMode", "cublasGetPointerMode", "cudaStreamIsCapturing"],
        lambda handle, result, *_: _put(result, 0),
    ),
}
MESSAGE = ctypes.create_string_buffer(b"out of memory")


def _stub(name):
    if name in ("cudaGetErrorName", "cudaGetErrorString"):
        return lambda *_: ctypes.addressof(MESSAGE)
    if name.startswith("cublas") and any(part in name.lower() for part in ("gemm", "dot")):
        return lambda *_: _launched(name) or 0
    call = CALLS.get(name, lambda *_: None)
    return lambda *arguments: call(*arguments) or 0


def install():
    assert "cupy" not in sys.modules, "CuPy has already bound the real driver"
    api = ctypes.pythonapi
    name_of = ctypes.PYFUNCTYPE(c_void_p, py_object)(("PyCapsule_GetName", api))
    capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", api))
    callback = ctypes.CFUNCTYPE(c_size_t, *[c_size_t] * 6)  # later arguments are not needed
    for module in BINDINGS:
        table = importlib.import_module(module).__pyx_capi__
        for name, old in table.items():
            stub, signature = callback(_stub(name)), ctypes.cast(name_of(old), c_char_p)
            _kept.extend([old, stub])
            table[name] = capsule(ctypes.cast(stub, c_void_p), signature, None)

    from cuda import pathfinder

    pathfinder.load_nvidia_dynamic_lib = lambda name: None

    import cupy

    def compiled(*args, **kwargs):
        (module := cupy.cuda.function.Module()).load(b"")
        return module

    cupy.cuda.compiler._compile_module_with_cache = compiled
    cupy._core.set_routine_accelerators([])  # CUB is linked to a runtime of its own
    cupy._core.set_reduction_accelerators([])


def leave(status):
    """End the process now. CuPy frees its memory after Python, which the stubs need, is gone."""
    sys.stdout.flush()
    os._exit(status)
