"""The op types of gradient descent: plain, with momentum, and with a rate for each element."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.dtypes import widened
from oarlock.ops.define import Float32s, Strings, Tensor, check_choice, native
from oarlock.ops.linalg.norms import vector_norm
from oarlock.ops.math.clipping import as_number
from oarlock.ops.optimizers import updates
from oarlock.ops.optimizers.common import for_each, same_slots, stepped, updating


@native("sgd_", **updating("param", "master_param"))
def sgd_native(
    param: Tensor,
    learning_rate: Tensor,
    grad: Tensor,
    master_param: Tensor | None,
    multi_precision: bool = False,
) -> tuple[Tensor, Tensor | None]:
    def rule(weight: Tensor) -> Any:
        return [updates.sgd_op(weight, grad, 0.0, as_number(learning_rate))]

    return stepped(rule, param, grad, [], master_param, multi_precision)


@native("momentum_", **updating("param", "velocity", "master_param"))
def momentum_native(
    param: Tensor,
    grad: Tensor,
    velocity: Tensor,
    learning_rate: Tensor,
    master_param: Tensor | None,
    mu: float,
    use_nesterov: bool = False,
    regularization_method: str = "",
    regularization_coeff: float = 0.0,
    multi_precision: bool = False,
    rescale_grad: float = 1.0,
) -> tuple[Tensor, Tensor, Tensor | None]:
    check_choice("regularization_method", regularization_method, ("", "l2_decay"))
    decay = regularization_coeff if regularization_method else 0.0
    numbers = decay, as_number(learning_rate), mu, rescale_grad

    def rule(weight: Tensor) -> Any:
        return updates.momentum_op(weight, velocity, grad, *numbers, nesterov=bool(use_nesterov))

    return stepped(rule, param, grad, [velocity], master_param, multi_precision)


@native("merged_momentum_", **updating("param", "velocity", "master_param"))
def merged_momentum_native(
    param: list[Tensor],
    grad: list[Tensor],
    velocity: list[Tensor],
    learning_rate: list[Tensor],
    master_param: list[Tensor] | None,
    mu: float,
    use_nesterov: bool = False,
    regularization_method: Strings = (),
    regularization_coeff: Float32s = (),
    multi_precision: bool = False,
    rescale_grad: float = 1.0,
) -> tuple[list[Tensor], list[Tensor], list[Tensor] | None]:
    return for_each(
        momentum_native,
        *(param, grad, velocity, learning_rate, master_param, [mu], [use_nesterov]),
        regularization_method or [""],
        regularization_coeff or [0.0],
        [multi_precision],
        [rescale_grad],
    )


@native("lars_momentum_", **updating("param", "velocity", "master_param"))
def lars_momentum_native(
    param: list[Tensor],
    grad: list[Tensor],
    velocity: list[Tensor],
    learning_rate: list[Tensor],
    master_param: list[Tensor] | None,
    mu: float,
    lars_coeff: float = 0.001,
    lars_weight_decay: Float32s = (0.0005,),
    epsilon: float = 0.0,
    multi_precision: bool = False,
    rescale_grad: float = 1.0,
) -> tuple[list[Tensor], list[Tensor], list[Tensor] | None]:
    """Momentum whose rate is scaled to the norm of each parameter that decays."""

    def step(p: Tensor, g: Tensor, v: Tensor, rate: Any, master: Any, decay: float) -> Any:
        def rule(weight: Tensor) -> Any:
            wide, scaled = (ops.cast(x, widened(x.dtype)) for x in (weight, g))
            scaled, local = scaled * rescale_grad, as_number(rate)
            if decay > 0:
                size, length = vector_norm(wide), vector_norm(scaled)
                trust = lars_coeff * size / (length + decay * size + epsilon)
                local = local * ops.where((size > 0) & (length > 0), trust, 1.0)
            moved = mu * v + local * (scaled + decay * wide)
            return wide - moved, moved

        return stepped(rule, p, g, [v], master, multi_precision)

    decays = lars_weight_decay or [0.0]
    return for_each(step, param, grad, velocity, learning_rate, master_param, decays)


@native(
    "asgd_",
    slots=same_slots("param", "grad", "learning_rate", "d", "y", "n", "master_param"),
    **updating("param", "d", "y", "master_param", camel_case=False),
)
def asgd_native(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    d: Tensor,
    y: Tensor,
    n: Tensor,
    master_param: Tensor | None,
    multi_precision: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """`d` is the sum of the last `n` gradients, and `y` the oldest of them."""

    def rule(weight: Tensor) -> Any:
        return updates.asgd_op(weight, d, y, grad, 0.0, as_number(learning_rate) / as_number(n))

    return stepped(rule, param, grad, [d, y], master_param, multi_precision)


@native(
    "rprop_",
    slots=same_slots(
        "param", "grad", "prev", "learning_rate", "master_param", "learning_rate_range", "etas"
    ),
    **updating("param", "prev", "learning_rate", "master_param", camel_case=False),
)
def rprop_native(
    param: Tensor,
    grad: Tensor,
    prev: Tensor,
    learning_rate: Tensor,
    master_param: Tensor | None,
    learning_rate_range: Tensor,
    etas: Tensor,
    multi_precision: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    numbers = learning_rate_range[0], learning_rate_range[1], etas[0], etas[1]

    def rule(weight: Tensor) -> Any:
        return updates.rprop_op(weight, prev, learning_rate, grad, 0.0, *numbers)

    return stepped(rule, param, grad, [prev, learning_rate], master_param, multi_precision)


@native("adagrad_", **updating("param", "moment", "master_param"))
def adagrad_native(
    param: Tensor,
    grad: Tensor,
    moment: Tensor,
    learning_rate: Tensor,
    master_param: Tensor | None,
    epsilon: float = 1e-6,
    multi_precision: bool = False,
) -> tuple[Tensor, Tensor, Tensor | None]:
    def rule(weight: Tensor) -> Any:
        return updates.adagrad_op(weight, moment, grad, 0.0, as_number(learning_rate), epsilon)

    return stepped(rule, param, grad, [moment], master_param, multi_precision)


@native(results=("ParamOut", "MomentOut"))
def decayed_adagrad_native(
    param: Tensor,
    grad: Tensor,
    moment: Tensor,
    learning_rate: Tensor,
    decay: float = 0.95,
    epsilon: float = 1e-6,
) -> tuple[Tensor, Tensor]:
    def rule(weight: Tensor) -> Any:
        rate = as_number(learning_rate)
        return updates.decayed_adagrad_op(weight, moment, grad, rate, decay, epsilon)

    with ops.no_grad():
        return stepped(rule, param, grad, [moment])[:-1]


@native("adadelta_", **updating("param", "avg_squared_grad", "avg_squared_update", "master_param"))
def adadelta_native(
    param: Tensor,
    grad: Tensor,
    avg_squared_grad: Tensor,
    avg_squared_update: Tensor,
    learning_rate: Tensor,
    master_param: Tensor | None,
    rho: float = 0.95,
    epsilon: float = 1e-6,
    multi_precision: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    state = avg_squared_grad, avg_squared_update

    def rule(weight: Tensor) -> Any:
        rate = as_number(learning_rate)
        return updates.adadelta_op(weight, *state, grad, 0.0, rate, rho, epsilon)

    return stepped(rule, param, grad, state, master_param, multi_precision)


@native("rmsprop_", **updating("param", "moment", "mean_square", "mean_grad", "master_param"))
def rmsprop_native(
    param: Tensor,
    mean_square: Tensor,
    grad: Tensor,
    moment: Tensor,
    learning_rate: Tensor,
    mean_grad: Tensor | None,
    master_param: Tensor | None,
    epsilon: float = 1e-10,
    decay: float = 0.9,
    momentum: float = 0.0,
    centered: bool = False,
    multi_precision: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None]:
    if centered and mean_grad is None:
        raise ValueError("centered needs mean_grad.")
    mean = 0.0 if mean_grad is None else mean_grad
    numbers = 0.0, as_number(learning_rate), decay, momentum, epsilon

    def rule(weight: Tensor) -> Any:
        return updates.rmsprop_op(
            weight, moment, mean_square, mean, grad, *numbers, center=bool(centered)
        )

    state = moment, mean_square, mean_grad
    return stepped(rule, param, grad, state, master_param, multi_precision)


@native(results=("ParamOut", "SquaredAccumOut", "LinearAccumOut"))
def ftrl_native(
    param: Tensor,
    squared_accumulator: Tensor,
    linear_accumulator: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    l1: float = 0.0,
    l2: float = 0.0,
    lr_power: float = -0.5,
) -> tuple[Tensor, Tensor, Tensor]:
    state = squared_accumulator, linear_accumulator

    def rule(weight: Tensor) -> Any:
        return updates.ftrl_op(weight, *state, grad, as_number(learning_rate), l1, l2, -lr_power)

    with ops.no_grad():
        return stepped(rule, param, grad, state)[:-1]
