"""Loss scaling, which Paddle turns off on a CPU."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core import places
from oarlock.core.dtypes import widened
from oarlock.core.state import scoped
from oarlock.core.tensor import Tensor
from oarlock.ops.define.writes import write

STATE = (
    "incr_ratio decr_ratio incr_every_n_steps decr_every_n_nan_or_inf incr_count decr_count "
    "use_dynamic_loss_scaling"
).split()


class GradScaler:
    """Guards float16 gradients against underflow. Until a GPU is in use, it is off."""

    _skipped = False
    _on_any_rank: Callable[[bool], bool] = bool  # `fleet.distributed_scaler` replaces it

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**16,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        self._enable = bool(enable and places.accelerators)
        if self._enable and not (incr_ratio > 1 > decr_ratio):
            raise ValueError(
                f"GradScaler: needs incr_ratio > 1 > decr_ratio, got {incr_ratio}, {decr_ratio}."
            )
        self._use_dynamic_loss_scaling = self._enable and use_dynamic_loss_scaling
        self._init_loss_scaling = self._scale = float(init_loss_scaling) if self._enable else 1.0
        self._incr_count = self._decr_count = 0
        self._overflowed: dict[int, bool] = {}  # by optimizer, for those unscaled in this step
        self._incr_ratio, self._decr_ratio = incr_ratio, decr_ratio
        self._incr_every_n_steps = incr_every_n_steps
        self._decr_every_n_nan_or_inf = decr_every_n_nan_or_inf

    def scale(self, var: Tensor) -> Tensor:
        """The loss times the scale."""
        if not isinstance(var, Tensor):
            raise TypeError(f"GradScaler.scale: expected a Tensor, got {type(var).__name__}.")
        return ops.cast(var, widened(var.dtype)) * self._scale if self._enable else var

    def unscale_(self, optimizer: Any) -> None:
        """Divide the gradients by the scale, and note whether all are finite."""
        if not self._enable:
            return
        if id(optimizer) in self._overflowed:
            raise RuntimeError("unscale_: this optimizer's gradients have had it since update().")
        params = [p for group in optimizer._groups() for p in group["params"]]
        with scoped(grad_enabled=False, autocast=None):
            grads = [grad for _, grad in optimizer._with_gradients(params)]
            grads += [g for p in params if (g := getattr(p, "main_grad", None)) is not None]
            for grad in grads:
                write(grad, grad * (1 / self._scale), fresh=True)
            checks = [ops.all(ops.isfinite(grad)) for grad in grads]
            overflowed = bool(checks) and not ops.all(ops.stack(checks))
            self._overflowed[id(optimizer)] = self._on_any_rank(overflowed)

    def _may_step(self, optimizer: Any) -> bool:
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        self._skipped = bool(self._overflowed.get(id(optimizer)))
        return not self._skipped

    def step(self, optimizer: Any) -> None:
        """Let the optimizer take its step, unless a gradient has overflowed."""
        if self._may_step(optimizer):
            optimizer.step()

    def update(self) -> None:
        """Lower the scale after overflows, and raise it after a run of steps without."""
        overflowed, self._overflowed = any(self._overflowed.values()), {}
        if not self._use_dynamic_loss_scaling:
            return
        self._incr_count = 0 if overflowed else self._incr_count + 1
        self._decr_count = self._decr_count + 1 if overflowed else 0
        if self._decr_count >= self._decr_every_n_nan_or_inf:
            self._scale, self._decr_count = self._scale * self._decr_ratio, 0
        elif self._incr_count >= self._incr_every_n_steps:
            self._scale, self._incr_count = self._scale * self._incr_ratio, 0

    _unscale, _update = unscale_, update

    @property
    def _cache_found_inf(self) -> bool:
        """Whether the last step was skipped. Trainers ask, and then hold their schedule."""
        return self._skipped

    _cache_founf_inf = _cache_found_inf  # Paddle's spelling

    def minimize(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """`step` and `update` in one, through the optimizer's `minimize`."""
        result = optimizer.minimize(*args, **kwargs) if self._may_step(optimizer) else (None, None)
        self.update()
        return result

    def state_dict(self) -> dict[str, Any]:
        """The state, of which there is none while scaling is off."""
        if not self._enable:
            return {}
        scale = np.array([self._scale], np.float32)
        return {"scale": scale, **{name: getattr(self, f"_{name}") for name in STATE}}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over a state. It has no effect while scaling is off."""
        if not self._enable:
            return
        if missing := [name for name in ("scale", *STATE) if name not in state_dict]:
            raise RuntimeError(f"load_state_dict: {missing} are missing. Was scaling off then?")
        self.set_init_loss_scaling(np.asarray(state_dict["scale"]).item())
        vars(self).update({f"_{name}": state_dict[name] for name in STATE})

    def is_enable(self) -> bool:
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        return self._use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        return self._init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        self._init_loss_scaling = self._scale = new_init_loss_scaling

    def get_incr_ratio(self) -> float:
        return self._incr_ratio

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        self._incr_ratio = new_incr_ratio

    def get_decr_ratio(self) -> float:
        return self._decr_ratio

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        self._decr_ratio = new_decr_ratio

    def get_incr_every_n_steps(self) -> int:
        return self._incr_every_n_steps

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        self._incr_every_n_steps = new_incr_every_n_steps

    def get_decr_every_n_nan_or_inf(self) -> int:
        return self._decr_every_n_nan_or_inf

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        self._decr_every_n_nan_or_inf = new_decr_every_n_nan_or_inf


AmpScaler = GradScaler
