"""Whole Jacobians of first, second and third order, against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from oarlock.core.places import PlaceLike, on
from oarlock.core.tensor import Array, Tensor
from oarlock.core.trees import tree_leaves
from op_test import numeric
from op_test.utils import dygraph_guard, static_guard
from paddle import static


def _random(x: Tensor) -> Array:
    return np.asarray(np.random.random(x.shape)).astype(x.dtype.numpy)


def _placeholders(ys: Sequence[Tensor], prefix: str) -> list[Tensor]:
    return [static.data(f"{prefix}@{at}", y.shape, y.dtype) for at, y in enumerate(ys)]


def _check(
    order: int,
    x: Any,
    y: Any,
    x_init: Any,
    y_grads: Any,
    place: PlaceLike,
    program: static.Program | None,
    eps: float,
    atol: float,
    rtol: float,
    raise_exception: bool,
) -> bool:
    xs, ys = tree_leaves(x), tree_leaves(y)
    arrays = [*map(_random, xs)] if x_init is None else [*map(np.asarray, tree_leaves(x_init))]
    feed = {x.name: array for x, array in zip(xs, arrays, strict=True)}
    program = program or static.default_main_program()
    for x in xs:
        x.stop_gradient = False
    with static_guard(), static.program_guard(program):
        for level in range(1, order):
            given = level == 1 and y_grads is not None
            seeds = tree_leaves(y_grads) if given else _placeholders(ys, f"seed{level}")
            for seed in seeds:
                seed.stop_gradient = False
                feed[seed.name] = _random(seed)
            ys = [grad for grad in static.gradients(ys, xs, seeds) if grad is not None]
            xs = [*xs, *seeds]
        picks = _placeholders(ys, "pick")
        grads = static.gradients(ys, xs, picks)
        grads = [paddle.zeros_like(x) if grad is None else grad for x, grad in zip(xs, grads)]
    executor = static.Executor(place)
    zeros = {pick.name: np.zeros(pick.shape, pick.dtype.numpy) for pick in picks}

    def slopes(name: str, index: tuple[int, ...]) -> list[Array]:
        ends = []
        for step in (eps, -eps):
            moved = feed[name].copy()
            moved[index] += step
            ends.append(executor.run(program, feed | {name: moved}, ys))
        return [(high - low) / (2 * eps) for high, low in zip(*ends)]

    columns = [[slopes(x.name, index) for index in np.ndindex(*x.shape)] for x in xs]
    for at, pick in enumerate(picks):
        for index in np.ndindex(*pick.shape):
            unit = zeros[pick.name].copy()
            unit[index] = 1
            rows = executor.run(program, feed | zeros | {pick.name: unit}, grads)
            for x, row, column in zip(xs, rows, columns):
                want = [slope[at][index] for slope in column]
                if np.allclose(numeric.widened(row).ravel(), want, rtol, atol):
                    continue
                if raise_exception:
                    raise RuntimeError(
                        f"the derivative of order {order} of output {at} at {list(index)} for "
                        f"{x.name} is {row.ravel()}, but differences give {np.array(want)}."
                    )
                return False
    return True


def grad_check(
    x: Any,
    y: Any,
    x_init: Any = None,
    place: PlaceLike = None,
    program: static.Program | None = None,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Check the Jacobian of `y` for the inputs `x` of a Program."""
    return _check(1, x, y, x_init, None, place, program, eps, atol, rtol, raise_exception)


def _static_check(order: int) -> Callable[..., bool]:
    def check(
        x: Any,
        y: Any,
        x_init: Any = None,
        y_grads: Any = None,
        place: PlaceLike = None,
        program: static.Program | None = None,
        eps: float = 1e-6,
        atol: float = 1e-5,
        rtol: float = 1e-3,
        raise_exception: bool = True,
    ) -> bool:
        """Check the Jacobian of the gradients of `y`, for the inputs `x` and for the cotangents."""
        return _check(
            order, x, y, x_init, y_grads, place, program, eps, atol, rtol, raise_exception
        )

    return check


def _eager_check(order: int) -> Callable[..., bool]:
    def check(
        func: Callable[[list[Tensor]], Any],
        x: Any,
        y: Any,
        x_init: Any = None,
        place: PlaceLike = None,
        program: static.Program | None = None,
        atol: float = 1e-5,
        rtol: float = 1e-3,
        raise_exception: bool = True,
    ) -> bool:
        """Check that `func` of a list of tensors has the same higher gradients as `y` has."""
        xs, ys = tree_leaves(x), tree_leaves(y)
        arrays = [*map(_random, xs)] if x_init is None else tree_leaves(x_init)
        weights = [[_random(t) for t in (xs if level else ys)] for level in range(order)]
        program = program or static.default_main_program()
        with static_guard(), static.program_guard(program):
            feed = {x.name: array for x, array in zip(xs, arrays, strict=True)}
            for x in xs:
                x.stop_gradient = False
            ys = program._tracer.retaped(ys, xs)
            want = static.Executor(place).run(program, feed, _repeated(ys, xs, weights))
        with dygraph_guard(), on(place):
            inputs = [paddle.to_tensor(array, stop_gradient=False) for array in arrays]
            got = [g.numpy() for g in _repeated(tree_leaves(func(inputs)), inputs, weights)]
        same = all(np.allclose(a, b, rtol, atol) for a, b in zip(got, want))
        if raise_exception and not same:
            raise RuntimeError(f"gradients of order {order} are {got}, but {want} in the Program.")
        return same

    return check


def _repeated(ys: list[Tensor], xs: list[Tensor], weights: list[list[Array]]) -> list[Tensor]:
    for arrays in weights:
        seeds = [paddle.to_tensor(array) for array in arrays]
        grads = paddle.grad(ys, xs, seeds, create_graph=True, allow_unused=True)
        ys = [paddle.zeros_like(x) if grad is None else grad for x, grad in zip(xs, grads)]
    return ys


double_grad_check, triple_grad_check = _static_check(2), _static_check(3)
double_grad_check_for_dygraph, triple_grad_check_for_dygraph = _eager_check(2), _eager_check(3)
