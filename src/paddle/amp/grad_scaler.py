"""Loss scaling, which Paddle turns off on a CPU."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oarlock.core.tensor import Tensor


class GradScaler:
    """Guards float16 gradients against underflow. On a CPU the scale is always 1."""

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
        self._enable = self._use_dynamic_loss_scaling = False
        self._init_loss_scaling, self._scale = 1.0, None
        self._incr_ratio, self._decr_ratio = incr_ratio, decr_ratio
        self._incr_every_n_steps = incr_every_n_steps
        self._decr_every_n_nan_or_inf = decr_every_n_nan_or_inf

    def scale(self, var: Tensor) -> Tensor:
        """The loss times the scale."""
        if not isinstance(var, Tensor):
            raise TypeError(f"GradScaler.scale: expected a Tensor, got {type(var).__name__}.")
        return var

    def unscale_(self, optimizer: Any) -> None:
        """Divide the gradients by the scale, which leaves them as they are."""

    def step(self, optimizer: Any) -> None:
        """Let the optimizer take its step."""
        optimizer.step()

    def update(self) -> None:
        """Adapt the scale, which stays 1 while scaling is off."""

    def minimize(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """`step` and `update` in one, through the optimizer's `minimize`."""
        return optimizer.minimize(*args, **kwargs)

    def state_dict(self) -> dict[str, Any]:
        """The state, of which there is none while scaling is off."""
        return {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Accept a state, such as one from a GPU. It has no effect while scaling is off."""

    def is_enable(self) -> bool:
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        return self._use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        return self._init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        self._init_loss_scaling = new_init_loss_scaling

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
