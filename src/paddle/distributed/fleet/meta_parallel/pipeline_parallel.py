"""Training a pipeline of one stage, a micro-batch at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.core.trees import tree_map
from paddle import _paths
from paddle.distributed.parallel import DataParallel, Wrapper


class PipelineParallel(Wrapper):
    """Cuts each batch into the strategy's ``accumulate_steps`` parts, and averages their losses."""

    def __init__(self, layers: Any, hcg: Any, strategy: Any, runner: Any = None) -> None:
        super().__init__(layers)
        self.accumulate_steps = strategy.pipeline_configs["accumulate_steps"]
        vars(self)["_runner"] = layers if runner is None else runner  # not a second sublayer

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._runner(*inputs, **kwargs)

    def __parts(self, data: Any) -> Iterator[Any]:
        count = self.accumulate_steps
        for at in range(count):

            def part(x: Any, at: int = at) -> Any:
                return ops.split(x, count)[at] if isinstance(x, Tensor) else x

            yield tree_map(part, data)

    def train_batch(
        self, data: Any, optimizer: Any, lr_scheduler: Any = None, scaler: Any = None
    ) -> Tensor:
        """Take one step on ``[inputs, labels]``, and return the mean loss."""
        self._layers.train()
        losses: list[Tensor] = []
        for inputs, labels in self.__parts(data):
            more = (
                isinstance(self._runner, DataParallel) and len(losses) + 1 < self.accumulate_steps
            )
            with self._runner.no_sync() if more else contextlib.nullcontext():
                loss = self._layers._loss_fn[0](self(inputs), labels) / self.accumulate_steps
                (loss if scaler is None else scaler.scale(loss)).backward()
            losses.append(loss.detach())
        if scaler is None:
            optimizer.step()
        else:
            scaler.step(optimizer)
            scaler.update()
        optimizer.clear_grad()
        if lr_scheduler is not None:
            lr_scheduler.step()
        return sum(losses[1:], losses[0])

    def eval_batch(self, data: Any, compute_loss: bool = False) -> Any:
        """Return the mean loss on ``[inputs, labels]``, or else each micro-batch's output."""
        self._layers.eval()
        with ops.no_grad():
            results = [(self(inputs), labels) for inputs, labels in self.__parts(data)]
            if compute_loss:
                return sum(self._layers._loss_fn[0](*pair) for pair in results) / len(results)
        return [output for output, _ in results]


_paths.complete(__name__)
