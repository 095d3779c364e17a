"""The op table: a row for each op, in `tests/rows/<family>.py`, and the ways to run one.

`ops/test_table.py` holds the checks that every row gets. A reference never calls our code.
"""

import dataclasses
import importlib
import zlib
from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import numpy as np

import paddle

HALVES = ("float16", "bfloat16")
FLOATS = ("float64", "float32", *HALVES)
COMPLEXES = ("complex128", "complex64")
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
INEXACT = FLOATS + COMPLEXES
REALS = FLOATS + INTEGERS
NUMBERS = INEXACT + INTEGERS
ALL = (*NUMBERS, "bool")
UNARY = [([2, 3],), ([],), ([0, 3],)]
BINARY = [([2, 3], [2, 3]), ([4, 1], [5]), ([], [3]), ([], []), ([0, 3], [1, 3])]
TOLERANCE = {"float64": 1e-9, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
TOLERANCE |= {"complex128": 1e-9, "complex64": 2e-5}


@dataclasses.dataclass
class Op:
    """`call` takes tensors and `ref` arrays; each returns one result or a list of them.

    A case is a tuple of inputs. A list is a shape, to be filled from `domain` in the dtype under
    test; `Values` are given numbers in that dtype; an array is passed as it is, such as indices.
    """

    name: str
    call: Callable
    ref: Callable
    cases: list
    dtypes: tuple = ALL
    domain: tuple = (-3, 3)
    result: Callable | None = None  # input dtype -> result dtype or list of them; default: the same
    order: int = 2  # derivatives to check; 0 for none
    labels: tuple = ()  # positions of the inputs that, as in Paddle, are not differentiated
    tolerance: float = 1  # a factor on the usual one
    unknown_dims: bool = True  # False only where the number of results or the rank needs the sizes
    saves_unknown: bool = True  # False where an attribute of the saved op is one of the sizes


@dataclasses.dataclass
class Values:
    numbers: object


def to_float(dtype):
    return dtype if dtype in INEXACT else "float32"


def to_real(dtype):
    return {"complex64": "float32", "complex128": "float64"}.get(dtype, dtype)


def always(result):
    return lambda dtype: result


def rows():
    files = sorted(Path(__file__).with_name("rows").glob("*.py"))
    return [(f.stem, op) for f in files for op in importlib.import_module(f"rows.{f.stem}").OPS]


def numpy_dtype(dtype):
    return np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def is_inexact(array):
    return array.dtype.name in INEXACT


def widen(array):
    """Floats in 64 bits, for the reference."""
    if not is_inexact(array):
        return array
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def make_inputs(op, case, dtype):
    rng = np.random.default_rng(zlib.crc32(op.name.encode()))
    low, high = op.domain

    def make(item):
        if isinstance(item, Values):
            return np.array(item.numbers).astype(numpy_dtype(dtype))
        if not isinstance(item, list):
            return np.asarray(item)
        if dtype == "bool":
            return np.asarray(rng.random(item) < 0.5 if low <= 0 else np.ones(item, bool))
        if dtype in INTEGERS:
            least = int(np.ceil(max(low, 0) if dtype == "uint8" else low))
            return np.asarray(rng.integers(least, max(int(high), least) + 1, item)).astype(dtype)
        parts = rng.uniform(low, high, [2, *item])
        values = parts[0] + 1j * parts[1] if dtype in COMPLEXES else parts[0]
        return np.asarray(values).astype(numpy_dtype(dtype))

    return [make(item) for item in case]


def listed(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def as_array(value):
    """A tensor's or a fetched array's elements, with bfloat16 as itself."""
    array = value if isinstance(value, np.ndarray) else value.numpy()
    return array.view(ml_dtypes.bfloat16) if array.dtype == np.uint16 else array


def run(mode, function, arrays, differentiable=()):
    """`function` on tensors, in a mode: eager, static, unknown (no size known), jit or lazy."""
    if mode in ("eager", "jit", "lazy"):
        tensors = [
            paddle.to_tensor(a, stop_gradient=at not in differentiable)
            for at, a in enumerate(arrays)
        ]
        if mode != "eager":
            function = paddle.jit.to_static(function, full_graph=mode == "jit")
        return [as_array(x) for x in listed(function(*tensors))]
    paddle.enable_static()
    try:
        with paddle.static.program_guard(paddle.static.Program()):
            tensors = [
                paddle.static.data(
                    f"x{at}", [None] * a.ndim if mode == "unknown" else a.shape, a.dtype
                )
                for at, a in enumerate(arrays)
            ]
            for at in differentiable:
                tensors[at].stop_gradient = False
            results = listed(function(*tensors))
            feed = {f"x{at}": array for at, array in enumerate(arrays)}
            fetched = paddle.static.Executor().run(feed=feed, fetch_list=results)
    finally:
        paddle.disable_static()
    for x, array in zip(results, fetched, strict=True):  # what the shape rule promised
        assert x.dtype.name.lower() == as_array(array).dtype.name
        assert all(n in (-1, size) for n, size in zip(x.shape, array.shape, strict=True))
    return [as_array(array) for array in fetched]


def assert_close(got, want, dtype, factor=1):
    want = np.asarray(want)
    assert got.dtype.name == dtype
    assert got.shape == want.shape
    if dtype not in TOLERANCE:
        np.testing.assert_array_equal(got, want.astype(dtype))
        return
    tolerance = TOLERANCE[dtype] * factor
    finite = np.abs(want[np.isfinite(want)])
    with np.errstate(over="ignore"):
        rounded = widen(want.astype(numpy_dtype(dtype)))
    scale = min(float(finite.max(initial=0)), 100.0)
    np.testing.assert_allclose(
        widen(got), rounded, rtol=tolerance, atol=tolerance * max(scale, 0.1) / 4
    )


def reference(op, arrays):
    with np.errstate(all="ignore"):
        return [np.asarray(result) for result in listed(op.ref(*map(widen, arrays)))]


def check_results(op, dtype, got, arrays, factor=1):
    """Compare with the reference: values, shapes and dtypes."""
    want, dtypes = reference(op, arrays), listed(op.result(dtype) if op.result else dtype)
    dtypes = dtypes * len(want) if len(dtypes) == 1 else dtypes
    for result, expected, result_dtype in zip(got, want, dtypes, strict=True):
        # A float64 result of float32 inputs is no more exact than they are.
        slack = max(1, TOLERANCE.get(dtype, 0) / TOLERANCE.get(result_dtype, 1))
        assert_close(result, expected, result_dtype, op.tolerance * slack * factor)


def saved_dtype(op):
    return "float32" if "float32" in op.dtypes else op.dtypes[0]


def saved_cases(op):
    """The inputs on which a row goes through model files."""
    return [make_inputs(op, case, saved_dtype(op)) for case in op.cases]


def save(op, arrays, prefix, unknown=False):
    specs = [
        paddle.static.InputSpec([None] * a.ndim if unknown else a.shape, a.dtype.name, f"x{at}")
        for at, a in enumerate(arrays)
    ]
    call = paddle.jit.not_to_static(lambda *inputs: op.call(*inputs))
    paddle.jit.save(call, str(prefix), specs)


def serve(prefix, arrays):
    """A saved row's results from the predictor, before and after replays, and from `jit.load`."""
    from oarlock.compiler.plan import REPLAYED_FROM  # real Paddle imports this file too

    config = paddle.inference.Config(paddle_program(prefix), f"{prefix}.pdiparams")
    predictor = paddle.inference.create_predictor(config)
    inputs = [paddle.to_tensor(arrays[int(name[1:])]) for name in predictor.get_input_names()]
    first, *_, replayed = (predictor.run(inputs) for _ in range(REPLAYED_FROM))
    for results in (first, replayed, paddle.jit.load(str(prefix))(*inputs)):
        yield [as_array(y) for y in listed(results)]


def paddle_program(prefix):
    return next(f"{prefix}{s}" for s in (".json", ".pdmodel") if Path(f"{prefix}{s}").exists())
