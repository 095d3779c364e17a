"""From functions of the kernel language to addresses of machine code in this process."""

from __future__ import annotations

import contextlib
import contextvars
import ctypes
import functools
import itertools
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock.codegen import halves
from oarlock.codegen.language import Function
from oarlock.core.dtypes import DType
from oarlock.cpu import ahead, cache, elf, target
from oarlock.cpu.llvm import Module
from oarlock.ir.expression import Expression

lock = threading.RLock()  # over all compiling; a fork waits for it
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )

symbols: dict[str, int] = {}  # what kernels may name, besides Python's and the C library's
_early: dict[str, bytes] = {}  # code that was compiled ahead of its use, by its key
_modules: dict[str, Module] = {}  # those of a rehearsal, by their names
_library_numbers = itertools.count()

# What llvmlite raises when it cannot compile, link or execute, and when its interface has changed.
LLVM_FAILURES = (RuntimeError, OSError, ImportError, AttributeError, TypeError)


class GenerationError(RuntimeError):
    """Code could not be compiled, linked or executed, so a reference kernel must run."""


def keep_forever(thing: Any) -> Any:
    """Threads and arrays use our code and its data until the process ends."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


def _new_machine() -> Any:
    from llvmlite import binding

    host = target.host()
    # On Windows only "jitdefault" gives ELF. LLVM links COFF's references to outside data wrongly.
    reloc, model = ("static", "jitdefault") if os.name == "nt" else ("pic", "small")
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        host.cpu, host.features, opt=2, reloc=reloc, codemodel=model, jit=True
    )


@functools.cache
def _tools() -> tuple[Any, Any, Any]:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.check_jit_execution()  # where the system forbids it, the linker would abort
    # JITLink keeps a kernel's code and constants together. The older linker may place them further
    # apart than an instruction can reach, and then aborts. Windows keeps llvmlite's default.
    linker = binding.create_lljit_compiler(use_jit_link=os.name != "nt", suppress_errors=True)
    keep_forever(linker)
    return binding, _new_machine(), linker


def object_code(text: str, machine: Any) -> bytes:
    from llvmlite import binding

    module = binding.parse_assembly(text, binding.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # Kernels are written in vectors and unrolled. These few passes give code that is as fast as
    # that of LLVM's own -O1, which nearly doubles the time to compile.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    passes.run(module, binding.create_pass_builder(machine, options))
    return machine.emit_object(module)


def load_named(name: Sequence[Any], define: Callable[[], Sequence[Function]]) -> dict[str, int]:
    """As `load`, for the functions that `define` records. It is not called if the cache has them.

    `name` starts with their module. With the engine's source and the target, it must say all that
    they depend on.
    """
    source = _source_of(name)
    if source and (entry := cache.read(source)):
        header, _, code = entry.partition(b"\n")
        with lock, _failing_as_ours():
            return _link(code, *[names.split() for names in header.decode().split(";")])
    return _load(define, source)


def _source_of(name: Sequence[Any]) -> str | None:
    engine = cache.fingerprint() if name[0].startswith("oarlock.") else None
    return engine and f"{engine} {target.host()} {_spelled(name)}"


def _spelled(part: Any) -> str:
    """The same text in every process."""
    if isinstance(part, Expression):
        terms = [term if not term.args else (*term[:3], *term.attrs.items()) for term in part.terms]
        return _spelled((part.inputs, part.numbers, terms, part.outputs))
    if isinstance(part, tuple | list):
        return f"({','.join(map(_spelled, part))})"
    assert isinstance(part, bool | int | float | complex | str | DType | None), part
    return repr(part)


def load(functions: Sequence[Function]) -> dict[str, int]:
    """Compile the functions, or find their text in the cache, and link them."""
    return _load(lambda: functions, None)


def _load(define: Callable[[], Sequence[Function]], source: str | None) -> dict[str, int]:
    with lock:
        module = _module_of(define, source)
        with _failing_as_ours():
            code, names = _code_of(module), (sorted(module.own), sorted(module.symbols))
            addresses = _link(code, *names)
        if source:
            del _modules[source]
            cache.write(source, f"{';'.join(map(' '.join, names))}\n".encode() + code)
        return addresses


def _module_of(define: Callable[[], Sequence[Function]], source: str | None) -> Module:
    with _failing_as_ours():
        triple = _tools()[1].triple
    (context := contextvars.copy_context()).run(
        halves.has_instructions.set, target.host().converts_float16
    )
    if not source:
        return Module(context.run(define), triple)
    if source not in _modules:
        _modules[source] = Module(context.run(define), triple)
    return _modules[source]


def _code_of(module: Module) -> bytes:
    binding, machine, _ = _tools()
    key = f"{binding.llvm_version_info} {machine.triple} {target.host()}\n{module.text}"

    def compile() -> bytes:
        if key not in _early:
            _early.update(ahead.compiled_with(key, module.text, _on_own_machine))
        return _early.pop(key, None) or object_code(module.text, machine)

    return cache.cached(key, compile)


def _on_own_machine(text: str) -> bytes:
    return object_code(text, _new_machine())


def rehearse(name: Sequence[Any], define: Callable[[], Sequence[Function]]) -> None:
    """A step of a rehearsal, for functions that cannot be linked yet."""
    _code_of(_module_of(define, _source_of(name)))


@contextlib.contextmanager
def _failing_as_ours() -> Iterator[None]:
    try:
        yield
    except LLVM_FAILURES as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if not frame.f_globals["__name__"].startswith(("llvmlite.", __name__)):
            raise  # such as by a signal's handler
        raise GenerationError(f"{type(error).__name__}: {error}") from error


def _address_of(name: str) -> int | None:
    if name in symbols:
        return symbols[name]
    try:  # on Linux, this library stands for the whole process
        return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value
    except AttributeError:
        return None


def _link(code: bytes, exported: Sequence[str], imported: Sequence[str]) -> dict[str, int]:
    spares_llvm = elf.IS_USABLE and "llvmlite.binding" not in sys.modules
    if spares_llvm and (found := elf.link(code, _address_of)):
        return {name: found[name] for name in exported}
    binding, _, linker = _tools()
    builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in imported:
        if name in symbols or name.startswith("Py"):
            builder.import_symbol(name, _address_of(name))
    for name in exported:
        builder.export_symbol(name)
    library = keep_forever(builder.link(linker, f"kernels{next(_library_numbers)}"))
    return {name: library[name] for name in exported}
