"""Choosing the weights to prune, and masking them after each step."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.arrays import beside
from oarlock.core.modes import untraced
from oarlock.core.state import scoped
from oarlock.core.tensor import Array, Tensor, array_of, wrap
from oarlock.ops.define import check_choice
from oarlock.ops.define.writes import write
from paddle.incubate._weights import overwrite
from paddle.incubate.asp.utils import MaskAlgo, create_mask
from paddle.nn import Layer
from paddle.optimizer.optimizer import Optimizer, Pairs
from paddle.static.program import Program, default_main_program, program_guard, program_of

Pruning = Callable[[Array, int, int, MaskAlgo, str], tuple[Array, Array]]
ALGORITHMS = {algorithm.name.lower(): algorithm for algorithm in MaskAlgo}


def _prune(weight: Array, m: int, n: int, algorithm: MaskAlgo, name: str) -> tuple[Array, Array]:
    """Groups run along the inputs of a layer. One with fewer than `m` inputs is left whole."""
    if weight.ndim in (2, 4) and weight.shape[0 if weight.ndim == 2 else 1] < m:
        return weight, np.ones_like(weight)
    mask = create_mask(weight.T, algorithm, n, m).T
    return weight * mask, mask


_supported: dict[str, Pruning] = dict.fromkeys(["fc", "linear", "conv2d"], _prune)


def add_supported_layer(
    layer: Layer | type[Layer] | str, pruning_func: Pruning | None = None
) -> None:
    """Also prune the weights of this kind of layer, or those with this name.

    ``pruning_func(weight, m, n, algorithm, name)`` returns the pruned array and its mask.
    """
    if not isinstance(layer, str):
        kind = layer if isinstance(layer, type) else type(layer)
        layer = re.sub("(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", kind.__name__).lower()
    _supported[layer] = pruning_func or _prune


def _excluded(program: Program | None) -> list[str]:
    return vars(program or default_main_program()).setdefault("_unpruned", [])


def set_excluded_layers(param_names: Iterable[str], main_program: Program | None = None) -> None:
    """Never prune a parameter whose name contains one of these."""
    _excluded(main_program).extend([param_names] if isinstance(param_names, str) else param_names)


def reset_excluded_layers(main_program: Program | None = None) -> None:
    """Forget what `set_excluded_layers` was told."""
    _excluded(main_program).clear()


def _pruning_of(param: Tensor, program: Program | None) -> Pruning | None:
    if any(part in param.name for part in _excluded(program)):
        return None
    layer, _, kind = param.name.partition(".")
    names = [param.name, *([layer, layer.rpartition("_")[0]] if kind.startswith("w") else [])]
    return next((_supported[name] for name in names if name in _supported), None)


def _mask_of(param: Tensor) -> Tensor:
    """The parameter's mask, which is all ones until it is pruned."""
    if "_sparsity_mask" not in vars(param):
        with untraced():
            mask = wrap(beside(np.ones(param._shape, param.dtype.numpy), param._data))
        vars(param)["_sparsity_mask"] = mask
    return vars(param)["_sparsity_mask"]


def prune_model(
    model: Layer | Program,
    n: int = 2,
    m: int = 4,
    mask_algo: str = "mask_1d",
    with_mask: bool = True,
) -> dict[str, Array]:
    """Prune the weights of linear and 2-D convolution layers, and return their masks by name.

    If `with_mask`, an optimizer from `decorate` keeps the zeros.

    >>> layer = paddle.nn.Linear(8, 4)
    >>> _ = paddle.incubate.asp.prune_model(layer)
    >>> paddle.incubate.asp.calculate_density(layer.weight.numpy())
    0.5
    """
    check_choice("mask_algo", mask_algo, ALGORITHMS)
    if not isinstance(model, Layer | Program):
        raise TypeError(f"prune_model: expected a Layer or a Program, got {type(model).__name__}.")
    program, masks = model if isinstance(model, Program) else None, {}
    for param in model.all_parameters() if isinstance(model, Program) else model.parameters():
        if (prune := _pruning_of(param, program)) is not None:
            weight = np.array(array_of(param))
            pruned, masks[param.name] = prune(weight, m, n, ALGORITHMS[mask_algo], param.name)
            overwrite(param, pruned)
            if with_mask:
                overwrite(_mask_of(param), masks[param.name])
    return masks


class OptimizerWithSparsityGuarantee:
    """An optimizer that multiplies pruned weights by their masks after each step."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = optimizer

    def __getattr__(self, name: str) -> Any:
        if name == "_optimizer":  # as while it is unpickled
            raise AttributeError(name)
        return getattr(self._optimizer, name)

    def _masked(self) -> list[Tensor]:
        return [p for p in self._optimizer._all_parameters() if "_sparsity_mask" in vars(p)]

    def _mask(self, params: Iterable[Tensor]) -> None:
        with scoped(grad_enabled=False, autocast=None):
            for param in params:
                write(param, param * ops.cast(_mask_of(param), param.dtype))

    def step(self, *args: Any) -> Any:
        result = self._optimizer.step(*args)  # type: ignore[func-returns-value]
        self._mask(self._masked())
        return result

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameter_list: Any = None,
        no_grad_set: Any = None,
    ) -> Any:
        result = self._optimizer.minimize(loss, startup_program, parameter_list, no_grad_set)
        self._mask_after(result[1], program_of(loss))
        return result

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        pairs = [(param, grad) for param, grad in params_grads if grad is not None]
        result = self._optimizer.apply_gradients(pairs)
        self._mask_after(pairs, program_of(pairs[0][1]) if pairs else None)
        return result

    def _mask_after(self, pairs: Pairs, program: Program | None) -> None:
        if program is None:
            self._mask(self._masked())
        else:
            with program_guard(program):
                self._mask([p for p, _ in pairs if _pruning_of(p, program)])

    def state_dict(self) -> dict[str, Any]:
        """The optimizer's state, and each mask under ``<parameter name>.asp_mask``."""
        masks = {f"{param.name}.asp_mask": _mask_of(param) for param in self._masked()}
        return self._optimizer.state_dict() | masks

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self._optimizer.set_state_dict(
            {key: value for key, value in state_dict.items() if not key.endswith(".asp_mask")}
        )
        for param in self._optimizer._all_parameters():
            if (mask := state_dict.get(f"{param.name}.asp_mask")) is not None:
                overwrite(_mask_of(param), np.asarray(mask))

    load_state_dict = set_state_dict


def decorate(optimizer: Optimizer) -> OptimizerWithSparsityGuarantee:
    """Wrap an optimizer, so that weights that `prune_model` zeroes stay zero."""
    return OptimizerWithSparsityGuarantee(optimizer)
