"""Hooks that compute a layer's weight from other parameters before each call."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from oarlock import ops
from oarlock.core.modes import untraced
from oarlock.ops.define import Tensor, as_axis
from oarlock.ops.define.writes import write
from oarlock.ops.nn.rescaling import divide_by_spectral_norm, normalize
from oarlock.ops.shape.reshape import with_shape
from paddle.nn.initializer import Assign
from paddle.nn.layer.common import Linear
from paddle.nn.layer.conv import _ConvTranspose
from paddle.nn.layer.layers import Layer


def _take_weight(layer: Layer, name: str) -> Any:
    if (weight := layer._parameters.get(name)) is None:
        raise RuntimeError(
            f"{type(layer).__name__} has no parameter {name!r}, only {list(layer._parameters)}. "
            "A weight can be reparametrised once."
        )
    return weight


def _add(layer: Layer, name: str, value: Tensor) -> None:
    layer.add_parameter(name, layer.create_parameter(value._shape, Assign(value), value.dtype))


@dataclass
class WeightNorm:
    name: str
    dim: int | None

    def lengths(self, v: Tensor) -> Tensor:
        axes = [axis for axis in range(v.ndim) if axis != self.dim]
        return ops.sqrt((ops.sum(v * v, axes, keepdim=True) if axes else v * v) + 1e-12)

    def weight(self, layer: Layer) -> Tensor:
        v, g = getattr(layer, f"{self.name}_v"), getattr(layer, f"{self.name}_g")
        lengths = self.lengths(v)
        return v * (with_shape(g, lengths._shape) / lengths)

    def __call__(self, layer: Layer, inputs: Any) -> None:
        setattr(layer, self.name, self.weight(layer))


def weight_norm(layer: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Learn a weight as directions `<name>_v` and, along `dim`, lengths `<name>_g`.

    As in Paddle, None and -1 both mean one length for the whole weight.
    """
    weight = _take_weight(layer, name)
    hook = WeightNorm(name, None if dim in (None, -1) else as_axis(dim, weight.ndim))
    delattr(layer, name)
    with untraced():
        _add(layer, f"{name}_v", weight)
        lengths = hook.lengths(weight)
        _add(
            layer,
            f"{name}_g",
            with_shape(lengths, [] if hook.dim is None else [weight._shape[hook.dim]]),
        )
        hook(layer, ())
    layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: Layer, name: str = "weight") -> Layer:
    """Undo `weight_norm`, keeping the weight's present value."""
    for number, hook in layer._forward_pre_hooks.items():
        if isinstance(hook, WeightNorm) and hook.name == name:
            with untraced():
                weight = hook.weight(layer)
                for suffix in ("", "_v", "_g"):
                    delattr(layer, name + suffix)
                _add(layer, name, weight)
            del layer._forward_pre_hooks[number]
            return layer
    raise ValueError(f"remove_weight_norm: {type(layer).__name__} has no weight norm on {name!r}.")


@dataclass
class SpectralNorm:
    name: str
    dim: int
    steps: int
    epsilon: float

    def __call__(self, layer: Layer, inputs: Any) -> None:
        weight, u, v = (getattr(layer, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        steps = self.steps if layer.training else 0
        scaled, *vectors = divide_by_spectral_norm(weight, u, v, self.dim, steps, self.epsilon)
        if steps:
            for old, new in zip((u, v), vectors):
                write(old, new)
        setattr(layer, self.name, scaled)


def spectral_norm(
    layer: Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Layer:
    """Divide a weight by its largest singular value, whose estimate each training call refines.

    `dim` is the axis of the outputs. The parameter becomes `<name>_orig`.
    """
    if n_power_iterations < 1:
        raise ValueError(f"n_power_iterations must be at least 1, got {n_power_iterations}.")
    weight = _take_weight(layer, name)
    dim = as_axis(
        int(isinstance(layer, Linear | _ConvTranspose)) if dim is None else dim, weight.ndim
    )
    delattr(layer, name)
    layer.add_parameter(f"{name}_orig", weight)
    rows = weight._shape[dim]
    with untraced():
        setattr(layer, name, ops.clone(weight))
        for part, size in (("u", rows), ("v", math.prod(weight._shape) // rows)):
            vector = normalize(ops.randn([size], weight.dtype), 2, 0, eps)
            layer.register_buffer(f"{name}_{part}", vector)
    layer.register_forward_pre_hook(SpectralNorm(name, dim, n_power_iterations, eps))
    return layer
