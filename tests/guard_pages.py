"""Puts every array against a page that may not be touched, so that a stray access ends the process.

It replaces the functions of the memory pool, and so must be installed before the first kernel.
"""

import ctypes
import mmap

from oarlock.codegen.language import (
    ADDRESS,
    I32,
    I64,
    call,
    define,
    finish,
    minimum,
    value_of,
    when,
)
from oarlock.cpu import compiler, memory, runtime
from oarlock.cpu.memory import WORDS

PAGE = mmap.PAGESIZE


def functions(side):
    """A block is: a page for its size, a guard, the pages of the array, and a guard."""

    def rounded(size):
        return (size + PAGE - 1) & -PAGE

    def start_of(block):
        return ((block.view(I64) & -PAGE) - 2 * PAGE).view(WORDS)

    def malloc(numpy, size):
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        start = call("mmap", I64, 0, rounded(size) + 3 * PAGE, 3, flags, -1, 0)
        with when(start == -1):
            finish(value_of(0, WORDS))
        start.view(WORDS)[0] = size
        for guard in (start + PAGE, start + 2 * PAGE + rounded(size)):
            call("mprotect", I32, guard, PAGE, 0)
        return (start + 2 * PAGE + (rounded(size) - size if side == "after" else 0)).view(WORDS)

    def free(numpy, block, size):
        with when(block != 0):
            call("munmap", I32, start_of(block), rounded(start_of(block)[0]) + 3 * PAGE)

    def realloc(numpy, old, size):
        new = call("pool_malloc", WORDS, numpy, size)
        with when((new != 0) & (old != 0)):
            call("memcpy", ADDRESS, new, old, minimum(size, start_of(old)[0]))
            call("pool_free", None, numpy, old, 0)
        return new

    def calloc(numpy, count, size):
        return call("pool_malloc", WORDS, numpy, count * size)

    return [
        define("pool_malloc", [WORDS, I64], WORDS, malloc),
        define("pool_calloc", [WORDS, I64, I64], WORDS, calloc),
        define("pool_realloc", [WORDS, WORDS, I64], WORDS, realloc),
        define("pool_free", [WORDS, WORDS, I64], None, free),
    ]


def install(side):
    memory.functions = lambda: functions(side)
    runtime.start()
    choose = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)
    choose(compiler.symbols["numpy_set_allocator"])(compiler.symbols["pool_allocator"])
