"""From functions of the kernel language to addresses of machine code in this process."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import threading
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


def keep_forever(thing: Any) -> Any:
    """Threads and arrays use our code and its data until the process ends."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


@functools.cache
def _tools() -> tuple[Any, Any, Any]:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    host = target.host()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        host.cpu, host.features, opt=2, reloc="pic", codemodel="small", jit=True
    )
    # JITLink keeps a kernel's code and constants together. The older linker may place them further
    # apart than an instruction can reach, and then aborts. Windows keeps llvmlite's default.
    linker = binding.create_lljit_compiler(use_jit_link=os.name != "nt", suppress_errors=True)
    keep_forever(linker)
    return binding, machine, linker


def _compile(text: str) -> bytes:
    binding, machine, _ = _tools()
    module = binding.parse_assembly(text, binding.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


def load(functions: Sequence[Function]) -> dict[str, int]:
    """Compile the functions, or find them in the cache. An unresolved symbol raises."""
    with lock:
        binding, machine, linker = _tools()
        host = target.host()
        module = Module(functions, pause="x86.sse2.pause" * (host.name in target.X86_LEVELS))
        source = f"{binding.llvm_version_info} {machine.triple} {host}\n{module.text}"
        code = cache.cached(source, lambda: _compile(module.text))
        builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in module.symbols:
            if name in symbols:
                builder.import_symbol(name, symbols[name])
            elif name.startswith("Py"):
                builder.import_symbol(
                    name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value
                )
        for function in functions:
            builder.export_symbol(function.name)
        library = keep_forever(builder.link(linker, f"kernels{next(_library_numbers)}"))
        return {function.name: library[function.name] for function in functions}
