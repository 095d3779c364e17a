"""One object of each class whose members `oarlock check` knows. This also runs on Paddle."""

from __future__ import annotations

from typing import Any

import paddle


def samples() -> dict[str, Any]:
    with paddle.utils.unique_name.guard():
        layer = paddle.nn.Linear(1, 1, paddle.nn.initializer.Constant())
    return {
        "Tensor": layer.weight,
        "Layer": layer,
        "Place": layer.weight.place,
        "Optimizer": paddle.optimizer.AdamW(parameters=layer.parameters()),
        "GradScaler": paddle.amp.GradScaler(enable=False),
        "DataLoader": paddle.io.DataLoader(paddle.io.TensorDataset([layer.weight])),
        "Program": paddle.static.Program(),
        "Executor": paddle.static.Executor(),
        "StaticFunction": paddle.jit.to_static(samples, full_graph=True),
        "Config": paddle.inference.Config(),
    }
