"""From functions of the kernel language to addresses of machine code in this process."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import threading
import traceback
from collections.abc import Sequence
from typing import Any

from oarlock.codegen.language import Function
from oarlock.cpu import cache, target
from oarlock.cpu.llvm import Module

lock = threading.RLock()  # over all compiling; a fork waits for it
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )

symbols: dict[str, int] = {}  # what kernels may name, besides Python's and the C library's
_library_numbers = itertools.count()

# What llvmlite raises when it cannot compile, link or execute, and when its interface has changed.
LLVM_FAILURES = (RuntimeError, OSError, AttributeError, TypeError)


class GenerationError(RuntimeError):
    """Code could not be compiled, linked or executed, so a reference kernel must run."""


def keep_forever(thing: Any) -> Any:
    """Threads and arrays use our code and its data until the process ends."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


@functools.cache
def _tools() -> tuple[Any, Any, Any]:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.check_jit_execution()  # where the system forbids it, the linker would abort
    host = target.host()
    # On Windows only "jitdefault" gives ELF. LLVM links COFF's references to outside data wrongly.
    reloc, model = ("static", "jitdefault") if os.name == "nt" else ("pic", "small")
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        host.cpu, host.features, opt=2, reloc=reloc, codemodel=model, jit=True
    )
    # JITLink keeps a kernel's code and constants together. The older linker may place them further
    # apart than an instruction can reach, and then aborts. Windows keeps llvmlite's default.
    linker = binding.create_lljit_compiler(use_jit_link=os.name != "nt", suppress_errors=True)
    keep_forever(linker)
    return binding, machine, linker


def object_code(text: str, machine: Any) -> bytes:
    from llvmlite import binding

    module = binding.parse_assembly(text, binding.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


def load(functions: Sequence[Function]) -> dict[str, int]:
    """Compile the functions, or find them in the cache, and link them."""
    with lock:
        try:
            return _load(functions)
        except LLVM_FAILURES as error:
            if not _was_raised_by_llvmlite(error):  # such as by a signal's handler
                raise
            raise GenerationError(f"{type(error).__name__}: {error}") from error


def _was_raised_by_llvmlite(error: BaseException) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals["__name__"].startswith(("llvmlite.", __name__))


def _load(functions: Sequence[Function]) -> dict[str, int]:
    binding, machine, linker = _tools()
    module = Module(functions, machine.triple)
    source = f"{binding.llvm_version_info} {machine.triple} {target.host()}\n{module.text}"
    code = cache.cached(source, lambda: object_code(module.text, machine))
    builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in module.symbols:
        if name in symbols:
            builder.import_symbol(name, symbols[name])
        elif name.startswith("Py"):
            builder.import_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
    for function in functions:
        builder.export_symbol(function.name)
    library = keep_forever(builder.link(linker, f"kernels{next(_library_numbers)}"))
    return {function.name: library[function.name] for function in functions}
