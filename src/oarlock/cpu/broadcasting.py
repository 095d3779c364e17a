"""The native caller of every elementwise loop: it broadcasts, allocates and shares out the work.

Results take the memory order of the first full-size operand, and axes that follow each other in
every operand are merged. A loop sees rows whose operands are contiguous or constant; any other
operand is first gathered into a small buffer. So one compiled loop serves every shape and layout.
"""

from __future__ import annotations

from typing import Any

from oarlock.codegen.language import (
    ADDRESS,
    BOOL,
    F64,
    I32,
    I64,
    U8,
    Function,
    Span,
    Type,
    Value,
    call,
    define,
    divide_up,
    either,
    emit,
    finish,
    leave,
    loop,
    maximum,
    minimum,
    pointer,
    prefetch,
    repeat,
    scratch,
    select,
    symbol,
    value_of,
    var,
    when,
)
from oarlock.cpu import memory, objects
from oarlock.cpu.objects import OBJECT

MAX_OPERANDS, MAX_AXES = 16, 16  # with more, the reference kernel runs
BUFFER_BYTES = 2048  # for each operand
SHORT_ROW = 16  # elements
BUFFER_PITCH = BUFFER_BYTES + 8 * SHORT_ROW
STREAMING_BYTES = 32 << 20  # a job that touches more overflows the cache, so results go past it
AHEAD = 2048  # bytes to prefetch by, since a processor's own prefetching stops at each page
UNIT = 1024  # elements in an item of work

# A plan is an int64 array: these words, then one entry for each input and then each output.
LOOP, INPUTS, OUTPUTS, LANES, COST, REFERENCE, ENTRIES = range(7)
ITEMSIZE, FORM, DTYPE, ENTRY_WORDS = range(4)
ARRAY, INTEGER, FLOAT = range(3)  # forms

# A job is a plan's run on some operands. Its axes go from the innermost out.
PLAN, TOTAL, AXES, SIZES = range(4)
POINTERS = SIZES + MAX_AXES
STRIDES = POINTERS + MAX_OPERANDS  # in bytes, for each axis and operand
JOB_WORDS = STRIDES + MAX_AXES * MAX_OPERANDS

# A loop is called as `loop(operands, columns, rows, streaming)`, with these words for each operand.
START, STEP, ROW_STRIDE, OPERAND_WORDS = range(4)  # a step is 1, or 0 for a constant row
WORDS = pointer(I64)


def _entry(plan: Value, operand: Any) -> Value:
    return plan + ENTRIES + operand * ENTRY_WORDS


def _strides(job: Value, axis: Any) -> Value:
    return job + STRIDES + axis * MAX_OPERANDS


