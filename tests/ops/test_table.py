"""The checks that every row of the op table gets."""

import numpy as np
import pytest
from table import (
    COMPLEXES,
    INEXACT,
    as_array,
    assert_close,
    check_results,
    is_inexact,
    listed,
    make_inputs,
    reference,
    rows,
    run,
    widen,
)

import paddle

ROWS = rows()
each_op = pytest.mark.parametrize("op", [pytest.param(op, id=f"{f}-{op.name}") for f, op in ROWS])
each_differentiable_op = pytest.mark.parametrize(
    "op", [pytest.param(op, id=f"{f}-{op.name}") for f, op in ROWS if op.order]
)


def modes(op):
    return ["eager", "static", "jit", "lazy", *["unknown"] * op.unknown_dims]


def noting(check, *context):
    try:
        check()
    except Exception as error:
        error.add_note(f"while checking {context}")
        raise


@each_op
def test_values(op):
    def check():
        check_results(op, dtype, run(mode, op.call, arrays), arrays)

    for dtype in op.dtypes:
        for case in op.cases:
            arrays = make_inputs(op, case, dtype)
            for mode in modes(op):
                noting(check, dtype, mode, case)


@each_op
def test_strided_inputs_give_the_same_and_are_left_alone(op):
    for dtype in op.dtypes[:2]:
        for case in op.cases:
            arrays = make_inputs(op, case, dtype)
            bases = [paddle.to_tensor(np.stack([a.T, a.T], -1)) for a in arrays]
            views = [x.unbind(-1)[1].transpose(list(range(x.ndim - 1))[::-1]) for x in bases]
            got = [as_array(x) for x in listed(op.call(*views))]
            for result, plain in zip(got, run("eager", op.call, arrays), strict=True):
                assert_close(result, widen(plain), plain.dtype.name, op.tolerance)
            for view, array in zip(views, arrays):
                np.testing.assert_array_equal(widen(as_array(view)), widen(array))


def weights_like(arrays, seed):
    rng = np.random.default_rng(seed)
    parts = [rng.integers(1, 9, [2, *a.shape]) / 4 for a in arrays]  # exact in every dtype
    return [
        np.asarray(p[0] + 1j * p[1] if a.dtype.kind == "c" else p[0]) for p, a in zip(parts, arrays)
    ]


def finite_differences(function, arrays, positions, weights):
    """Gradients of the weighted results. A complex one has the slopes along both parts."""

    def loss(at, index, step):
        moved = [array.copy() for array in arrays]
        moved[at][index] += step
        pairs = zip(function(moved), weights, strict=True)
        return sum((w.conj() * y).real.sum() for y, w in pairs if is_inexact(y))

    grads = []
    for at in positions:
        grads.append(np.zeros_like(arrays[at]))
        for index in np.ndindex(arrays[at].shape):
            for unit in (1, 1j) if arrays[at].dtype.kind == "c" else (1,):
                rise = loss(at, index, 1e-6 * unit) - loss(at, index, -1e-6 * unit)
                grads[-1][index] += unit * rise / 2e-6
    return grads


def gradient_of(call, positions, weights):
    def gradient(*tensors):
        results = listed(call(*tensors))
        pairs = [(y, w) for y, w in zip(results, weights, strict=True) if not y.stop_gradient]
        seeds = [paddle.to_tensor(w).astype(y.dtype) for y, w in pairs]
        wanted = [tensors[at] for at in positions]
        grads = [None] * len(wanted)
        if pairs:
            outputs = [y for y, _ in pairs]
            grads = paddle.grad(outputs, wanted, seeds, create_graph=True, allow_unused=True)
        return [paddle.zeros_like(x) if g is None else g for x, g in zip(wanted, grads)]

    return gradient


def smooth_cases(op, dtype):
    """Cases with random inputs: given values are often ties, where differences say nothing."""
    for case in op.cases:
        drawn = [at for at, item in enumerate(case) if isinstance(item, list)]
        if positions := [at for at in drawn if at not in op.labels]:
            yield case, make_inputs(op, case, dtype), positions


@each_differentiable_op
def test_gradients(op):
    def check():
        got = run(mode, gradient_of(op.call, positions, weights), arrays, positions)
        for result, expected in zip(got, want, strict=True):
            assert_close(result, expected, dtype, op.tolerance * (2e3 if exact else 4))

    for dtype in (dtype for dtype in op.dtypes if dtype in INEXACT):
        exact = dtype in ("float64", "complex128")
        for case, arrays, positions in smooth_cases(op, dtype):
            wide = [widen(array) for array in arrays]
            weights = weights_like(reference(op, arrays), 0)
            if exact or not {"float64", "complex128"} & set(op.dtypes):
                want = finite_differences(lambda a: reference(op, a), wide, positions, weights)
            else:  # rounded inputs may tie, so follow the 64-bit gradient that is checked above
                want = run("eager", gradient_of(op.call, positions, weights), wide, positions)
            for mode in modes(op) if exact else ["eager"]:
                noting(check, dtype, mode, case)


@each_differentiable_op
def test_higher_gradients(op):
    """Each order against differences of the order below, eagerly and through a traced function."""

    def check():
        got = run("eager", gradient_of(function, positions, weights), arrays, positions)
        for result, expected in zip(got, want, strict=True):
            assert_close(result, expected, dtype, op.tolerance * 1e4)

    for dtype in (dtype for dtype in op.dtypes if dtype in ("float64", COMPLEXES[0])):
        for case, arrays, positions in list(smooth_cases(op, dtype))[:2]:
            first = weights_like(reference(op, arrays), 0)
            traced = paddle.jit.to_static(op.call, full_graph=True)
            functions = [gradient_of(call, positions, first) for call in (op.call, traced)]
            for order in range(2, op.order + 1):
                weights = weights_like([arrays[at] for at in positions], order)
                below = lambda a: run("eager", functions[0], a, positions)  # noqa: B023, E731
                want = finite_differences(below, arrays, positions, weights)
                for function in functions:  # noqa: B007
                    noting(check, dtype, order, case)
                functions = [gradient_of(function, positions, weights) for function in functions]
