"""The op table on the GPU: values against each row's reference, and gradients against the CPU's."""

import numpy as np
import pytest
from ops.test_table import each_op, gradient_of, noting, reference, smooth_cases, weights_like
from table import TOLERANCE, as_array, assert_close, listed, make_inputs, run, widen

import paddle


def eagerly(function, arrays, differentiable=(), strided=False):
    """On tensors, which may be strided. Every result must be on the GPU."""
    tensors = [paddle.to_tensor(np.stack([a.T, a.T], -1) if strided else a) for a in arrays]
    if strided:
        tensors = [x.unbind(-1)[1].transpose(list(range(x.ndim - 1))[::-1]) for x in tensors]
    for at in differentiable:
        tensors[at].stop_gradient = False
    results = listed(function(*tensors))
    assert all(y.place.is_gpu_place() for y in results)
    return [as_array(y) for y in results]


@each_op
def test_values(op):
    def check(compute):
        dtypes = listed(op.result(dtype) if op.result else dtype)
        dtypes = dtypes * len(want) if len(dtypes) == 1 else dtypes
        for result, expected, result_dtype in zip(compute(), want, dtypes, strict=True):
            slack = max(1, TOLERANCE.get(dtype, 0) / TOLERANCE.get(result_dtype, 1))
            assert_close(result, expected, result_dtype, op.tolerance * slack)

    for dtype in op.dtypes:
        for case in op.cases:
            arrays = make_inputs(op, case, dtype)
            want = reference(op, arrays)
            ways = {"eager": lambda: eagerly(op.call, arrays)}
            if dtype == usual(op):
                ways["strided"] = lambda: eagerly(op.call, arrays, strided=True)
                for mode in ("unknown" if op.unknown_dims else "static", "lazy"):
                    ways[mode] = lambda mode=mode: run(mode, op.call, arrays)
            for way, compute in ways.items():
                noting(lambda: check(compute), dtype, way, case)


def usual(op):
    return "float32" if "float32" in op.dtypes else op.dtypes[0]


@each_op
def test_gradients(op):
    if not op.order:
        pytest.skip("it has none")
    dtype = usual(op)
    for _, arrays, positions in smooth_cases(op, dtype):
        gradient = gradient_of(op.call, positions, weights_like(reference(op, arrays), 0))
        with paddle.device("cpu"):
            want = run(
                "eager",
                gradient,
                [widen(a) for a in arrays] if "float64" in op.dtypes else arrays,
                positions,
            )
        for result, expected in zip(eagerly(gradient, arrays, positions), want, strict=True):
            assert_close(result, widen(expected), dtype, op.tolerance * 4)
