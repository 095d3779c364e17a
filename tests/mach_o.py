"""Compile kernels for Apple silicon too, and check that macOS has each symbol that they need."""

import struct

from oarlock.cpu import compiler
from oarlock.cpu.llvm import Module

TRIPLE = "arm64-apple-macosx11.0.0"
MAGIC, LC_SYMTAB, UNDEFINED_EXTERNAL = 0xFEEDFACF, 2, 1
# Of libSystem's symbols, those that LLVM or a kernel has reason to call. C99 has the maths.
MATHS = """acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 fmod hypot
    lgamma log log10 log1p log2 pow sin sinh tan tanh""".split()
LIBSYSTEM = {
    *(name + suffix for name in MATHS for suffix in ("", "f")),
    *"bzero free malloc memcpy memmove memset memset_pattern16".split(),
    *"__chkstk_darwin __sincos_stret __sincosf_stret".split(),
}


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

    def checked(functions, source=None):
        assert not (missing := missing_symbols(functions)), f"macOS may lack {missing}"
        return load(functions)

    compiler.load = checked
