"""The op types of Adam and its relatives. Gradients are dense, so `lazy_mode` is a hint."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.core.dtypes import widened
from oarlock.ops.define import FloatScalar, Int64, Tensor, native
from oarlock.ops.linalg.norms import vector_norm
from oarlock.ops.math.clipping import as_number
from oarlock.ops.optimizers import updates
from oarlock.ops.optimizers.common import for_each, same_slots, stepped, updating

NUMBER_INPUTS = {"beta1": "Beta1Tensor", "beta2": "Beta2Tensor", "epsilon": "EpsilonTensor"}
ADAM = updating(
    "param", "moment1", "moment2", "moment2_max", "beta1_pow", "beta2_pow", "master_param"
)
NADAM_STATE = "momentum_decay_pow", "beta2_pow", "mu_product", "moment1", "moment2"
RADAM_STATE = "beta1_pow", "beta2_pow", "rho", "moment1", "moment2"


def _corrections(beta1_pow: Tensor, beta2_pow: Tensor) -> tuple[Tensor, Tensor]:
    """The biases of the mean and of the root mean square."""
    return 1 - as_number(beta1_pow), ops.sqrt(1 - as_number(beta2_pow))


@native("adamw_", tensors=NUMBER_INPUTS, **ADAM)
def adamw_native(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    moment2_max: Tensor | None,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master_param: Tensor | None,
    skip_update: Tensor | None,
    beta1: FloatScalar = 0.9,
    beta2: FloatScalar = 0.999,
    epsilon: FloatScalar = 1e-8,
    lr_ratio: float = 1.0,
    coeff: float = 0.01,
    with_decay: bool = False,
    lazy_mode: bool = False,
    min_row_size_to_use_multithread: Int64 = 1000,
    multi_precision: bool = False,
    use_global_beta_pow: bool = False,
    amsgrad: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor, Tensor, Tensor | None]:
    """With `use_global_beta_pow`, the caller advances the powers."""
    if amsgrad and moment2_max is None:
        raise ValueError("amsgrad needs moment2_max.")
    beta1, beta2, epsilon, rate = map(as_number, (beta1, beta2, epsilon, learning_rate))
    rate, (bias, root) = rate * lr_ratio, _corrections(beta1_pow, beta2_pow)
    shrink = 1 - rate * coeff if with_decay else 1.0
    rest = grad, 0.0, shrink, rate * (root / bias), beta1, beta2, epsilon * root
    powers = (None, None) if use_global_beta_pow else (beta1_pow * beta1, beta2_pow * beta2)

    def rule(weight: Tensor) -> Any:
        if amsgrad:
            return *updates.amsgrad_op(weight, moment1, moment2, moment2_max, *rest), *powers
        return *updates.adam_op(weight, moment1, moment2, *rest), None, *powers

    state = moment1, moment2, moment2_max, beta1_pow, beta2_pow
    return stepped(rule, param, grad, state, master_param, multi_precision, skip_update)


@native("adam_", tensors=NUMBER_INPUTS, **ADAM)
def adam_native(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    moment2_max: Tensor | None,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master_param: Tensor | None,
    skip_update: Tensor | None,
    beta1: FloatScalar = 0.9,
    beta2: FloatScalar = 0.999,
    epsilon: FloatScalar = 1e-8,
    lazy_mode: bool = False,
    min_row_size_to_use_multithread: Int64 = 1000,
    multi_precision: bool = False,
    use_global_beta_pow: bool = False,
    amsgrad: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor, Tensor, Tensor | None]:
    return adamw_native(
        *(param, grad, learning_rate, moment1, moment2, moment2_max, beta1_pow, beta2_pow),
        *(master_param, skip_update, beta1, beta2, epsilon),
        multi_precision=multi_precision,
        use_global_beta_pow=use_global_beta_pow,
        amsgrad=amsgrad,
    )


@native("merged_adam_", **ADAM)
def merged_adam_native(
    param: list[Tensor],
    grad: list[Tensor],
    learning_rate: list[Tensor],
    moment1: list[Tensor],
    moment2: list[Tensor],
    moment2_max: list[Tensor] | None,
    beta1_pow: list[Tensor],
    beta2_pow: list[Tensor],
    master_param: list[Tensor] | None,
    beta1: FloatScalar = 0.9,
    beta2: FloatScalar = 0.999,
    epsilon: FloatScalar = 1e-8,
    multi_precision: bool = False,
    use_global_beta_pow: bool = False,
    amsgrad: bool = False,
) -> tuple[
    list[Tensor],
    list[Tensor],
    list[Tensor],
    list[Tensor] | None,
    list[Tensor],
    list[Tensor],
    list[Tensor] | None,
]:
    def step(*tensors: Any) -> Any:
        return adam_native(*tensors, **options)

    options: dict[str, Any] = {
        "beta1": beta1,
        "beta2": beta2,
        "epsilon": epsilon,
        "amsgrad": amsgrad,
    }
    options |= {"multi_precision": multi_precision, "use_global_beta_pow": use_global_beta_pow}
    state = moment1, moment2, moment2_max, beta1_pow, beta2_pow
    return for_each(step, param, grad, learning_rate, *state, master_param, None)


@native("adamax_", **updating("param", "moment", "inf_norm", "master_param"))
def adamax_native(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment: Tensor,
    inf_norm: Tensor,
    beta1_pow: Tensor,
    master_param: Tensor | None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    multi_precision: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    def rule(weight: Tensor) -> Any:
        rate = as_number(learning_rate) / (1 - as_number(beta1_pow))
        return updates.adamax_op(weight, moment, inf_norm, grad, 0.0, rate, beta1, beta2, epsilon)

    return stepped(rule, param, grad, [moment, inf_norm], master_param, multi_precision)


@native(
    "lamb_", **updating("param", "moment1", "moment2", "beta1_pow", "beta2_pow", "master_param")
)
def lamb_native(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master_param: Tensor | None,
    skip_update: Tensor | None,
    weight_decay: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    always_adapt: bool = False,
    multi_precision: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None, Tensor | None]:
    def rule(weight: Tensor) -> Any:
        rate, (bias, root) = as_number(learning_rate), _corrections(beta1_pow, beta2_pow)
        moments = updates.lamb_moments_op(moment1, moment2, grad, beta1, beta2)
        direction = updates.lamb_direction_op(
            weight, *moments, weight_decay, root / bias, epsilon * root
        )
        if weight_decay > 0 or always_adapt:
            size, length = (vector_norm(ops.cast(x, widened(x.dtype))) for x in (weight, direction))
            rate = rate * updates.trust_ratio(size, length)
        moved = updates.sgd_op(weight, direction, 0.0, rate)
        return moved, *moments, beta1_pow * beta1, beta2_pow * beta2

    state = moment1, moment2, beta1_pow, beta2_pow
    return stepped(rule, param, grad, state, master_param, multi_precision, skip_update)


@native(
    "nadam_",
    slots=same_slots("param", "grad", "learning_rate", *NADAM_STATE, "master_param"),
    **updating("param", *NADAM_STATE, "master_param", camel_case=False),
)
def nadam_native(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    momentum_decay_pow: Tensor,
    beta2_pow: Tensor,
    mu_product: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    master_param: Tensor | None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    momentum_decay: float = 0.004,
    multi_precision: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor | None]:
    def rule(weight: Tensor) -> Any:
        power, second = momentum_decay_pow * updates.NADAM_BASE, beta2_pow * beta2
        mu, next_mu = updates.nadam_momenta(power, beta1, momentum_decay)
        product, root = mu_product * mu, ops.sqrt(1 - second)
        rates = updates.nadam_rates(as_number(learning_rate) * root, mu, next_mu, product)
        weight, *moments = updates.nadam_op(
            weight, moment1, moment2, grad, 0.0, *rates, beta1, beta2, epsilon * root
        )
        return weight, power, second, product, *moments

    state = momentum_decay_pow, beta2_pow, mu_product, moment1, moment2
    return stepped(rule, param, grad, state, master_param, multi_precision)


@native(
    "radam_",
    slots=same_slots("param", "grad", "learning_rate", *RADAM_STATE, "master_param"),
    **updating("param", *RADAM_STATE, "master_param", camel_case=False),
)
def radam_native(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    rho: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    master_param: Tensor | None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    multi_precision: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor | None]:
    def rule(weight: Tensor) -> Any:
        first, second = beta1_pow * beta1, beta2_pow * beta2
        lag = updates.radam_lag(rho, beta2, second)
        limit = 2 / (1 - ops.full_like(lag, beta2)) - 1
        rate, length = as_number(learning_rate) / (1 - first), limit - 2 * lag
        damped = rate * updates.radam_damping(length, limit, second)
        given = weight, moment1, moment2, grad, 0.0
        warm, *moments = updates.radam_warmup_op(*given, rate, beta1, beta2)
        adapted = updates.adam_op(*given, 1.0, damped, beta1, beta2, epsilon)[0]
        return ops.where(length <= 5, warm, adapted), first, second, lag, *moments

    state = beta1_pow, beta2_pow, rho, moment1, moment2
    return stepped(rule, param, grad, state, master_param, multi_precision)
