"""Reports on a network from one forward pass: its shapes, parameters and multiply-adds."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import paddle
from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_leaves
from paddle import nn
from paddle.static import InputSpec


def _observe(net: nn.Layer, run: Callable[[], Any], hook: Callable[[Any, Any, Any], None]) -> None:
    """Run in evaluation mode, showing `hook` each call of a layer that is no mere container."""
    layers = net.sublayers(include_self=True)
    modes = [layer.training for layer in layers]
    ends = [
        layer
        for layer in layers
        if not layer.sublayers() or layer.parameters(include_sublayers=False)
    ]
    handles = [layer.register_forward_post_hook(hook) for layer in ends]
    try:
        net.eval()
        with paddle.no_grad():
            run()
    finally:
        for handle in handles:
            handle.remove()
        for layer, mode in zip(layers, modes):
            layer.training = mode


def _examples(input_size: Any, dtypes: Any) -> list[Tensor]:
    several = isinstance(input_size, list | tuple) and isinstance(
        input_size[0], list | tuple | InputSpec
    )
    sizes = list(input_size) if several else [input_size]
    types = dtypes if isinstance(dtypes, list | tuple) else [dtypes] * len(sizes)
    return [
        paddle.zeros(
            [1 if size in (None, -1) else size for size in getattr(spec, "shape", spec)],
            dtype or getattr(spec, "dtype", None),
        )
        for spec, dtype in zip(sizes, types, strict=True)
    ]


def _shapes(values: Any) -> list[list[int]]:
    return [list(x.shape) for x in tree_leaves(values) if isinstance(x, Tensor)]


def _count(parameters: Sequence[Tensor]) -> int:
    return sum(math.prod(parameter.shape) for parameter in parameters)


def _print_table(rows: Sequence[Sequence[Any]]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows)]
    for row in rows:
        print("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths)).rstrip())


def summary(
    net: nn.Layer, input_size: Any = None, dtypes: Any = None, input: Any = None
) -> dict[str, Any]:
    """Print each layer's shapes and parameters, and return "total_params" and "trainable_params".

    Give the shape or InputSpec of each input, where None is 1, or else the `input` itself.
    """
    if input is None and input_size is None:
        raise ValueError("summary: pass input_size or input.")
    given = _examples(input_size, dtypes) if input is None else [input]
    rows: list[Sequence[Any]] = [("Layer", "Input shapes", "Output shapes", "Parameters")]
    seen: Counter[str] = Counter()

    def note(layer: nn.Layer, inputs: Any, outputs: Any) -> None:
        seen[kind := type(layer).__name__] += 1
        own = _count(layer.parameters(include_sublayers=False))
        rows.append((f"{kind}-{seen[kind]}", _shapes(inputs), _shapes(outputs), f"{own:,}"))

    _observe(net, lambda: net(*given), note)
    total, trainable = (
        _count(net.parameters()),
        _count([p for p in net.parameters() if not p.stop_gradient]),
    )
    _print_table(rows)
    print(f"Total params: {total:,}\nTrainable params: {trainable:,}")
    return {"total_params": np.int64(total), "trainable_params": np.int64(trainable)}


def _multiply_adds(layer: Any, x: Tensor, y: Tensor) -> int:
    """As Paddle counts them, so that figures compare. Other layers count nothing."""
    made = math.prod(y.shape)
    if isinstance(layer, nn.layer.conv._ConvNd):
        window = math.prod(layer.weight.shape[2:])
        return made * (layer._in_channels // layer._groups * window + (layer.bias is not None))
    if isinstance(layer, nn.AdaptiveAvgPool1D | nn.AdaptiveAvgPool2D | nn.AdaptiveAvgPool3D):
        return made * (math.prod(n // m for n, m in zip(x.shape, y.shape)) + 1)
    if isinstance(layer, nn.Linear):
        return made * layer.weight.shape[0]
    if isinstance(layer, nn.BatchNorm | nn.BatchNorm2D):
        return 2 * made
    return made * isinstance(layer, nn.AvgPool1D | nn.AvgPool2D | nn.AvgPool3D | nn.LeakyReLU)


def flops(
    net: nn.Layer,
    input_size: Sequence[int],
    custom_ops: Mapping[type, Callable[..., None]] | None = None,
    print_detail: bool = False,
) -> int:
    """Count the multiply-adds of a forward pass on an input of that shape.

    `custom_ops` maps a layer's class to ``count(layer, inputs, output)``, which adds to the layer's
    `total_ops`.
    """
    rows: list[Sequence[Any]] = []

    def note(layer: Any, inputs: Any, outputs: Any) -> None:
        if custom_ops and type(layer) in custom_ops:
            layer.total_ops = 0
            custom_ops[type(layer)](layer, inputs, outputs)
            count = int(layer.total_ops)
            del layer.total_ops
        else:
            count = (
                _multiply_adds(layer, inputs[0], outputs)
                if inputs and isinstance(outputs, Tensor)
                else 0
            )
        rows.append((layer.full_name(), _shapes(inputs), _shapes(outputs), count))

    _observe(net, lambda: net(*_examples(input_size, None)), note)
    total = sum(row[-1] for row in rows)
    if print_detail:
        _print_table([("Layer", "Input shapes", "Output shapes", "Flops"), *rows])
    print(f"Total Flops: {total}     Total Params: {_count(net.parameters())}")
    return total
