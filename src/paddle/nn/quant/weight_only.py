"""Shrinking the linear layers of a live model. Paddle has no `quantize_weights`."""

from __future__ import annotations

import fnmatch
import weakref
from collections.abc import MutableMapping, Sequence

from oarlock import ops
from oarlock.ops.define import Tensor, check_choice
from paddle.nn import Layer, Linear
from paddle.nn.quant.quantized_linear import weight_dequantize, weight_only_linear, weight_quantize


class WeightOnlyLinear(Layer):
    """A `Linear` with levels and scales in place of its weight."""

    def __init__(self, layer: Layer, bits: int, group_size: int) -> None:
        super().__init__(dtype=layer.weight.dtype)
        self._weight_dtype, self._group_size, self.bias = f"int{bits}", group_size, layer.bias
        levels, scales = weight_quantize(layer.weight, self._algo, group_size=group_size)
        self.register_buffer("quant_weight", levels)
        self.register_buffer("weight_scale", scales)
        self.training = layer.training

    @property
    def _algo(self) -> str:
        return f"weight_only_{self._weight_dtype}"

    @property
    def weight(self) -> Tensor:
        """A copy in floats, for code that reads it."""
        levels, scales = self.quant_weight, self.weight_scale
        return weight_dequantize(levels, scales, self._algo, scales.dtype, self._group_size)

    def forward(self, input: Tensor) -> Tensor:
        operands = self.quant_weight, self.bias, self.weight_scale
        return weight_only_linear(input, *operands, self._weight_dtype, None, self._group_size)

    def extra_repr(self) -> str:
        return f"{self._weight_dtype}, group_size={self._group_size}"


def _is_plain(layer: Layer) -> bool:
    """Whether nothing would be lost with it."""
    is_patched = "forward" in vars(layer) or layer._forward_pre_hooks or layer._forward_post_hooks
    return type(layer).forward is Linear.forward and not is_patched


def quantize_weights(
    model: Layer, bits: int = 8, group_size: int | None = None, skip: str | Sequence[str] = ()
) -> list[str]:
    """Replace the model's `Linear` sublayers by ones of 8 or 4 bits, and return their names.

    A scale serves `group_size` inputs, 64 or 128, or with -1 all. By default that is all for 8 bits
    and 64 for 4. `skip` has patterns of names, such as "*lm_head", that stay as they are.

    >>> net = paddle.nn.Sequential(paddle.nn.Linear(64, 8), paddle.nn.Linear(8, 2))
    >>> paddle.nn.quant.quantize_weights(net, skip="1"), net[0].quant_weight.dtype
    (['0'], paddle.int8)
    """
    check_choice("bits", bits, (8, 4))
    group_size = group_size or (64 if bits == 4 else -1)
    check_choice("group_size", group_size, (-1, 64, 128))
    patterns = [skip] if isinstance(skip, str) else skip
    places = [
        (f"{prefix}.{name}".removeprefix("."), parent, name)
        for prefix, parent in model.named_sublayers(include_self=True)
        for name, layer in parent._sub_layers.items()
        if layer is not None and _is_plain(layer)
    ]
    skipped: set[str] = set()
    for pattern in patterns:
        if not (found := {path for path, _, _ in places if fnmatch.fnmatchcase(path, pattern)}):
            raise ValueError(f"quantize_weights: no plain Linear has a name like {pattern!r}.")
        skipped |= found
    places = [
        (path, parent, name)
        for path, parent, name in places
        if path not in skipped and (bits == 8 or parent._sub_layers[name].weight.shape[1] % 2 == 0)
    ]
    if not places:
        raise ValueError("quantize_weights: the model has no plain Linear among its sublayers.")
    for path, parent, name in places:
        if not ops.all(ops.isfinite(parent._sub_layers[name].weight)):
            raise ValueError(f"quantize_weights: the weight of {path} is not all finite.")
    made: MutableMapping[Layer, Layer] = weakref.WeakKeyDictionary()  # so old weights are freed
    for _, parent, name in places:
        if (layer := parent._sub_layers[name]) not in made:
            made[layer] = WeightOnlyLinear(layer, bits, group_size)
        parent._sub_layers[name] = made[layer]
    return [path for path, _, _ in places]
