"""A loop that a product or convolution runs on each block of its result, while that is in cache.

The loop is compiled apart and called by its address, so one product kernel serves every loop. A
result counts as a row-major matrix, whose columns are the channels of an image.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.codegen import fusion
from oarlock.codegen.language import (
    ADDRESS,
    BOOL,
    I64,
    Span,
    Value,
    call,
    define,
    divide_up,
    loop,
    minimum,
    pointer,
    prefetch,
    select,
    spans,
    value_of,
    when,
)
from oarlock.core.backend import Epilogue, Kernel
from oarlock.core.tensor import Array
from oarlock.cpu import compiler, objects, runtime, target
from oarlock.cpu.conv.images import FLOATS, floats, image_shape, logical, pixels
from oarlock.cpu.kernels.copying import row_major
from oarlock.cpu.objects import OBJECT
from oarlock.cpu.runtime import REST, ArrayArgument, arguments, kernel, parallel
from oarlock.ir.expression import Expression

# A kernel's last arguments: the loop's address, then its other operands and other results.
EPILOGUE = (I64, REST)
NO_EPILOGUE = (0,)
BLOCK = 2048  # elements
INTERLEAVED = 4  # vectors at a time, so that some steps run while others wait for their operands
NARROW = 64  # an operand for fewer columns is repeated until it fills whole vectors


def epilogue_caller(
    out: ArrayArgument, address: Value, arrays: Value, columns: Value | None = None
) -> Callable[..., None]:
    """In a kernel: `epilogue(start, left, rows, width)`, for a block of `out` at column `left`."""
    columns = out.size(-1) if columns is None else columns

    def epilogue(start: Value, left: Any, rows: Any, width: Any) -> None:
        with when(address != 0):
            offset = (start.view(I64) - out.view(I64)) >> 2
            call(address.view(ADDRESS), None, arrays, start, offset, left, rows, width, columns)

    return epilogue


@kernel
def run_epilogue() -> None:
    """For a kernel that has no blocks worth the trouble."""
    out, rows, *rest = arguments(FLOATS, I64, *EPILOGUE)
    epilogue, columns = epilogue_caller(out, *rest), out.size(-1)
    share = divide_up(BLOCK, columns)
    for item in parallel(divide_up(rows, share), 4 * share * columns):
        epilogue(out + item * share * columns, 0, minimum(share, rows - item * share), columns)


@runtime.once
def _compiled(expression: Expression, position: int, single: tuple[bool, ...]) -> int:
    def body(arrays: Value, block: Value, offset: Value, left: Value, *sizes: Value) -> None:
        rows, width, columns = sizes
        others = [at for at in range(len(expression.inputs)) if at != position]
        fixed, streams, period = {}, {position: (block, value_of(True, BOOL))}, rows * width
        for number, at in enumerate(others):
            array = arrays[number]
            x = objects.data(array, fusion.type_of(expression.inputs[at]))
            if single[number]:
                fixed[at] = x[0]
                continue
            whole = objects.shape(array)[0] > 1  # or else it is one row, perhaps repeated
            streams[at] = x + select(whole, offset, left), whole
            period = select(whole, period, objects.shape(array)[1])
        results = [block] + [
            objects.data(arrays[len(others) + number], FLOATS.element) + offset
            for number in range(len(expression.outputs) - 1)
        ]
        lanes, flat, end = target.host().lanes(4), width == columns, rows * columns
        wide = INTERLEAVED * lanes
        for start in loop(0, end, select(flat, period, columns)):
            count = select(flat, minimum(period, end - start), width)
            bulk = count - count % wide
            several = (Span(at, wide) for at in loop(0, bulk, wide))
            for span in itertools.chain(several, spans(count, lanes, bulk)):
                inputs = fixed | {
                    at: (x + select(whole, start, 0))[span] for at, (x, whole) in streams.items()
                }
                for at, (x, whole) in streams.items() if span.lanes == wide else ():
                    for line in range(0, wide, 16) if at != position else ():  # of the next block
                        prefetch(x + select(whole, start + end + span.start + line, 0))
                for result, value in zip(results, fusion.evaluate(expression, inputs, span.lanes)):
                    (result + start)[span] = value

    runtime.start()
    types = [pointer(OBJECT), FLOATS, *[I64] * 5]
    name = [__name__, "epilogue", expression, position, single]
    return compiler.load_named(name, lambda: [define("epilogue", types, None, body)])["epilogue"]


def _as_row(copies: int, x: Array) -> Array:
    row = row_major(x).reshape(1, -1)
    return row if copies == 1 else _fixed(None, row.repeat(copies, 0).reshape(1, -1))


def _fixed(dtype: Any, x: Any) -> Array:
    """Read-only, so that a replay may keep it."""
    (array := np.asarray(x, dtype)).flags.writeable = False
    return array


def with_epilogue(
    compute: Callable[..., Array], epilogue: Epilogue | None, shape: Sequence[int], image: bool
) -> Kernel | None:
    """The op's kernel, from `compute(epilogue_args, *arrays)`, which passes them on to a kernel.

    That gives a row-major array, with the channels last for an `image`. `shape` is the op's own.
    """
    rank, axis = len(shape), 1 if image else len(shape) - 1
    if epilogue is None:
        if image:
            return lambda *arrays: logical(compute(NO_EPILOGUE, *arrays), rank)
        return lambda *arrays: compute(NO_EPILOGUE, *arrays)

    expression, position, specs = epilogue
    columns = shape[axis]
    copies = 16 // math.gcd(columns, 16) if columns < NARROW and math.prod(shape) > BLOCK else 1
    lay_out = pixels if image else row_major
    readers: list[Any] = []
    one_row = tuple(columns if at == axis else 1 for at in range(rank))
    dtypes = [dtype.numpy for at, dtype in enumerate(expression.inputs) if at != position]
    for spec, dtype in zip(specs, dtypes):
        own = () if spec is None else (1,) * (rank - spec.ndim) + spec.shape
        if spec is None:
            readers.append(functools.partial(_fixed, dtype))
        elif own == (1,) * rank:
            readers.append(np.asarray)
        elif own == one_row:
            readers.append(functools.partial(_as_row, copies))
        elif own == tuple(shape):
            readers.append(lambda x: lay_out(x.reshape(shape)).reshape(-1, columns))
        else:
            return None
    single = tuple(spec is None or spec.size == 1 for spec in specs)
    address, extra = _compiled(expression, position, single), range(len(expression.outputs) - 1)
    stored = image_shape(tuple(shape)) if image else shape

    def run(*arrays: Any) -> Any:
        count = len(arrays) - len(readers)
        operands = [read(x) for read, x in zip(readers, arrays[count:])]
        results = [floats(*stored) for _ in extra]
        results.insert(0, compute((address, *operands, *results), *arrays[:count]))
        if image:
            results = [logical(result, rank) for result in results]
        return tuple(results) if extra else results[0]

    return run
