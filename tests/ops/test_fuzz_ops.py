"""Every row of the op table on odd sizes, strides and indices. `make fuzz` adds guard pages.

An op may refuse such inputs. If it takes them, their layout must not change its results.
"""

import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from table import as_array, assert_close, listed, make_inputs, rows, widen

import paddle
from oarlock.cpu import runtime

SIZES = [0, 1, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 33, 65]
WILD = [-1, -2, 100, -100]
REFUSALS = (ValueError, IndexError, TypeError, RuntimeError, ArithmeticError, AssertionError)


def resized(case, rng):
    """Sizes that were equal stay equal, so that most ops still take the case."""
    shapes = [item for item in case if isinstance(item, list)]
    sizes = {n: int(rng.choice(SIZES)) if rng.random() < 0.6 else n for s in shapes for n in s}
    new = [[sizes[n] for n in item] if isinstance(item, list) else item for item in case]
    return new if all(np.prod(s) <= 20_000 for s in new if isinstance(s, list)) else case


def with_wild_index(array, rng):
    if array.dtype.name in ("int32", "int64") and array.size and rng.random() < 0.3:
        array = array.copy()
        array.flat[rng.integers(array.size)] = rng.choice(WILD)
    return array


def oddly_laid_out(array, rng):
    """A tensor equal to `array` whose axes are permuted, reversed and spread out in memory."""
    order, steps = rng.permutation(array.ndim), rng.choice([1, 1, -1, 2, -3], array.ndim)
    moved = array.transpose(order)
    index = tuple(slice(None, None, int(step)) for step in steps)
    sizes = [max(0, (n - 1) * abs(step) + 1) for n, step in zip(moved.shape, steps)]
    base = np.zeros(sizes, array.dtype)
    base[index] = moved
    return paddle.to_tensor(base)[(*index, ...)].transpose(np.argsort(order).tolist())


def outcome(op, tensors):
    inexact = [x for x in tensors if op.order and x.dtype.is_floating_point]
    for x in inexact:
        x.stop_gradient = False
    try:
        results = listed(op.call(*tensors))
        if flowing := [y for y in results if not y.stop_gradient]:
            paddle.grad(flowing, inexact, allow_unused=True)
    except REFUSALS:
        return None
    return [as_array(y) for y in results]


def test_odd_inputs(request):
    taken = 0
    for family, op in rows():
        rng = np.random.default_rng([zlib.crc32(op.name.encode()), request.config.option.seed])
        for _ in range(request.config.option.fuzz_rounds):
            case = resized(op.cases[rng.integers(len(op.cases))], rng)
            dtype = "float32" if "float32" in op.dtypes and rng.random() < 0.7 else op.dtypes[0]
            arrays = make_inputs(op, case, dtype)
            arrays = [with_wild_index(a, rng) if a is b else a for a, b in zip(arrays, case)]
            try:
                plain = outcome(op, [*map(paddle.to_tensor, arrays)])
                odd = outcome(op, [oddly_laid_out(array, rng) for array in arrays])
                for got, want in zip(odd or (), plain or ()):
                    assert_close(got, widen(want), want.dtype.name, 100 * op.tolerance)
                taken += bool(plain and odd)
            except Exception as error:
                error.add_note(f"{family}-{op.name} on {dtype} {case}")
                raise
    assert taken > len(rows()) * request.config.option.fuzz_rounds / 2


@pytest.mark.skipif(sys.platform != "linux" or not runtime.is_available(), reason="needs mmap")
@pytest.mark.parametrize("side, position", [("after", 5), ("before", -1)])
def test_guard_pages_catch_one_element_too_far(side, position):
    code = f"""if True:
        import guard_pages, numpy as np
        guard_pages.install({side!r})
        from oarlock.codegen.language import F32, I64, pointer
        from oarlock.cpu.runtime import arguments, kernel

        @kernel
        def touch():
            x, at = arguments(pointer(F32), I64)
            x[at] = 1.0

        touch()(x := np.zeros(5, "float32"), 0), touch()(x, 4)
        print("inside", flush=True)
        touch()(x, {position})
    """
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[1], capture_output=True
    )
    assert (done.stdout, done.returncode) == (b"inside\n", -11)
