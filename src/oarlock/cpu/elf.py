"""Linking a cached kernel without LLVM, on x86-64 Linux.

Loading LLVM takes longer than a small model does, and more memory. Its objects need only a few
kinds of relocation (System V ABI, AMD64 supplement, 4.4). Anything else is left to its own linker.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import struct
import sys
from collections.abc import Callable

IS_USABLE = sys.platform == "linux" and os.uname().machine == "x86_64"

SECTION, SYMBOL, RELOCATION = map(struct.Struct, ("<IIQQQQIIQQ", "<IBBHQQ", "<QIIq"))
PROGBITS, SYMTAB, RELA = 1, 2, 4
WRITTEN, ALLOCATED = 1, 2
ABSOLUTE, RELATIVE, CALL, THROUGH_TABLE = 1, 2, 4, (9, 41, 42)
JUMP = b"\xff\x25\x02\x00\x00\x00\xcc\xcc"  # to the address that follows these bytes
SLOT = 16  # that jump and the address, for each symbol


def link(code: bytes, resolve: Callable[[str], int | None]) -> dict[str, int] | None:
    """The addresses of the object's symbols, or None if it cannot be linked in this way."""
    (table,), (count,) = struct.unpack_from("<Q", code, 0x28), struct.unpack_from("<H", code, 0x3C)
    sections = [SECTION.unpack_from(code, table + at * SECTION.size) for at in range(count)]
    contents = [code[section[4] :][: section[5]] for section in sections]
    image, starts = bytearray(), {}
    for at, (_, kind, flags, *_, alignment, _) in enumerate(sections):
        if flags & WRITTEN:
            return None
        if kind == PROGBITS and flags & ALLOCATED:
            image += bytes(-len(image) % max(alignment, 1))
            starts[at] = len(image)
            image += contents[at]
    (listing,) = [at for at, section in enumerate(sections) if section[1] == SYMTAB]
    symbols, names = [*SYMBOL.iter_unpack(contents[listing])], contents[sections[listing][6]]
    slots = len(image) + -len(image) % SLOT
    memory = mmap.mmap(-1, slots + SLOT * len(symbols), mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory[: len(image)] = image
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))

    addresses, defined = [], {}
    for number, (start, _, _, section, value, _) in enumerate(symbols):
        name = names[start : names.index(0, start)].decode()
        if section in starts:
            address = defined[name] = base + starts[section] + value
        elif (address := resolve(name) if name and not section else 0) is None:
            return None
        addresses.append(address)
        struct.pack_into("<8sQ", memory, slots + SLOT * number, JUMP, address)
    for section, content in zip(sections, contents):
        if section[1] != RELA or section[7] not in starts:
            continue
        for offset, kind, number, addend in RELOCATION.iter_unpack(content):
            place, slot = starts[section[7]] + offset, base + slots + SLOT * number
            is_own = symbols[number][3] in starts
            if kind == ABSOLUTE:
                struct.pack_into("<Q", memory, place, addresses[number] + addend)
                continue
            if kind in (RELATIVE, CALL) and is_own:
                target = addresses[number]
            elif kind == CALL or kind in THROUGH_TABLE:
                target = slot + len(JUMP) * (kind != CALL)
            else:
                return None
            struct.pack_into("<i", memory, place, target + addend - base - place)
    region = ctypes.c_void_p(base), ctypes.c_size_t(len(memory))
    if ctypes.pythonapi.mprotect(*region, mmap.PROT_READ | mmap.PROT_EXEC):
        return None
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))  # threads run it until the process ends
    return defined