def _locate(job: Value, operand: Value, position: Value) -> Value:
    address, rest = var(job[POINTERS + operand]), var(position)
    for axis in loop(job[AXES]):
        with when(rest == 0):
            leave()
        address += rest % job[SIZES + axis] * _strides(job, axis)[operand]
        rest.set(rest // job[SIZES + axis])
    return address


def _gather(job: Value, operand: Value, position: Value, count: Value, buffer: Value) -> None:
    width, step = job[SIZES], _strides(job, 0)[operand]
    plane, wrap = width * job[SIZES + 1], _strides(job, 1)[operand] - width * step
    done = var(0)
    for _ in repeat(lambda: done < count):
        source = var(call("locate", I64, job, operand, position + done))
        column = var((position + done) % width)
        stop = minimum(count, done + plane - (position + done) % plane)
        for size in (1, 2, 4, 8):
            element = pointer(Type("u", 8 * size))
            with when(_entry(job[PLAN].view(WORDS), operand)[ITEMSIZE] == size):
                with when(column + (stop - done) <= width):  # within one row
                    bulk = done + ((stop - done) & -4)
                    for at in loop(done, bulk, 4):
                        for i in range(4):
                            buffer.view(element)[at + i] = (source + i * step).view(element)[0]
                        source += 4 * step
                        prefetch(source.view(ADDRESS) + AHEAD)
                    column += bulk - done
                    done.set(bulk)
                with when(
                    (step == 0) & (width <= SHORT_ROW)
                ):  # each store spills into the next row
                    for _ in repeat(lambda: done < stop):
                        buffer.view(element)[Span(done, SHORT_ROW)] = source.view(element)[0]
                        done += width - column
                        source += wrap
                        column.set(0)
                repeats = wrap + width * step == 0  # then one row is read, and copied on
                first, known = done.read(), select(repeats, minimum(stop, done + width), stop)
                for at in loop(done, known):
                    buffer.view(element)[at] = source.view(element)[0]
                    row_ends = column + 1 == width
                    source += step + select(row_ends, wrap, 0)
                    column.set(select(row_ends, 0, column + 1))
                done.set(known)
                for _ in repeat(lambda: done < stop):
                    more, start = minimum(done - first, stop - done), buffer.view(element)
                    call("memcpy", ADDRESS, start + done, start + first, more * size)
                    done += more
        done.set(stop)


def _task(job: Value, begin: Value, end: Value) -> None:
    plan, width = job[PLAN].view(WORDS), job[SIZES]
    inputs, lanes, steps = plan[INPUTS], plan[LANES], _strides(job, 0)
    everything = inputs + plan[OUTPUTS]
    operands = scratch(I64, MAX_OPERANDS * OPERAND_WORDS)
    buffers = scratch(U8, MAX_OPERANDS * BUFFER_PITCH)
    block = var(BUFFER_BYTES)
    for operand in loop(everything):
        block.set(minimum(block, BUFFER_BYTES // _entry(plan, operand)[ITEMSIZE]))
    by_rows = (width >= lanes) | (job[AXES] == 1)  # otherwise a block spans several short rows
    buffered = var(~by_rows)
    for operand in loop(inputs):
        step = steps[operand]
        buffered.set(buffered | ((step != 0) & (step != _entry(plan, operand)[ITEMSIZE])))

    touched = var(0)
    for operand in loop(everything):
        full = (steps[operand] != 0) & ((job[AXES] == 1) | (_strides(job, 1)[operand] != 0))
        touched += select(full, job[TOTAL] * _entry(plan, operand)[ITEMSIZE], 0)
    streaming = (touched >= STREAMING_BYTES).to(I64)

    position, stop = var(begin * UNIT), minimum(end * UNIT, job[TOTAL])
    for _ in repeat(lambda: position < stop):
        columns = minimum(stop - position, select(by_rows, width - position % width, block))
        columns = select(buffered, minimum(columns, block), columns)
        rows = var(1)
        with when(~buffered & (columns == width) & (job[AXES] > 1)):
            height = job[SIZES + 1]
            rows.set(minimum((stop - position) // width, height - position // width % height))
        short = columns < lanes  # a loop needs one whole vector, so these go through buffers
        for operand in loop(everything):
            own, size = operands + operand * OPERAND_WORDS, _entry(plan, operand)[ITEMSIZE]
            constant, dense, expected = var(True, BOOL), var(True, BOOL), var(size)
            for axis in loop(select(by_rows, 1, job[AXES])):
                stride = _strides(job, axis)[operand]
                constant.set(constant & (stride == 0))
                dense.set(dense & (stride == expected))
                expected.set(expected * job[SIZES + axis])
            own[STEP], own[ROW_STRIDE] = ~constant, _strides(job, 1)[operand]
            for direct in either(constant | (dense & ~short)):
                if direct:
                    own[START] = call("locate", I64, job, operand, position)
                else:
                    own[START] = (buffers + operand * BUFFER_PITCH).view(I64)
                    with when(operand < inputs):
                        call("gather", None, job, operand, position, columns, own[START])
        call(plan[LOOP].view(ADDRESS), None, operands, maximum(columns, lanes), rows, streaming)
        for operand in loop(inputs, select(short, everything, 0)):
            size = _entry(plan, operand)[ITEMSIZE]
            target = job[POINTERS + operand] + position * size
            call(
                "memcpy", ADDRESS, target, operands[operand * OPERAND_WORDS + START], columns * size
            )
        position += columns * rows
    with when(streaming != 0):
        emit("fence", None)


def _read_operands(plan: Value, args: Value, job: Value, sizes: Value, strides: Value) -> Value:
    """Fill in the pointers, and the sizes and strides from the last axis. Give the rank."""

    def give_up() -> None:
        finish(call("PyObject_Vectorcall", OBJECT, plan[REFERENCE], args, plan[INPUTS], 0))

    numbers, rank = scratch(I64, MAX_OPERANDS), var(0)
    for operand in loop(plan[INPUTS]):
        x, form = args[operand], _entry(plan, operand)[FORM]
        with when((form == ARRAY) & ~objects.is_array(x)):
            give_up()
        with when(form == ARRAY):
            rank.set(maximum(rank, objects.ndim(x)))
    with when(rank > MAX_AXES):
        give_up()
    for axis in loop(rank):
        sizes[axis] = 1
    for operand in loop(plan[INPUTS]):
        x, form, own_rank = args[operand], _entry(plan, operand)[FORM], var(0)
        job[POINTERS + operand] = (numbers + operand).view(I64)
        with when(form == ARRAY):
            job[POINTERS + operand] = x[objects.DATA]
            own_rank.set(objects.ndim(x))
        with when(form == FLOAT):
            numbers.view(pointer(F64))[operand] = call("PyFloat_AsDouble", F64, x)
        with when(form == INTEGER):
            numbers[operand] = call("PyLong_AsLongLong", I64, x)
            with when(objects.raised()):
                finish(value_of(0, OBJECT))
        for axis in loop(rank):
            strides[axis * MAX_OPERANDS + operand] = 0
        for axis in loop(own_rank):
            size = objects.shape(x)[own_rank - 1 - axis]
            with when(size != 1):
                with when((sizes[axis] != 1) & (sizes[axis] != size)):
                    give_up()
                sizes[axis] = size
                strides[axis * MAX_OPERANDS + operand] = objects.byte_strides(x)[
                    own_rank - 1 - axis
                ]
    return rank.read()


def _memory_order(inputs: Value, rank: Value, sizes: Value, strides: Value) -> Value:
    """The axes from the innermost out, as the first operand that is not broadcast has them."""
    order = scratch(I64, MAX_AXES)
    for axis in loop(rank):
        order[axis] = axis
    for operand in loop(inputs):
        full = var(True, BOOL)
        for axis in loop(rank):
            full.set(full & ((strides[axis * MAX_OPERANDS + operand] != 0) | (sizes[axis] == 1)))
        with when(full):
            for axis in loop(1, rank):  # an insertion sort
                at, stride = var(axis), abs(strides[axis * MAX_OPERANDS + operand])
                for _ in repeat(lambda: at > 0):
                    with when(abs(strides[order[at - 1] * MAX_OPERANDS + operand]) <= stride):
                        leave()
                    order[at] = order[at - 1]
                    at -= 1
                order[at] = axis
            leave()
    return order


def _allocate(entry: Value, rank: Value, sizes: Value, order: Value, own_strides: Value) -> Value:
    shape, strides, stride = scratch(I64, MAX_AXES), scratch(I64, MAX_AXES), var(entry[ITEMSIZE])
    for at in loop(rank):
        axis = order[at]
        shape[rank - 1 - axis], strides[rank - 1 - axis] = sizes[axis], stride
        own_strides[axis * MAX_OPERANDS] = stride
        stride.set(stride * maximum(sizes[axis], 1))
    return memory.new_array(entry[DTYPE], rank, shape, strides, stride)


def _merge_axes(
    job: Value, operands: Value, rank: Value, sizes: Value, strides: Value, order: Value
) -> None:
    axes, total = var(0), var(1)
    for axis in (0, 1):  # a job always has these two
        job[SIZES + axis] = 1
    for operand in loop(operands):
        _strides(job, 1)[operand] = 0
        is_output = operand >= job[PLAN].view(WORDS)[INPUTS]
        _strides(job, 0)[operand] = select(
            is_output, _entry(job[PLAN].view(WORDS), operand)[ITEMSIZE], 0
        )
    for at in loop(rank):
        size, own = sizes[order[at]], strides + order[at] * MAX_OPERANDS
        total.set(total * size)
        with when(size != 1):
            follows = var(axes > 0)
            for operand in loop(select(follows, operands, 0)):
                reach = _strides(job, axes - 1)[operand] * job[SIZES + axes - 1]
                follows.set(follows & (own[operand] == reach))
            for merges in either(follows):
                if merges:
                    job[SIZES + axes - 1] *= size
                else:
                    job[SIZES + axes] = size
                    for operand in loop(operands):
                        _strides(job, axes)[operand] = own[operand]
                    axes += 1
    job[AXES], job[TOTAL] = maximum(axes, 1), total


def _call(context: Value, args: Value, count: Value) -> Value:
    """A Python function of the operands. Those that it cannot take go to the reference kernel."""
    plan, job = objects.data(context, I64), scratch(I64, JOB_WORDS)
    inputs, outputs = plan[INPUTS], plan[OUTPUTS]
    with when(count != inputs):
        call("PyErr_BadArgument", None)
        finish(value_of(0, OBJECT))
    sizes, strides = scratch(I64, MAX_AXES), scratch(I64, MAX_AXES * MAX_OPERANDS)
    job[PLAN] = plan.view(I64)
    rank = _read_operands(plan, args, job, sizes, strides)
    order = _memory_order(inputs, rank, sizes, strides)

    result = var(0, OBJECT)
    with when(outputs > 1):
        result.set(call("PyTuple_New", OBJECT, outputs))
        with when(result == 0):
            finish(result)
    for operand in loop(inputs, inputs + outputs):
        array = _allocate(_entry(plan, operand), rank, sizes, order, strides + operand)
        with when(array == 0):
            call("Py_DecRef", None, result)
            finish(array)
        job[POINTERS + operand] = array[objects.DATA]
        for several in either(outputs > 1):
            if several:
                call("PyTuple_SetItem", I32, result, operand - inputs, array)
            else:
                result.set(array)

    _merge_axes(job, inputs + outputs, rank, sizes, strides, order)
    python = scratch(I64, 1)
    python[0] = 0
    units = divide_up(job[TOTAL], UNIT)
    call("run_parallel", None, symbol("elementwise_task"), job, units, UNIT * plan[COST], python)
    with when(python[0] != 0):
        call("PyEval_RestoreThread", None, python[0])
    return result


def functions() -> list[Function]:
    return [
        define("locate", [WORDS, I64, I64], I64, _locate),
        define("gather", [WORDS, I64, I64, I64, I64], None, _gather),
        define("elementwise_task", [WORDS, I64, I64], None, _task),
        define("elementwise_call", [OBJECT, pointer(OBJECT), I64], OBJECT, _call),
    ]
