"""Compile kernels for Apple silicon too, and check that macOS has each symbol that they need."""

import struct

from oarlock.cpu import compiler
from oarlock.cpu.llvm import Module

TRIPLE = "arm64-apple-macosx11.0.0"
MAGIC, LC_SYMTAB, UNDEFINED_EXTERNAL = 0xFEEDFACF, 2, 1
# Of libSystem's symbols, those that LLVM or a kernel has reason to call.
LIBSYSTEM = set(
    "bzero free malloc memcpy memmove memset memset_pattern16 fmod fmodf __chkstk_darwin".split()
)


def undefined_symbols(code):
    magic, *_, commands = struct.unpack_from("<5I", code)
    assert magic == MAGIC
    at = 32
    for _ in range(commands):
        kind, size, table, count, names = struct.unpack_from("<5I", code, at)
        if kind == LC_SYMTAB:
            entries = struct.iter_unpack("<IBBHQ", code[table : table + 16 * count])
            starts = [names + name for name, type, *_ in entries if type == UNDEFINED_EXTERNAL]
            return {code[start + 1 : code.index(0, start)].decode() for start in starts}
        at += size
    raise AssertionError("it has no table of symbols")


def missing_symbols(functions):
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(TRIPLE).create_target_machine(
        "apple-m1", opt=2, reloc="pic", codemodel="small", jit=True
    )
    needed = undefined_symbols(compiler.object_code(Module(functions, TRIPLE).text, machine))
    return {name for name in needed - LIBSYSTEM - set(compiler.symbols) if name[:2] != "Py"}


def install():
    load = compiler.load

    def checked(functions):
        assert missing_symbols(functions) == set()
        return load(functions)

    compiler.load = checked
