"""Training a pipeline, a micro-batch at a time.

The schedule is 1F1B: a stage runs as many forward passes ahead as there are stages after it, and
then takes one forward and one backward pass in turn. That bounds the activations that it holds.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from oarlock import ops
from oarlock.collectives.communicator import Communicator
from oarlock.core.tensor import Tensor, array_of, edge_of
from oarlock.core.trees import is_container, tree_leaves, tree_map
from oarlock.ops.tensor.gradients import run
from paddle import _paths
from paddle.distributed.communication.group import _ranks_of
from paddle.distributed.fleet.meta_parallel._stages import Stages
from paddle.distributed.parallel import DataParallel, Wrapper


class PipelineDatasetPreprocessor:
    """Stands for a batch, which `function` returns when the pipeline needs it."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self.function = function

    def __call__(self) -> Any:
        return self.function()


def _trained(nest: Any) -> list[Tensor]:
    return [x for x in tree_leaves(nest) if isinstance(x, Tensor) and edge_of(x) is not None]


def _rows(nest: Any) -> set[Any]:
    return {x._shape[0] for x in tree_leaves(nest) if isinstance(x, Tensor) and x.ndim}


class PipelineParallel(Wrapper):
    """Cuts each batch into the strategy's ``accumulate_steps`` parts, and averages their losses.

    A batch is ``[inputs, labels]``, or an iterator of such micro-batches. A list within it that has
    an item of ``micro_batch_size`` rows for each is already cut. Only the first stage reads the
    inputs, and only the last the labels.
    """

    _dp_comm_overlap = _sharding_comm_overlap = False

    def __init__(self, layers: Any, hcg: Any, strategy: Any, runner: Any = None) -> None:
        super().__init__(layers)
        self.accumulate_steps = strategy.pipeline_configs["accumulate_steps"]
        self.micro_batch_size = strategy.pipeline_configs["micro_batch_size"]
        self.num_stages, self.stage_id = layers._num_stages, layers._stage_id
        self._hcg, self._strategy = hcg, strategy
        vars(self)["_runner"] = layers if runner is None else runner  # not a second sublayer
        spread = self.num_stages > 1
        self._stages = Stages(
            _ranks_of(hcg.get_pipe_parallel_group()) if spread else Communicator()
        )

    def is_pipeline_first_stage(self, ignore_virtual: bool = False) -> bool:
        return self.stage_id == 0

    def is_pipeline_last_stage(self, ignore_virtual: bool = False) -> bool:
        return self.stage_id == self.num_stages - 1

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._runner(*inputs, **kwargs)

    def __micro_batches(self, data: Any) -> Iterator[Any]:
        data, count = data() if callable(data) else data, self.accumulate_steps
        if isinstance(data, Iterator):
            return itertools.islice(data, count)

        def is_cut(x: Any) -> bool:
            fits = isinstance(x, list) and len(x) == count
            return fits and _rows(x) <= {self.micro_batch_size}

        def is_node(x: Any) -> bool:
            return is_container(x) and not (has_cut_lists and is_cut(x))

        data, has_cut_lists = [*(data or (None, None))], True
        whole = [x for item in data for x in tree_leaves(item, is_node) if not is_cut(x)]
        has_cut_lists = _rows(whole) <= {count * self.micro_batch_size}

        def part(x: Any, at: int) -> Any:
            if isinstance(x, list):
                return x[at]
            if isinstance(x, Tensor) and (not x.ndim or x._shape[0] % count):
                raise ValueError(
                    f"a batch of shape {list(x._shape)} does not divide into {count} "
                    "micro-batches. Change accumulate_steps, or drop the last batch."
                )
            return ops.split(x, count)[at] if isinstance(x, Tensor) else x

        cutters = (functools.partial(part, at=at) for at in range(count))
        return ([tree_map(cut, x, is_node) for x in data] for cut in cutters)

    def __loss_fn(self, index: int) -> Any:
        if (loss_fn := self._layers._loss_fn[index]) is None and self.is_pipeline_last_stage():
            raise ValueError("the pipeline has no loss. Give its PipelineLayer a loss_fn.")
        return loss_fn

    def __forward(self, micro_batch: Any, loss_fn: Any) -> tuple[Any, Any]:
        """The tensors that this stage owes gradients for, and its result, which it has sent on."""
        inputs, labels = micro_batch
        received = None if self.stage_id == 0 else self._stages.receive(self.stage_id - 1)
        owed = _trained(received)  # before the stage can change the nest
        result = self(inputs if self.stage_id == 0 else received)
        if not self.is_pipeline_last_stage():
            self._stages.send(result, self.stage_id + 1)
        elif loss_fn is not None:
            result = loss_fn(result, labels)
        return owed, result

    def __backward(self, owed: Any, result: Any, scaler: Any, averages: bool) -> None:
        if self.is_pipeline_last_stage():
            loss = result / self.accumulate_steps
            outputs, grads = [loss if scaler is None else scaler.scale(loss)], [None]
        else:
            pairs = zip(_trained(result), self._stages.receive(self.stage_id + 1))
            reached = [pair for pair in pairs if pair[1] is not None]
            outputs, grads = [y for y, _ in reached], [grad for _, grad in reached]
        waits = isinstance(self._runner, DataParallel) and not averages
        with self._runner.no_sync() if waits else contextlib.nullcontext():
            run(outputs, grads, retain_graph=False)
        if self.stage_id:
            self._stages.send([x.grad for x in owed], self.stage_id - 1)

    def __shared_loss(self, losses: list[Any], each: bool = False) -> Tensor:
        """The last stage's mean, or `each` of its losses, on every stage."""
        self._stages.finish()
        if self.is_pipeline_last_stage():
            loss = ops.stack(losses) if each else sum(losses[1:], losses[0]) / len(losses)
        if self.num_stages == 1:
            return loss
        own = array_of(loss) if self.is_pipeline_last_stage() else None
        return ops.to_tensor(self._stages.ranks.broadcast_object(own, self.num_stages - 1))

    def _prepare_training(self, data: Any, optimizer: Any, lr_scheduler: Any) -> Any:
        self.optimizer, self.lr_scheduler = optimizer, lr_scheduler
        self._layers.train()
        return data

    def forward_backward_pipeline(
        self,
        data: Any,
        scaler: Any = None,
        static_scheduler: bool = False,
        return_micro_batch_loss: bool = False,
        loss_fn_idx: int = 0,
    ) -> Tensor:
        """Add one batch's gradients to the parameters', and return the mean loss."""
        if static_scheduler:
            raise NotImplementedError("forward_backward_pipeline: leave static_scheduler out.")
        self._layers._keep_shared_gradients_once()
        waiting: deque[tuple[Any, Any]] = deque()
        losses, ahead = [], self.num_stages - self.stage_id - 1
        for at, micro_batch in enumerate(self.__micro_batches(data), 1):
            waiting.append(self.__forward(micro_batch, self.__loss_fn(loss_fn_idx)))
            losses.append(waiting[-1][1].detach() if self.is_pipeline_last_stage() else None)
            while len(waiting) > (ahead if at < self.accumulate_steps else 0):
                is_last = at == self.accumulate_steps and len(waiting) == 1
                self.__backward(*waiting.popleft(), scaler, is_last)
        if len(losses) < self.accumulate_steps:
            raise ValueError(f"expected {self.accumulate_steps} micro-batches, got {len(losses)}.")
        loss = self.__shared_loss(losses, return_micro_batch_loss)
        self._layers.allreduce_shared_weight_gradients()
        return loss

    def train_batch(
        self,
        data: Any,
        optimizer: Any,
        lr_scheduler: Any = None,
        scaler: Any = None,
        loss_fn_idx: int = 0,
        return_micro_batch_loss: bool = False,
    ) -> Tensor:
        """Take one step, and return the mean loss on every stage."""
        data = self._prepare_training(data, optimizer, lr_scheduler)
        loss = self.forward_backward_pipeline(
            data, scaler, False, return_micro_batch_loss, loss_fn_idx
        )
        if scaler is None:
            optimizer.step()
        else:
            scaler.step(optimizer)
            scaler.update()
        optimizer.clear_grad()
        if lr_scheduler is not None:
            lr_scheduler.step()
        return loss

    def eval_batch(
        self,
        data: Any,
        compute_loss: bool = False,
        loss_fn_idx: int = 0,
        return_host_tensor: bool = False,
    ) -> Any:
        """Return the mean loss, or else this stage's output for each micro-batch."""
        self._layers.eval()
        loss_fn = self.__loss_fn(loss_fn_idx) if compute_loss else None
        with ops.no_grad():
            results = [self.__forward(each, loss_fn)[1] for each in self.__micro_batches(data)]
        if compute_loss:
            return self.__shared_loss(results)
        self._stages.finish()
        if return_host_tensor:
            return tree_map(lambda x: x.cpu() if isinstance(x, Tensor) else x, results)
        return results


_paths.complete(__name__)
