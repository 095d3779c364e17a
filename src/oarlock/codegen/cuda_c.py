"""The kernel language as CUDA C++. A thread computes on scalars, so there are no vectors here.

The text includes no header: 16-bit floats are held as their bits, and converted by `halves.py`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from oarlock.codegen.language import (
    I32,
    I64,
    Function,
    Instruction,
    Type,
    Value,
    call,
    emit,
    pointer,
)

PRELUDE = """\
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64;
template <class To, class From> __device__ inline To bits(From x) {
  To y; memcpy(&y, &x, sizeof y); return y;
}
__device__ inline i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline i64 block_index() { return blockIdx.x; }
__device__ inline i64 thread_in_block() { return threadIdx.x; }
template <class T> __device__ inline T exchange(T x, i64 mask) {
  return __shfl_xor_sync(0xffffffffu, x, (int)mask);
}
"""
WARP = 32
WRAPPING = {"add": "+", "sub": "-", "mul": "*", "shl": "<<"}
OPERATORS = {"div": "/", "rem": "%", "and": "&", "or": "|", "xor": "^", "shr": ">>"}
OPERATORS |= {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "offset": "+", **WRAPPING}
ATOMICS = {"add": "atomicAdd", "max": "atomicMax", "cmpxchg": "atomicCAS"}


def thread_index() -> Value:
    return call("thread_index", I64)


def block_and_thread() -> tuple[Value, Value]:
    return call("block_index", I64), call("thread_in_block", I64)


def shared(element: Type, count: int) -> Value:
    """Uninitialised memory that the threads of a block have in common."""
    return emit("shared", pointer(element), detail=count)


def barrier() -> None:
    """Wait for every thread of the block, and see what they have stored. All must get here."""
    call("__syncthreads", None)


def across_lanes(x: Value, combine: Callable[[Value, Value], Value], lanes: int = WARP) -> Value:
    """Combine the values of each run of that many threads. The whole warp must get here."""
    x = x.read()
    while (lanes := lanes // 2) > 0:
        word = x.to(I32) if x.type.bits < 32 else x
        x = combine(x, call("exchange", word.type, word, lanes).to(x.type))
    return x


def _type(type: Type) -> str:
    if type.lanes != 1:
        raise TypeError("a CUDA kernel has no vectors.")
    if type.kind == "p":
        return f"{'u8' if type.element.kind == 'b' else _type(type.element)}*"
    if type.kind in "iu":
        return f"{type.kind}{type.bits}"
    return {"b": "bool", "f": "float" if type.bits == 32 else "double"}.get(type.kind, "u16")


def _constant(number: float, type: Type) -> str:
    if type.kind == "b":
        return "true" if number else "false"
    if type.kind != "f":
        return f"({_type(type)}){int(number) % 2**type.bits}ull"
    with np.errstate(over="ignore"):
        rounded = np.asarray(number, f"f{type.size}")
    if math.isfinite(rounded):
        return f"({float(rounded).hex()}{'f' * (type.bits == 32)})"
    return f"bits<{_type(type)}>((u{type.bits}){int(rounded.view(f'u{type.size}'))}ull)"


class _Printer:
    def __init__(self) -> None:
        self.symbols: dict[int, str] = {}

    def name(self, x: Value) -> str:
        if x.constant is not None:
            return _constant(x.constant, x.type)
        return self.symbols.get(x.number, f"v{x.number}")

    def block(self, body: list[Instruction], depth: int) -> Iterator[str]:
        for instruction in body:
            if instruction.op == "symbol":
                assert instruction.result is not None
                self.symbols[instruction.result.number] = instruction.detail
                continue
            yield "  " * depth + self.statement(instruction)
            if instruction.body is not None:
                yield from self.block(instruction.body, depth + 1)
                yield "  " * depth + "}"

    def statement(self, instruction: Instruction) -> str:
        op, result, args = instruction.op, instruction.result, [*map(self.name, instruction.args)]
        if result is None and op == "call":
            return f"{args[0]}({', '.join(args[1:])});"
        if result is None:
            forms = {"store": "*{} = {};", "when": "if ({}) {{", "repeat": "while (true) {{"}
            return (forms | {"leave": "break;", "return": "return;"})[op].format(*args)
        name, type = self.name(result), _type(result.type)
        if op == "loop":
            return f"for (i64 {name} = {args[0]}; {name} < {args[1]}; {name} += {args[2]}) {{"
        if op in ("reserve", "shared"):
            space = "__shared__ " * (op == "shared")
            return f"{space}{type.removesuffix('*')} {name}[{instruction.detail}];"
        return f"{type} {name} = {self.expression(instruction, result.type, args)};"

    def expression(self, instruction: Instruction, type: Type, args: list[str]) -> str:
        op, detail, spelled = instruction.op, instruction.detail, _type(type)
        if op in WRAPPING and type.kind in "iu":  # signed overflow is undefined in C++
            wide = f"(u{max(type.bits, 32)})"
            return f"({spelled})({wide}{args[0]} {WRAPPING[op]} {wide}{args[1]})"
        if op in OPERATORS:
            return f"{args[0]} {OPERATORS[op]} {args[1]}"
        if op == "convert":  # a float wraps into a short integer, as NumPy's does
            wraps = type.kind in "iu" and type.bits < 64 and instruction.args[0].type.kind == "f"
            return f"({spelled}){'(i64)' * wraps}{args[0]}"
        if op == "view":
            return f"({spelled}){args[0]}" if type.kind == "p" else f"bits<{spelled}>({args[0]})"
        if op == "builtin":
            args = [detail.replace("fmuladd", "fma") + "f" * (type.bits == 32), *args]
        elif op == "atomic":
            args = [ATOMICS[detail], *args]
        elif op != "call":
            return {"neg": "-{}", "load": "*{}", "select": "{} ? {} : {}"}[op].format(*args)
        return f"{args[0]}({', '.join(args[1:])})"


def render(function: Function, threads: int) -> str:
    """The source of a module whose one kernel is that function, for blocks of that size."""
    printer = _Printer()
    parameters = ", ".join(f"{_type(x.type)} {printer.name(x)}" for x in function.parameters)
    bounds = f"__launch_bounds__({threads})"  # so that it takes no more registers than fit
    head = f'extern "C" {bounds} __global__ void {function.name}({parameters}) {{'
    return PRELUDE + "\n".join([head, *printer.block(function.body, 1), "}\n"])
