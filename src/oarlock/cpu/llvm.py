"""Functions of the kernel language as LLVM IR."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.codegen.language import Function, Instruction, Type, Value

ARITHMETIC = {  # for signed, unsigned and float operands
    "add": ("add", "add", "fadd"),
    "sub": ("sub", "sub", "fsub"),
    "mul": ("mul", "mul", "fmul"),
    "div": ("sdiv", "udiv", "fdiv"),
    "rem": ("srem", "urem", "frem"),
    "and": ("and", "and", ""),
    "or": ("or", "or", ""),
    "xor": ("xor", "xor", ""),
    "shl": ("shl", "shl", ""),
    "shr": ("ashr", "lshr", ""),
    "lt": ("icmp slt", "icmp ult", "fcmp olt"),
    "le": ("icmp sle", "icmp ule", "fcmp ole"),
    "eq": ("icmp eq", "icmp eq", "fcmp oeq"),
    "ne": ("icmp ne", "icmp ne", "fcmp une"),
}

# By the lanes of the result. LLVM finds AVX-512's and NEON's instructions in the plain IR.
PAIRS = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd"}


def spell(type: Type | None) -> str:
    if type is None:
        return "void"
    floats = {32: "float", 64: "double"}
    scalar = (
        "ptr" if type.kind == "p" else floats[type.bits] if type.kind == "f" else f"i{type.bits}"
    )
    return scalar if type.lanes == 1 else f"<{type.lanes} x {scalar}>"


def _suffix(type: Type) -> str:
    return f"v{type.lanes}" * (type.lanes > 1) + ("f" if type.kind == "f" else "i") + str(type.bits)


def _literal(number: Any, type: Type) -> str:
    if type.lanes > 1:
        numbers, scalar = number if isinstance(number, tuple) else [number], type.vector(1)
        lanes = [f"{spell(scalar)} {_literal(n, scalar)}" for n in numbers]
        return f"<{', '.join(lanes * (type.lanes // len(lanes)))}>"
    if type.kind == "p":
        return "null"
    if type.kind == "f":
        with np.errstate(over="ignore"):
            exact = float(np.float32(number) if type.bits == 32 else number)
        return f"0x{struct.pack('>d', exact).hex()}"
    half = 1 << type.bits - 1
    return str((int(number) + half) % (2 * half) - half)


def name(value: Value) -> str:
    return f"%v{value.number}" if value.constant is None else _literal(value.constant, value.type)


def typed(*values: Value) -> str:
    return ", ".join(f"{spell(value.type)} {name(value)}" for value in values)


def _walk(block: Sequence[Instruction]) -> Iterator[Instruction]:
    for instruction in block:
        yield instruction
        yield from _walk(instruction.body or ())


class Module:
    """The text of some functions, and the outside symbols that they use."""

    def __init__(self, functions: Sequence[Function], triple: str) -> None:
        self.architecture = triple.partition("-")[0].replace("arm64", "aarch64")
        self.own = {function.name for function in functions}
        self.symbols: set[str] = set()
        self.declarations: set[str] = set()
        self.definitions: list[str] = []
        for function in functions:
            head = f"{spell(function.returns)} @{function.name}({typed(*function.parameters)})"
            Writer(self).function(head, function.body)
        externals = [f"@{symbol} = external global i8" for symbol in sorted(self.symbols)]
        self.text = "\n".join([*externals, *sorted(self.declarations), *self.definitions])


class Writer:
    """Writes one function. Each method named for an op writes that instruction."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.reserved: list[str] = []
        self.lines: list[str] = []
        self.exits: list[str] = []
        self.numbers = itertools.count()
        self.selections: set[int] = set()  # the numbers of the vectors that `select` gave
        self.offsets: set[int] = set()  # and of addresses in arrays, which are not variables

    def function(self, head: str, body: Sequence[Instruction]) -> None:
        self.block(body)
        lines = [f"define {head} nounwind {{", *self.reserved, *self.lines, "unreachable", "}"]
        self.module.definitions.append("\n".join(lines))

    def block(self, instructions: Sequence[Instruction]) -> None:
        for instruction in instructions:
            op, result, args = instruction[:3]
            if op in ARITHMETIC:
                code = ARITHMETIC[op][{"i": 0, "f": 2}.get(args[0].type.kind, 1)]
                text = f"{code} {typed(args[0])}, {name(args[1])}"
            else:
                text = getattr(self, f"_{op}")(instruction, *args)
            if text:
                self.lines.append(text if result is None else f"{name(result)} = {text}")

    def temporary(self, text: str) -> str:
        self.lines.append(f"%t{(number := next(self.numbers))} = {text}")
        return f"%t{number}"

    def labels(self, count: int) -> list[str]:
        return [f"L{next(self.numbers)}" for _ in range(count)]

    def intrinsic(self, function: str, returns: Type | None, *args: Value | str) -> str:
        shown = [arg if isinstance(arg, str) else typed(arg) for arg in args]
        types = [arg.split()[0] if isinstance(arg, str) else spell(arg.type) for arg in args]
        self.module.declarations.add(
            f"declare {spell(returns)} @llvm.{function}({', '.join(types)})"
        )
        return f"call {spell(returns)} @llvm.{function}({', '.join(shown)})"

    def _neg(self, at: Any, x: Value) -> str:
        return f"fneg {typed(x)}"

    def _select(self, at: Any, *args: Value) -> str:
        if at.result.type.lanes > 1:
            self.selections.add(at.result.number)
        return f"select {typed(*args)}"

    def _builtin(self, at: Any, *args: Value) -> str:
        return self.intrinsic(f"{at.detail}.{_suffix(args[0].type)}", args[0].type, *args)

    def _convert(self, at: Any, x: Value) -> str:
        old, new = x.type, at.result.type
        if old.kind == "f" and new.kind != "f":
            # Out of range, the result is whatever the processor gives, and never undefined.
            wide = Type("i", 32 if new.bits < 32 or new[:2] == ("i", 32) else 64, new.lanes)
            code = "fptoui" if new[:2] == ("u", 64) else "fptosi"
            whole = self.temporary(f"{code} {typed(x)} to {spell(wide)}")
            whole = self.temporary(f"freeze {spell(wide)} {whole}")
            code = "trunc" if new.bits < wide.bits else "bitcast"
            return f"{code} {spell(wide)} {whole} to {spell(new)}"
        if new.kind == "f" and old.kind != "f":
            code = "sitofp" if old.kind == "i" else "uitofp"
        elif new.kind == "f":
            code = "fpext" if new.bits > old.bits else "fptrunc"
        elif new.bits > old.bits:
            code = "sext" if old.kind == "i" else "zext"
        else:
            code = "trunc" if new.bits < old.bits else "bitcast"
        return f"{code} {typed(x)} to {spell(new)}"

    def _half(self, at: Any, x: Value) -> str:
        """Between float16 and float32, by the processor's own instructions."""
        half, new = spell(x.type._replace(kind="i", bits=16)).replace("i16", "half"), at.result.type
        if new.kind == "f":
            return f"fpext {half} {self.temporary(f'bitcast {typed(x)} to {half}')} to {spell(new)}"
        return f"bitcast {half} {self.temporary(f'fptrunc {typed(x)} to {half}')} to {spell(new)}"

    def _dot_pairs(self, at: Any, a: Value, b: Value) -> str:
        type, wide = at.result.type, spell(at.result.type.vector(a.type.lanes))
        if self.module.architecture == "x86_64" and type.lanes in PAIRS:
            return self.intrinsic(f"x86.{PAIRS[type.lanes]}", type, a, b)
        first, second = (self.temporary(f"sext {typed(x)} to {wide}") for x in (a, b))
        products = self.temporary(f"mul {wide} {first}, {second}")
        even, odd = (
            self.temporary(f"shufflevector {wide} {products}, {wide} poison, {typed(lanes)}")
            for lanes in [Value(type, tuple(range(start, a.type.lanes, 2))) for start in (0, 1)]
        )
        return f"add {spell(type)} {even}, {odd}"

    def _byte_pairs(self, at: Any, a: Value, b: Value) -> str:
        return self.intrinsic("x86.avx2.pmadd.ub.sw", at.result.type, a, b)

    def _view(self, at: Any, x: Value) -> str:
        pointers = (x.type.kind == "p", at.result.type.kind == "p")
        code = {(True, False): "ptrtoint", (False, True): "inttoptr"}.get(pointers, "bitcast")
        return f"{code} {typed(x)} to {spell(at.result.type)}"

    def _splat(self, at: Any, x: Value) -> str:
        type = at.result.type
        first = self.temporary(f"insertelement {spell(type)} poison, {typed(x)}, i32 0")
        zeros = f"<{type.lanes} x i32> zeroinitializer"
        return f"shufflevector {spell(type)} {first}, {spell(type)} poison, {zeros}"

    def _shuffle(self, at: Any, a: Value, b: Value) -> str:
        if len(at.detail) == 1:
            return f"extractelement {typed(a)}, i32 {at.detail[0]}"
        lanes = Type("i", 32, len(at.detail))
        return f"shufflevector {typed(a, b)}, {spell(lanes)} {_literal(at.detail, lanes)}"

    def _pack(self, at: Any, *scalars: Value) -> str:
        type, vector = spell(at.result.type), "poison"
        for lane, x in enumerate(scalars):
            vector = self.temporary(f"insertelement {type} {vector}, {typed(x)}, i32 {lane}")
        return f"bitcast {type} {vector} to {type}"

    def _reserve(self, at: Any) -> None:
        element = at.result.type.element
        size = element.size * element.lanes * at.detail
        self.reserved.append(
            f"{name(at.result)} = alloca [{size} x i8], align {min(64, 1 << size.bit_length())}"
        )

    def _offset(self, at: Any, address: Value, count: Value) -> str:
        self.offsets.add(at.result.number)
        return f"getelementptr [{address.type.element.size} x i8], {typed(address, count)}"

    def _load(self, at: Any, address: Value, mask: Value | None = None) -> str:
        type = at.result.type
        if mask is None:
            return f"load {spell(type)}, {typed(address)}, align 1"
        zeros = Value(type, 0)
        return self.intrinsic(
            f"masked.load.{_suffix(type)}.p0", type, address, "i32 1", mask, zeros
        )

    def _store(self, at: Any, address: Value, x: Value, mask: Value | None = None) -> str:
        if mask is None:
            # Where one choice is what the address holds already, as for a ReLU in place, LLVM would
            # make a masked store. On AMD's Zen 3 that takes many times as long.
            is_choice = x.number in self.selections and address.number in self.offsets
            return f"store {'volatile ' * is_choice}{typed(x, address)}, align 1"
        return self.intrinsic(f"masked.store.{_suffix(x.type)}.p0", None, x, address, "i32 1", mask)

    def _stream(self, at: Any, address: Value, x: Value) -> str:
        alignment = min(64, x.type.size * x.type.lanes)
        return f"store {typed(x, address)}, align {alignment}, !nontemporal !{{i32 1}}"

    def _fence(self, at: Any) -> str:
        if self.module.architecture == "x86_64":
            return self.intrinsic("x86.sse.sfence", None)
        return "fence seq_cst"

    def _prefetch(self, at: Any, address: Value) -> str:
        return self.intrinsic("prefetch.p0", None, address, "i32 0", "i32 3", "i32 1")

    def _pause(self, at: Any) -> str:
        if self.module.architecture == "aarch64":  # most cores treat `yield` as no instruction
            return self.intrinsic("aarch64.isb", None, "i32 15")
        if self.module.architecture == "x86_64":
            return self.intrinsic("x86.sse2.pause", None)
        return ""

    def _atomic(self, at: Any, address: Value, *operands: Value) -> str:
        type = spell(at.result.type)
        if at.detail == "load":
            return f"load atomic {type}, {typed(address)} seq_cst, align 8"
        if at.detail != "cmpxchg":
            return f"atomicrmw {at.detail} {typed(address, *operands)} seq_cst"
        pair = self.temporary(f"cmpxchg {typed(address, *operands)} seq_cst seq_cst")
        return f"extractvalue {{{type}, i1}} {pair}, 0"

    def _symbol(self, at: Any) -> str:
        if at.detail not in self.module.own:
            self.module.symbols.add(at.detail)
        return f"bitcast ptr @{at.detail} to ptr"

    def _call(self, at: Any, function: Value, *args: Value) -> str:
        returns = None if at.result is None else at.result.type
        return f"call {spell(returns)} {name(function)}({typed(*args)})"

    def _return(self, at: Any, *result: Value) -> None:
        self.lines += [f"ret {typed(*result) or 'void'}", f"{self.labels(1)[0]}:"]

    def _leave(self, at: Any) -> None:
        self.lines += [f"br label %{self.exits[-1]}", f"{self.labels(1)[0]}:"]

    def _when(self, at: Any, condition: Value) -> None:
        inside, after = self.labels(2)
        self.lines += [f"br {typed(condition)}, label %{inside}, label %{after}", f"{inside}:"]
        self.block(at.body)
        self.lines += [f"br label %{after}", f"{after}:"]

    def _repeat(self, at: Any) -> None:
        top, after = self.labels(2)
        self.lines += [f"br label %{top}", f"{top}:"]
        self.exits.append(after)
        self.block(at.body)
        self.lines += [f"br label %{top}", f"{self.exits.pop()}:"]

    def _loop(self, at: Any, start: Value, stop: Value, step: Value) -> None:
        self.counted(name(at.result), name(start), name(stop), name(step), at.body)

    def counted(self, counter: str, start: str, stop: str, step: str, body: Any) -> None:
        before, top, inside, again, after = self.labels(5)
        self.lines += [f"br label %{before}", f"{before}:", f"br label %{top}", f"{top}:"]
        self.lines.append(f"{counter} = phi i64 [{start}, %{before}], [{counter}.next, %{again}]")
        more = self.temporary(f"icmp slt i64 {counter}, {stop}")
        self.lines += [f"br i1 {more}, label %{inside}, label %{after}", f"{inside}:"]
        self.exits.append(after)
        self.block(body)
        self.lines += [
            f"br label %{again}",
            f"{again}:",
            f"{counter}.next = add nsw i64 {counter}, {step}",
        ]
        self.lines += [f"br label %{top}", f"{self.exits.pop()}:"]

    def _parallel(self, at: Any, runner: Value, *args: Value) -> None:
        """The body becomes a function `task(context, begin, end)`, given to the thread pool."""
        inside = list(_walk(at.body))
        own = {at.result.number, *(i.result.number for i in inside if i.result is not None)}
        used = {x.number: x for i in inside for x in i.args if x.constant is None}
        shared = [x for number, x in used.items() if number not in own]
        layout = f"{{{', '.join(spell(x.type) for x in shared)}}}"
        task, context = f"task{len(self.module.definitions)}", f"%context{at.result.number}"
        self.reserved.append(f"{context} = alloca {layout}")
        writer = Writer(self.module)
        for position, x in enumerate(shared):
            place = f"getelementptr {layout}, ptr {context}, i32 0, i32 {position}"
            self.lines.append(f"store {typed(x)}, ptr {self.temporary(place)}")
            writer.lines.append(f"{name(x)} = load {spell(x.type)}, ptr {writer.temporary(place)}")
        writer.counted(name(at.result), "%begin", "%end", "1", at.body)
        head = f"internal void @{task}(ptr {context}, i64 %begin, i64 %end)"
        writer.function(head, [Instruction("return", None, ())])
        self.lines.append(f"call void {name(runner)}(ptr @{task}, ptr {context}, {typed(*args)})")
