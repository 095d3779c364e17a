"""What all optimizers share: parameter groups, clipping, penalties, master weights and state."""

from __future__ import annotations

import functools
import numbers
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from oarlock.core import dtypes
from oarlock.core.arrays import beside
from oarlock.core.modes import within
from oarlock.core.state import scoped, state
from oarlock.core.tensor import Array, Tensor, array_of, edge_of, memory_of, wrap
from oarlock.ops.define.writes import update, updates_together
from oarlock.ops.optimizers.updates import replaced_op
from oarlock.ops.tensor.assignment import clear_gradient
from paddle.nn.clip import ClipGradBase
from paddle.optimizer.accumulators import Accumulators
from paddle.optimizer.lr import LRScheduler
from paddle.optimizer.recording import IN_PROGRAM, real
from paddle.optimizer.state import EAGER, SINGLE, Keeper, Slots, fill
from paddle.regularizer import L2Decay, WeightDecayRegularizer
from paddle.static.backward import OptimizerOps, append_backward, require_program
from paddle.static.program import default_main_program, is_building, program_guard, program_of

Rate = float | LRScheduler
Parameters = Iterable[Tensor] | Iterable[dict[str, Any]] | None
Decay = float | WeightDecayRegularizer | None
Clip = ClipGradBase | None
Group = dict[str, Any]
Pairs = list[tuple[Tensor, Tensor]]

_grad_of = vars(Tensor)["grad"].fget


def _penalty(decay: Any) -> Any:
    if isinstance(decay, numbers.Real | Tensor):
        return L2Decay(float(decay))
    if not (decay is None or callable(decay)):
        raise TypeError(f"weight_decay must be a number or a regularizer, got {decay!r}.")
    return decay


