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

SHIM = Path(__file__).with_name("shim.h").read_text()
COMMAND = "g++ -xc++ - -O0 -pipe -shared -fPIC -nostdlib -fno-exceptions -ffp-contract=off -o"
NUMBERS = {"i64": (np.int64, ctypes.c_int64), "double": (np.float64, ctypes.c_double)}
ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)


@functools.cache
def _folder():
    return os.environ.get("STANDIN_KERNELS") or tempfile.TemporaryDirectory()


def _width(type):
    return {"float*": 4, "double*": 8}.get(type) or int(type[1:-1]) // 8


class RawKernel:
    def __init__(self, code, name, options=()):
        self._code, self._name, self._options = code, name, options
        self._parameters = re.search(rf"__global__ void {name}\((.*)\)", code)[1]
        self._types, self._names = zip(*map(str.split, self._parameters.split(",")))

    @functools.cached_property
    def _function(self):
        source = (
            f'{SHIM}{self._code}extern "C" void launch(long blocks, long threads, '
            f"{self._parameters}) {{ EACH_THREAD {self._name}({', '.join(self._names)}); }}\n"
        )
        folder = Path(getattr(_folder(), "name", _folder()))
        library = folder / f"{hashlib.sha1(source.encode()).hexdigest()}.so"
        if not library.exists():
            own = library.with_suffix(f".{os.getpid()}")
            subprocess.run([*COMMAND.split(), own], input=source, text=True, check=True)
            library.with_suffix(".cu").write_text(f"// {' '.join(self._options)}\n{self._code}")
            own.replace(library)
        return ctypes.CDLL(str(library)).launch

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
        self._function(ctypes.c_long(blocks), ctypes.c_long(threads), *values)
