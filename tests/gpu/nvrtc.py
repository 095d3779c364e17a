"""Compile every CUDA source in a folder with NVIDIA's NVRTC, down to machine code."""

import ctypes
import importlib.metadata
import itertools
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from oarlock.codegen.cuda_c import PRELUDE

ARCHITECTURES = ("sm_80", "sm_90")
BATCH = 100  # kernels in one program: starting one takes longer than a kernel does
ADDED_BY_CUPY = ["-ftz=true", "-std=c++17"]


def library():
    files = importlib.metadata.files("nvidia-cuda-nvrtc-cu12")
    builtins, main = (
        next(str(f.locate()) for f in files if f.name.startswith(name))
        for name in ("libnvrtc-builtins.so", "libnvrtc.so")
    )
    ctypes.CDLL(builtins)
    return ctypes.CDLL(main)


def compile_together(paths, architecture):
    """The compiler's complaints, or None."""
    options, kernels = {f"-arch={architecture}", *ADDED_BY_CUPY}, []
    for path in paths:
        comment, source = path.read_text().split("\n", 1)
        options.update(comment.split()[1:])
        assert source.startswith(PRELUDE)
        kernel = re.sub(r"__global__ void \w+", rf"\g<0>_{path.stem}", source[len(PRELUDE) :])
        kernels.append(f'#line 1 "{path.name}"\n{kernel}')
    nvrtc, program, size = library(), ctypes.c_void_p(), ctypes.c_size_t()
    source = (PRELUDE + "".join(kernels)).encode()
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernels.cu", 0, None, None)
    listed = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    failed = nvrtc.nvrtcCompileProgram(program, len(options), listed)
    failed = failed or nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size)) or not size.value
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return f"{architecture}: {log.value.decode()}" if failed else None


def main(folder):
    paths = sorted(Path(folder).glob("*.cu"))
    assert paths, f"there is no kernel in {folder}"
    batches = [paths[at : at + BATCH] for at in range(0, len(paths), BATCH)]
    with ProcessPoolExecutor() as pool:
        found = pool.map(compile_together, *zip(*itertools.product(batches, ARCHITECTURES)))
        if complaints := [text for text in found if text]:
            sys.exit(complaints[0][:5000])
    print(f"NVRTC compiled {len(paths)} kernels for {' and '.join(ARCHITECTURES)}.")


if __name__ == "__main__":
    main(sys.argv[1])