class Optimizer(Accumulators):
    """The base of optimizers.

    `parameters` holds tensors, or groups: dicts with ``params`` and options of their own. A
    group's ``learning_rate`` multiplies the optimizer's. A parameter's own regularizer wins over
    `weight_decay`.

    Args:
        learning_rate: A number, or a schedule from `paddle.optimizer.lr`.
        parameters: What it updates, such as ``model.parameters()``, or groups of those.
        weight_decay: The coefficient of an L2 penalty, or a regularizer.
        grad_clip: Such as `nn.ClipGradByGlobalNorm`.

    >>> body, head = paddle.nn.Linear(4, 4), paddle.nn.Linear(4, 1)
    >>> slow = {"params": body.parameters(), "learning_rate": 0.1}
    >>> paddle.optimizer.SGD(0.5, [slow, {"params": head.parameters()}]).get_lr()
    0.5
    """

    _slot_names: Sequence[str] = ()
    _counter_names: Sequence[str] = ()
    _multi_precision = False
    _is_elementwise = True  # whether a step is only `update`s, of each element by itself
    _misfit: str | None = None  # why the state that was set cannot be trained on

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        kind = type(self).__name__
        if isinstance(parameters, Tensor | Mapping):
            raise TypeError(
                f"{kind}: parameters must be a list of tensors or of groups, got a "
                f"{type(parameters).__name__}. Put it in a list."
            )
        if parameters is None and not state.mode.traces:
            raise AttributeError(f"{kind}: parameters is missing. Pass model.parameters().")
        is_input = isinstance(learning_rate, Tensor) and is_building()
        if not (is_input or isinstance(learning_rate, numbers.Real | LRScheduler)):
            raise TypeError(
                f"{kind}: learning_rate must be a float or an LRScheduler, got "
                f"{type(learning_rate).__name__}."
            )
        if not isinstance(grad_clip, ClipGradBase | None):
            raise TypeError(
                f"{kind}: grad_clip must be such as nn.ClipGradByGlobalNorm, got {grad_clip!r}."
            )
        self._learning_rate: Any = learning_rate
        self._grad_clip, self._name = grad_clip, name
        self.regularization = _penalty(weight_decay)
        self._slots: dict[Tensor, Slots] = {}
        self._init_accumulators()
        self._has_own_state = type(self)._apply is Optimizer._apply  # so `step` is a subclass's
        self._recorded: dict[Tensor, Slots] = {}  # for Programs
        self._parameter_list: list[Any] = list(parameters or ())
        self._param_groups: list[Any] = self._parameter_list
        if self._parameter_list and isinstance(self._parameter_list[0], dict):
            self._param_groups = []
            for group in self._parameter_list:
                self._add_param_group(dict(group))
        for param in self._all_parameters():
            if not isinstance(param, Tensor):
                raise TypeError(f"{kind}: parameters must be tensors, got {type(param).__name__}.")

    def _add_param_group(self, group: Group) -> None:
        params = group["params"]
        if isinstance(params, set):
            raise TypeError("the params of a group need an order. Pass a list instead of a set.")
        params = group["params"] = [params] if isinstance(params, Tensor) else list(params)
        if not set(self._all_parameters()).isdisjoint(params):
            raise ValueError("a parameter is in more than one group. Keep it in only one.")
        for param in params:
            attributes = vars(param).setdefault("optimize_attr", {})
            attributes["learning_rate"] = group.get("learning_rate", 1.0)
        self._param_groups.append(group)

    def _groups(self) -> list[Group]:
        groups = self._param_groups
        return groups if groups and isinstance(groups[0], dict) else [{"params": groups}]

    def _all_parameters(self) -> list[Tensor]:
        return [param for group in self._groups() for param in group["params"]]

    def _options(self, group: Group, *names: str) -> list[Any]:
        """The group's own numbers, or else the optimizer's."""
        return [real(group[n] if n in group else getattr(self, f"_{n}")) for n in names]

    def _require(self, holds: Any, what: str, value: Any) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {what}, got {value}.")

    # What a subclass defines.

    def _settings(self, group: Group) -> Sequence[Any]:
        """What `_apply` needs of a group's options. It is read once for each step."""
        return ()

    def _apply(self, slots: Slots, grad: Tensor, decay: float, rate: float, settings: Any) -> None:
        """Take one parameter's step. `decay` is the coefficient of its L2 penalty."""
        raise NotImplementedError(f"{type(self).__name__} has no update rule. Define step.")

    def _first_slot(self, name: str, shape: Any, dtype: Any, group: Group) -> Array:
        return np.zeros(shape, dtype)

    def _first_counters(self, number: Any, group: Group) -> list[Any]:
        return [number(1)] * len(self._counter_names)

    def _counter_shape(self, param: Tensor) -> Any:
        return SINGLE

    # Stepping.

    def _new_slots(self, param: Tensor, group: Group) -> Slots:
        dtype = dtypes.widened(param.dtype).numpy
        targets = [param]
        if self._multi_precision and param.dtype.is_narrow:
            targets = [wrap(memory_of(param).astype(dtype))]
        for name in self._slot_names:
            targets.append(
                wrap(beside(self._first_slot(name, param._shape, dtype, group), param._data))
            )
        return Slots(param, targets, self._first_counters(dtype.type, group))

    def _keep(self, slots: Slots) -> Slots:
        self._slots[param := slots.param] = slots
        if (master := slots.targets[0]) is not param:
            master.name = f"{param.name}_fp32_master_0"
            self._master_weights[param.name], self._mastered[master] = master, param
        return slots

    def _afterwards(self, method: str, call: Any) -> None:
        """See Note [Traced steps]."""
        name = f"{type(self).__name__}.{method}"
        state.mode.steps.afterwards(name, call, self._all_parameters())

    def _refuse_graph(self, method: str) -> None:
        if state.mode.traces:
            raise NotImplementedError(
                f"{type(self).__name__}.{method}: a graph has no `grad` to step with. Call it "
                "eagerly after loss.backward(), or in a static Program call minimize(loss)."
            )

    @staticmethod
    def _with_gradients(params: Iterable[Tensor]) -> Pairs:
        return [(p, g) for p in params if edge_of(p) is not None and (g := _grad_of(p)) is not None]

    def _step_group(self, group: Group, pairs: Any, keeper: Keeper = EAGER) -> None:
        """The one step: it runs eagerly, and under a Program's tracer it becomes ops."""
        if pairs and (place := pairs[0][1]._place) is not state.place:
            with scoped(place=place):
                return Optimizer._step_group(self, group, pairs, keeper)
        if self._misfit is not None and keeper is EAGER:
            raise AssertionError(f"{type(self).__name__}.step: {self._misfit}")
        if self._has_own_hooks():
            return self._step_by_hooks(group, pairs)
        pairs = self._clipped(group, pairs, keeper)
        with updates_together(self._is_elementwise):
            self._update(group, pairs, keeper)

    def _clipped(self, group: Group, pairs: Any, keeper: Keeper = EAGER) -> Pairs:
        clip = group.get("grad_clip", self._grad_clip)
        return pairs if clip is None else clip(keeper.to_clip(pairs))

    def _update(self, group: Group, pairs: Pairs, keeper: Keeper) -> None:
        settings, rate = self._settings(group), keeper.rate(self)
        shared = self._group_penalty(group)
        for param, grad in pairs:
            slots, grad = keeper.take(self, group, param, grad)
            own, weight, decay = param.__dict__, slots.targets[0], 0.0
            if (penalty := own.get("regularizer") or shared) is not None:
                grad, decay = self._penalized(weight, grad, penalty)
            ratio = (own.get("optimize_attr") or own).get("learning_rate", 1.0)
            own_rate = keeper.ask(ratio) if isinstance(ratio, LRScheduler) else rate * ratio
            self._apply(slots, grad, decay, keeper.number(own_rate), settings)
            keeper.put_back(self, slots)
            if weight is not param:
                update(replaced_op, [param], weight)

    @staticmethod
    def _penalized(weight: Tensor, grad: Tensor, penalty: Any) -> tuple[Tensor, float]:
        """The gradient with a penalty's, except that an L2 penalty is left to `_apply`."""
        if type(penalty) is L2Decay:
            return grad, float(penalty._coeff)
        return grad + _penalty(penalty)(weight, grad, None), 0.0

    def _group_penalty(self, group: Group) -> Any:
        return _penalty(group.get("weight_decay", self.regularization))

    def step(self) -> None:
        """Update each trainable parameter that has a gradient."""
        if state.mode.steps:
            return self._afterwards("step", functools.partial(Optimizer.step, self))
        self._refuse_graph("step")
        with scoped(grad_enabled=False, autocast=None):
            for group in self._groups():
                self._step_group(group, self._with_gradients(group["params"]))

    def backward(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Any = None,
        callbacks: Any = None,
    ) -> Pairs:
        """List the (parameter, gradient) pairs that ``loss.backward()`` has left.

        In a Program, this adds the backward pass.
        """
        if isinstance(loss, Tensor) and program_of(loss) is not None:
            return append_backward(
                loss, parameters or self._all_parameters(), no_grad_set, callbacks
            )
        self._refuse_graph("backward")
        skipped = {getattr(item, "name", item) for item in no_grad_set or ()}
        pairs = self._with_gradients(parameters or self._all_parameters())
        return [(param, grad) for param, grad in pairs if param.name not in skipped]

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        """Take a step with these gradients."""
        left = {param: grad for param, grad in params_grads if grad is not None}
        first = next(iter(left.values()), None)
        if first is None or program_of(first) is None:
            if left:
                self._refuse_graph("apply_gradients")
            self._step_groups(left, EAGER)
            return []
        program = require_program(first, "apply_gradients")
        tracer = program._tracer
        tracer.forward_end = tracer.forward_end or tracer.now()
        with program_guard(program), within(tracer):
            self._step_groups(left, IN_PROGRAM)
        return OptimizerOps()

    def _step_groups(self, left: dict[Tensor, Tensor], keeper: Keeper) -> None:
        with scoped(grad_enabled=False):
            for group in self._groups():
                pairs = [(p, left.pop(p)) for p in group["params"] if p in left]
                self._step_group(group, pairs, keeper)
            self._step_group({}, list(left.items()), keeper)

    def append_regularization_ops(
        self, parameters_and_grads: Pairs, regularization: Decay = None
    ) -> Pairs:
        """Add the gradient of each parameter's penalty to its gradient."""
        pairs = []
        with scoped(grad_enabled=False):
            for param, grad in parameters_and_grads:
                penalty = _penalty(getattr(param, "regularizer", None) or regularization)
                if penalty is not None and grad is not None:
                    grad = grad + penalty(param, grad, None)
                pairs.append((param, grad))
        return pairs

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Any = None,
    ) -> tuple[list[Any], Pairs]:
        """Take a step, after ``loss.backward()``. Also returns the pairs that it used.

        In a Program, this adds the backward pass and the step, which each run then takes.
        """
        if state.mode.steps:
            self._afterwards("minimize", lambda: self.minimize(None, None, parameters, no_grad_set))  # type: ignore[arg-type]
            return [], []
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        if startup_program is None:
            return self.apply_gradients(pairs), pairs
        with program_guard(default_main_program(), startup_program):
            return self.apply_gradients(pairs), pairs

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Make each gradient read as zeros, or with ``set_to_zero=False`` as None."""
        for param in self._all_parameters():
            if param._edge is not None:
                clear_gradient(param, set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        """`clear_grad` with PyTorch's default."""
        self.clear_grad(not set_to_none)

    # The learning rate.

    def get_lr(self) -> float:
        """The learning rate of the next step."""
        rate = self._learning_rate
        return rate() if isinstance(rate, LRScheduler) else float(rate)

    def set_lr(self, value: float) -> None:
        """Set the learning rate, unless a scheduler decides it."""
        if not isinstance(value, numbers.Real):
            raise TypeError(f"set_lr: expected a float, got {type(value).__name__}.")
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("set_lr: a scheduler sets this rate. Use set_lr_scheduler.")
        self._learning_rate = float(value)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Let this scheduler decide the learning rate from now on."""
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(f"set_lr_scheduler: expected an LRScheduler, got {scheduler!r}.")
        self._learning_rate = scheduler

    # Checkpoints.

    def _named(self, slots: Slots) -> dict[str, Tensor]:
        """A parameter's state under its keys in a checkpoint."""
        param = slots.param
        owner = param.name if slots.targets[0] is param else f"{param.name}_fp32_master_0"
        tensors = self._by_slot(slots)
        for slot, tensor in tensors.items():
            tensor.name = f"{owner}_{slot}_0"
        return {tensor.name: tensor for tensor in tensors.values()}

    def _by_slot(self, slots: Slots) -> dict[str, Tensor]:
        shape = self._counter_shape(slots.param)
        tensors = [*slots.targets[1:], *(wrap(np.full(shape, n)) for n in slots.counters)]
        return dict(zip([*self._slot_names, *self._counter_names], tensors)) | slots.shown

    def get_opti_var_name_list(self) -> list[str]:
        """The names of the tensors of state."""
        return [name for slots in self._slots.values() for name in self._named(slots)]

    def state_dict(self) -> dict[str, Any]:
        """The state, under ``<parameter name>_<slot>_0``, with the scheduler's."""
        if self._recorded and not self._slots:
            raise AssertionError(
                "state_dict: this optimizer's state is in its Program. Use paddle.static.save."
            )
        named = [self._named(slots).items() for slots in self._slots.values()]
        result: dict[str, Any] = dict(item for slot in zip_longest(*named) for item in slot if item)
        if len(result) < sum(map(len, named)):
            raise ValueError(
                "state_dict: some parameters have the same name, so their state would be mixed "
                "up. Give each its own `name`."
            )
        masters = {p.name: s.targets[0] for p, s in self._slots.items() if s.targets[0] is not p}
        for name, master in masters.items():
            master.name = f"{name}_fp32_master_0"
        result = self._accumulators_holder | result
        if masters := self._waiting_masters | masters:
            result["master_weights"] = masters
        if isinstance(self._learning_rate, LRScheduler):
            result["LR_Scheduler"] = self._learning_rate.state_dict()
        return result

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over a copy of the state. If it does not fit, nothing changes."""
        given = {k: v for k, v in state_dict.items() if k not in ("LR_Scheduler", "master_weights")}
        masters = state_dict.get("master_weights", {})
        if self._has_own_hooks() or self._has_own_state:
            self._hold(given, masters)
            return self._set_schedule(state_dict)
        loaded, problems, missing, unused = {}, [], dict[str, Tensor](), dict(given)
        for group in self._groups():
            for param in group["params"]:
                slots = self._new_slots(param, group)
                named = self._named(slots)
                values = [given.get(key) for key in named]
                for key in named:
                    unused.pop(key, None)
                if slots.targets[0] is not param and param.name in masters:
                    named[f"master_weights[{param.name}]"] = slots.targets[0]
                    values.append(masters[param.name])
                if all(value is None for value in values):  # it had not had a gradient yet
                    missing |= dict.fromkeys(list(named)[:1], param)
                    continue
                for (key, target), value in zip(named.items(), values):
                    problems += fill(key, target, value)
                counters = list(named.values())[len(self._slot_names) :]
                for at, counter in enumerate(counters[: len(slots.counters)]):
                    slots.counters[at] = next(array_of(counter).flat, slots.counters[at])
                loaded[param] = slots
        if problems:
            raise AssertionError(f"set_state_dict: the state does not fit: {'; '.join(problems)}.")
        self._set_schedule(state_dict)
        self._replace_slots(loaded.values())
        if not (unused and missing):
            return
        trained = [key for key, param in missing.items() if edge_of(param) is not None]
        misfit = (
            f"the state that was set has keys such as {next(iter(unused))} in place of "
            f"{next(iter(trained or missing))}. Names count the layers made so far, so build the "
            "model under paddle.utils.unique_name.guard()."
        )
        if not loaded or _have_shifted(unused, [param.name for param in loaded], trained):
            self._replace_slots(())
            self._misfit = misfit  # no fault yet: it may only be for predicting
        elif trained:  # such as a new head on a trained body
            warnings.warn(f"set_state_dict: some parameters start afresh: {misfit}", stacklevel=2)

    load_state_dict = set_state_dict

    def _set_schedule(self, state_dict: Mapping[str, Any]) -> None:
        if isinstance(self._learning_rate, LRScheduler) and "LR_Scheduler" in state_dict:
            self._learning_rate.set_state_dict(state_dict["LR_Scheduler"])

    def _replace_slots(self, kept: Iterable[Slots]) -> None:
        self._slots, self._misfit = {}, None
        self._init_accumulators()
        for slots in kept:
            self._keep(slots)


def _have_shifted(unused: Iterable[str], matched: Iterable[str], missing: Iterable[str]) -> bool:
    """Whether layers took the names of others of their kind, and so would take their state.

    Then a name that matches lies between one that only the state has and one that it lacks.
    """

    def numbered(names: Iterable[str]) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for match in filter(None, (re.match(r"(\D.*?)_(\d+)(?:\.|_|$)", name) for name in names)):
            found.setdefault(match[1], []).append(int(match[2]))
        return found

    old, both, new = map(numbered, (unused, matched, missing))
    return any(
        min(old[kind]) < number < max(new[kind]) or min(new[kind]) < number < max(old[kind])
        for kind in old.keys() & both.keys() & new.keys()
        for number in both[kind]
    )
