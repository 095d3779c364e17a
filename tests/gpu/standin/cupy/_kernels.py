"""CUDA source, built for the host by g++. Each source is kept in $STANDIN_KERNELS, for NVRTC."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from cupy._array import ndarray

HERE = Path(__file__).parent
SHIM = (HERE / "shim.h").read_text()
COMMAND = "g++ -xc++ - -pipe -shared -fPIC -fno-exceptions -ffp-contract=off -U_FORTIFY_SOURCE"
NUMBERS = {
    "i64": (np.int64, ctypes.c_int64),
    "double": (np.float64, ctypes.c_double),
}
INDEPENDENT, FORWARDS, BACKWARDS = 0, 1, -1
ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)


@functools.cache
def _folder():
    return os.environ.get("STANDIN_KERNELS") or tempfile.TemporaryDirectory()


def _built(source, *options):
    folder = Path(getattr(_folder(), "name", _folder()))
    library = folder / f"{hashlib.sha1(source.encode()).hexdigest()}.so"
    if not library.exists():
        own = library.with_suffix(f".{os.getpid()}")
        subprocess.run([*COMMAND.split(), *options, "-o", own], input=source, text=True, check=True)
        own.replace(library)
    return library


@functools.cache
def _load_threads():
    library = _built((HERE / "threads.cc").read_text(), "-O2", "-fcf-protection=none")
    ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)


def _width(type):
    return {"float*": 4, "double*": 8}.get(type) or int(type[1:-1]) // 8


class RawKernel:
    def __init__(self, code, name, options=()):
        self._code, self._name, self._options = code, name, options
        self._parameters, body = re.search(rf"void {name}\(([^)]*)\)(.*)", code, re.S).groups()
        self._types, self._names = zip(*map(str.split, self._parameters.split(",")))
        self._threads_meet = re.search(r"__shared__|__syncthreads|exchange\(", body)

    @functools.cached_property
    def _function(self):
        _load_threads()
        call = f"[&] {{ {self._name}({', '.join(self._names)}); }}"
        source = (
            f'{SHIM}{self._code}extern "C" const char* launch(long blocks, long threads, '
            f"int order, {self._parameters}) {{ return run(blocks, threads, order, {call}); }}\n"
        )
        library = _built(source, "-O0", "-nostdlib")
        library.with_suffix(".cu").write_text(f"// {' '.join(self._options)}\n{self._code}")
        function = ctypes.PyDLL(str(library)).launch  # it keeps the GIL: the threads are global
        function.restype = ctypes.c_char_p
        return function

    def __call__(self, grid, block, args):
        (blocks,), (threads,) = grid, block
        assert 0 < blocks < 2**31 and 0 < threads <= 1024, "an invalid launch"
        values = []
        for type_name, x in zip(self._types, args, strict=True):  # CuPy checks none of this
            if type_name in NUMBERS:
                assert type(x) is NUMBERS[type_name][0], f"a {type(x)} is passed as {type_name}"
                values.append(NUMBERS[type_name][1](x))
                continue
            assert type(x) is ndarray, f"a {type(x)} is passed as {type_name}"
            assert x.itemsize == _width(type_name) and not x._a.ctypes.data % x.itemsize
            values.append(ctypes.c_void_p(x._a.ctypes.data))

        def run(order):
            error = self._function(ctypes.c_long(blocks), ctypes.c_long(threads), order, *values)
            assert error is None, f"{self._name}: {error.decode()}"

        if not self._threads_meet:
            return run(INDEPENDENT)
        arrays = [x._a for x in args if type(x) is ndarray]
        before = [a.tobytes() for a in arrays]
        run(FORWARDS)
        after = [a.tobytes() for a in arrays]
        for array, old, new in zip(arrays, before, after):
            if old != new:
                array[...] = np.frombuffer(old, array.dtype).reshape(array.shape)
        run(BACKWARDS)
        same = after == [a.tobytes() for a in arrays]
        assert same, f"{self._name}: its results depend on the order of its threads"
