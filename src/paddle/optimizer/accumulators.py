"""The private protocol by which libraries subclass an optimizer, or reach into its state.

A subclass makes state in `_create_accumulators` with `_add_accumulator`, and steps one parameter in
`_append_optimize_op`. A step goes through these hooks only if one of them has been replaced, and
the state is the same `Slots` either way.
"""

from __future__ import annotations

import collections
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Tensor, edge_of, wrap
from oarlock.ops.define.writes import write
from paddle.optimizer.lr import LRScheduler
from paddle.optimizer.state import EAGER, Slots, fill
from paddle.static.program import default_main_program

if TYPE_CHECKING:
    from paddle.optimizer.optimizer import Group, Optimizer, Pairs

HOOKS = (
    "_add_moments_pows",
    "_append_optimize_op",
    "_apply_optimize",
    "_create_accumulators",
    "_create_optimization_pass",
    "_create_param_lr",
    "_finish_update",
    "_global_learning_rate",
)
_hooks_of = operator.attrgetter(*HOOKS)


def _params_in(given: Any) -> Any:
    return given["params"] if isinstance(given, dict) else given


class Accumulators:
    """The part of `Optimizer` that has Paddle's private names."""

    # What it uses of the rest.
    _slots: dict[Tensor, Slots]
    _slot_names: Sequence[str]
    _counter_names: Sequence[str]
    _all_parameters: Callable[..., list[Tensor]]
    _apply: Callable[..., None]
    _by_slot: Callable[..., dict[str, Tensor]]
    _clipped: Callable[..., Pairs]
    _group_penalty: Callable[..., Any]
    _groups: Callable[..., list[Group]]
    _keep: Callable[..., Slots]
    _new_slots: Callable[..., Slots]
    _settings: Callable[..., Sequence[Any]]
    append_regularization_ops: Callable[..., Pairs]
    get_lr: Callable[..., float]

    type = ""
    helper = None
    _use_multi_tensor = _master_grad = False
    _has_own_state = False  # whether there are accumulators which the rule does not know

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("paddle.") and "type" not in vars(cls):
            cls.type = cls.__name__.lower()
        for name in (*vars(cls).get("_slot_names", ()), *vars(cls).get("_counter_names", ())):
            setattr(cls, f"_{name.strip('_').removesuffix('_acc')}_acc_str", name)

    def _init_accumulators(self) -> None:
        self._master_weights: dict[str, Tensor] = {}  # by the parameter's name
        self._mastered: dict[Tensor, Tensor] = {}  # the parameter of each of those
        self._accumulators_holder: dict[str, Tensor] = {}  # state that was set before it was made
        self._waiting_masters: dict[str, Tensor] = {}
        self._already_create_accumulator: set[str] = set()
        self._auxiliary_vars: dict[str, Any] = {}

    @property
    def _dtype(self) -> dtypes.DType | None:
        """That of the first parameter, unless it has been set."""
        first = next((param.dtype for param in self._all_parameters()), None)
        return vars(self).get("_dtype", first)

    @_dtype.setter
    def _dtype(self, dtype: dtypes.DType | None) -> None:
        vars(self)["_dtype"] = dtype

    @staticmethod
    def _is_dtype_fp16_or_bf16(dtype: dtypes.DType) -> bool:
        return dtype in (dtypes.float16, dtypes.bfloat16)

    def _set_auxiliary_var(self, key: str, val: Any) -> None:
        self._auxiliary_vars[key] = val

    def _get_auxiliary_var(self, key: str) -> Any:
        return self._auxiliary_vars.get(key)

    # State.

    def _slots_of(self, x: Tensor) -> Slots:
        """Those of a parameter, or of the one whose master weight `x` is."""
        param = self._mastered.get(x, x)
        if (slots := self._slots.get(param)) is None:
            groups = (g for g in self._groups() if len(g) > 1 and param in set(g["params"]))
            slots = self._keep(self._new_slots(param, next(groups, {})))
            if slots.targets[0] is not param and param.name in self._waiting_masters:
                _load(param.name, slots.targets[0], self._waiting_masters.pop(param.name))
        return slots

    def _show(self, slots: Slots, name: str, x: Tensor) -> Tensor:
        """Make `x` the accumulator of that name, with the value that a checkpoint had for it."""
        slots.shown[name], x.name = x, f"{slots.targets[0].name}_{name}_0"
        if name in self._slot_names:
            slots.targets[1 + self._slot_names.index(name)] = x
        if x.name in self._accumulators_holder:
            _load(x.name, x, self._accumulators_holder.pop(x.name))
        return x

    def _add_accumulator(
        self,
        name: str,
        param: Tensor,
        dtype: dtypes.DTypeLike | None = None,
        fill_value: float = 0.0,
        shape: Any = None,
        type: Any = None,
        device: str | None = None,
    ) -> Tensor:
        """Give a parameter a tensor of state, unless it has it. `type` and `device` are hints."""
        if name in (slots := self._slots_of(param)).shown:
            return slots.shown[name]
        self._has_own_state |= name not in (*self._slot_names, *self._counter_names)
        with scoped(place=param._place):
            x = ops.full(param._shape if shape is None else shape, fill_value, dtype or param.dtype)
        return self._show(slots, name, x)

    def _get_accumulator(self, name: str, param: Tensor) -> Tensor:
        slots = self._slots.get(self._mastered.get(param, param))
        if slots is not None and name in slots.shown:
            return slots.shown[name]
        if slots is None or name not in (tensors := self._by_slot(slots)):
            raise KeyError(f"{param.name} has no accumulator {name!r} yet. Take a step first.")
        return self._show(slots, name, tensors[name])

    _get_accumulator_master = _get_accumulator

    @property
    def _accumulators(self) -> dict[str, dict[str, Tensor]]:
        """Each tensor of state, by its slot and then by its parameter or master weight."""
        found: dict[str, dict[str, Tensor]] = collections.defaultdict(dict)
        for param, slots in self._slots.items():
            for name in self._by_slot(slots):
                found[name][slots.targets[0].name] = self._get_accumulator(name, param)
        return found

    def _create_master_weight(self, param: Tensor) -> Tensor:
        slots = self._slots_of(param)
        if slots.targets[0] is param:
            slots.targets[0] = ops.assign(ops.cast(wrap(param._data), dtypes.float32))
            self._keep(slots)
        return slots.targets[0]

    def _hold(self, given: Mapping[str, Any], masters: Mapping[str, Any]) -> None:
        """Set the state that exists. Only the subclass knows the rest, which waits until made."""
        waiting = {key: ops.to_tensor(x) for key, x in given.items()}
        waiting_masters = {key: ops.to_tensor(x) for key, x in masters.items()}
        made = {key: x for slots in self._slots.values() for key, x in self._shown(slots).items()}
        loads = [
            (key, x, values.pop(key))
            for targets, values in ((made, waiting), (self._master_weights, waiting_masters))
            for key, x in targets.items()
            if key in values
        ]
        for key, x, value in loads:  # nothing changes unless all fit
            _load(key, ops.zeros_like(x), value)
        for load in loads:
            _load(*load)
        self._accumulators_holder, self._waiting_masters = waiting, waiting_masters

    def _shown(self, slots: Slots) -> dict[str, Tensor]:
        tensors = [self._get_accumulator(name, slots.param) for name in self._by_slot(slots)]
        return {x.name: x for x in tensors}

    # The hooks.

    def _has_own_hooks(self) -> bool:
        return _hooks_of(type(self)) != _PLAIN or not vars(self).keys().isdisjoint(HOOKS)

    def _step_by_hooks(self, group: Group, pairs: Pairs) -> None:
        if state.mode.traces:
            raise NotImplementedError(
                f"{type(self).__name__} has its own update rule, which runs only eagerly. Train "
                "without enable_static."
            )
        if pairs:
            given = {**group, "params": pairs} if len(group) > 1 else pairs
            self._apply_optimize(loss=None, startup_program=None, params_grads=given)

    def _apply_optimize(
        self, loss: Any, startup_program: Any, params_grads: Any, param_group_idx: int = 0
    ) -> list[Any]:
        """Clip, penalise and step. `params_grads` has pairs, or is a group of them."""
        group = params_grads if isinstance(params_grads, dict) else {}
        with scoped(grad_enabled=False, autocast=None):
            pairs = self._clipped(group, _params_in(params_grads))
            pairs = self.append_regularization_ops(pairs, self._group_penalty(group))
            self._create_optimization_pass({**group, "params": pairs} if group else pairs)
        return []

    def _create_optimization_pass(
        self, parameters_and_grads: Any, param_group_idx: int = 0
    ) -> list[Any]:
        def like_given(params: Any) -> Any:
            is_group = isinstance(parameters_and_grads, dict)
            return {**parameters_and_grads, "params": params} if is_group else params

        block, pairs = default_main_program(), _params_in(parameters_and_grads)
        pairs = [(p, grad) for p, grad in pairs if grad is not None and edge_of(p) is not None]
        self._create_accumulators(block, like_given([param for param, _ in pairs]))
        if not self._get_auxiliary_var("found_inf"):
            for pair in pairs:
                self._append_optimize_op(block, like_given(pair))
            self._finish_update(block, parameters_and_grads)
        return []

    def _update_param_group(self, parameters: Group) -> Any:
        """Take on a group's options as ``_beta1`` and so on, and return its ``params``."""
        defaults = vars(self).setdefault("_default_dict", {})
        for name in parameters.keys() - {"params", "learning_rate", "grad_clip"}:
            if hasattr(self, f"_{name}"):
                defaults.setdefault(name, getattr(self, f"_{name}"))
        vars(self).update({f"_{name}": parameters.get(name, x) for name, x in defaults.items()})
        return parameters["params"]

    def _create_accumulators(self, block: Any, parameters: Any) -> None:
        is_group = isinstance(parameters, dict)
        for param in self._update_param_group(parameters) if is_group else parameters:
            if param.name not in self._already_create_accumulator:
                self._add_moments_pows(self._slots_of(param).targets[0])
                self._already_create_accumulator.add(param.name)

    def _add_moments_pows(self, p: Tensor) -> None:
        self._shown(self._slots_of(p))

    def _create_global_learning_rate(self) -> None:
        """The rate is a number until a hook asks for it, so there is nothing to make."""

    def _global_learning_rate(self, program: Any = None) -> Tensor:
        is_wide = self._dtype is dtypes.float64
        return ops.full([], self.get_lr(), dtypes.float64 if is_wide else dtypes.float32)

    def _create_param_lr(self, param_and_grad: Any) -> Tensor:
        ratio = vars(param_and_grad[0]).get("optimize_attr", {}).get("learning_rate", 1.0)
        rate = self._global_learning_rate()
        return ops.full_like(rate, ratio()) if isinstance(ratio, LRScheduler) else rate * ratio

    def _append_optimize_op(self, block: Any, param_and_grad: Any) -> None:
        is_group = isinstance(param_and_grad, dict)
        pair = self._update_param_group(param_and_grad) if is_group else param_and_grad
        self._shown(self._slots_of(param := pair[0]))
        slots, grad = EAGER.take(optimizer := cast("Optimizer", self), {}, param, pair[1])
        self._apply(slots, grad, 0.0, float(self._create_param_lr(pair)), self._settings({}))
        EAGER.put_back(optimizer, slots)
        if slots.targets[0] is not param:
            write(param, ops.cast(slots.targets[0], param.dtype))

    def _finish_update(self, block: Any, parameters_and_grads: Any) -> None:
        """For a subclass to act once all of a group's parameters have stepped."""


_PLAIN = _hooks_of(Accumulators)


def _load(key: str, target: Tensor, value: Any) -> None:
    if problems := fill(key, target, value):
        raise AssertionError(f"set_state_dict: the state does not fit: {problems[0]}.")
