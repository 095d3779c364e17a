"""`Model`: a network with its optimizer, loss and metrics, and the loops that run them."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

import paddle
from oarlock.collectives import placement
from oarlock.core.interrupts import ignoring
from oarlock.core.tensor import Array, Tensor
from paddle.hapi.callbacks import (
    Callback,
    EarlyStopping,
    LRScheduler,
    ModelCheckpoint,
    ProgBarLogger,
)
from paddle.hapi.model_summary import summary
from paddle.io import DataLoader, Dataset, DistributedBatchSampler
from paddle.metric import Metric, _as_numbers
from paddle.nn import Layer

SCALER_OPTIONS = (
    "init_loss_scaling incr_ratio decr_ratio incr_every_n_steps decr_every_n_nan_or_inf "
    "use_dynamic_loss_scaling"
).split()


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _tensors(values: Any) -> list[Tensor]:
    return [x if isinstance(x, Tensor) else paddle.to_tensor(x) for x in _listed(values)]


def _all_gather(x: Tensor) -> Tensor:
    """The rows of every rank, in order. Libraries' own metrics call this."""
    parts: list[Tensor] = []
    paddle.distributed.all_gather(parts, x)
    return paddle.concat(parts)


def _input_names(network: Layer) -> list[str]:
    """The parameters of `forward` that can be given by position."""
    parameters = inspect.signature(network.forward).parameters.values()
    return [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]


def _job() -> Any:
    """The helpers for a job of several ranks, or None in a single process."""
    if placement.current().size == 1:
        return None
    from paddle.hapi import _ranks

    return _ranks


def _length(batches: Any, limit: int | None = None) -> int | None:
    with ignoring(TypeError, ValueError, RuntimeError):  # a stream has no length
        return min(len(batches), limit or len(batches))
    return limit


class _Events:
    """Sends each event to every callback."""

    def __init__(
        self, model: Model, callbacks: Any, params: dict[str, Any], log_freq: int = 1
    ) -> None:
        self.callbacks: list[Callback] = _listed(callbacks)
        if params["verbose"] and placement.current().rank == 0:
            self.ensure(ProgBarLogger(log_freq, params["verbose"]), first=True)
        self.model, self.params = model, params

    def ensure(self, callback: Callback, first: bool = False) -> None:
        if not any(isinstance(given, type(callback)) for given in self.callbacks):
            self.callbacks.insert(0 if first else len(self.callbacks), callback)

    def start(self) -> _Events:
        for callback in self.callbacks:
            callback.set_model(self.model)
            callback.set_params(self.params)
        return self

    def __call__(self, event: str, *args: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, f"on_{event}")(*args)


class Model:
    """Trains, evaluates and runs a network, eagerly.

    A batch is a list whose leading items are the inputs: as many as `inputs` has specs, or else
    as `forward` has parameters.
    In a job of several ranks, they share out the batches of `fit` and `evaluate`.
    """

    _joiner: Any = None  # while the ranks share out an evaluation

    def __init__(self, network: Layer, inputs: Any = None, labels: Any = None) -> None:
        if not paddle.in_dynamic_mode():
            raise RuntimeError("Model runs eagerly only. Call paddle.disable_static() first.")
        names = _input_names(network)
        if isinstance(inputs, dict) and inputs.keys() <= set(names):
            inputs = [inputs[name] for name in names if name in inputs]
        self.network, self._inputs, self._labels = network, _listed(inputs), _listed(labels)
        self._input_count = len(self._inputs or names) or 1
        self.stop_training, self._last_inputs = False, list[Any]()
        self.prepare()

    def prepare(
        self,
        optimizer: Any = None,
        loss: Callable[..., Any] | None = None,
        metrics: Metric | Sequence[Metric] | None = None,
        amp_configs: str | dict[str, Any] | None = None,
    ) -> None:
        """Set what training needs. `amp_configs` is a level, or a dict of `amp`'s options."""
        if loss is not None and not callable(loss):
            raise TypeError(f"prepare: the loss must be a layer or a function, got {loss!r}.")
        for metric in _listed(metrics):
            if not isinstance(metric, Metric):
                raise TypeError(
                    f"prepare: each metric must be a paddle.metric.Metric, got {metric!r}."
                )
        self._optimizer, self._loss, self._metrics = optimizer, loss, _listed(metrics)
        self._amp: dict[str, Any] = (
            {"level": amp_configs} if isinstance(amp_configs, str) else dict(amp_configs or {})
        )
        scaling = {name: self._amp.pop(name) for name in SCALER_OPTIONS if name in self._amp}
        mixed = bool(amp_configs) and self._amp.get("level", "O1") != "O0"
        self._scaler = paddle.amp.GradScaler(**scaling) if mixed else None
        if self._amp.get("level") == "O2":
            paddle.amp.decorate(self.network, optimizer, "O2", self._amp.get("dtype", "float16"))
        self._parallel: Any = job.parallel(self.network) if optimizer and (job := _job()) else None

    def parameters(self, *args: Any, **kwargs: Any) -> list[Any]:
        return self.network.parameters(*args, **kwargs)

    def _call(self, inputs: Any) -> Any:
        """Run the network, and note its inputs for an export, with a free batch size."""
        tensors = _tensors(inputs)
        self._last_inputs = [
            paddle.static.InputSpec([None, *x.shape[1:]][: x.ndim], x.dtype) for x in tensors
        ]
        return (self.network if self._parallel is None else self._parallel)(*tensors)

    def _forward(self, inputs: Any, labels: Any) -> tuple[list[Tensor], list[Any]]:
        """The losses, and each metric's result on this batch."""
        with (
            contextlib.nullcontext() if self._scaler is None else paddle.amp.auto_cast(**self._amp)
        ):
            both = [*_listed(self._call(inputs)), *_tensors(labels)]
        if self._joiner is not None:
            both = self._joiner(both, len(_listed(inputs)[0]))
        losses = _listed(self._loss(*both)) if self._loss else []
        with paddle.no_grad():
            computed = [_listed(metric.compute(*both)) for metric in self._metrics]
        return losses, [m.update(*map(_as_numbers, own)) for m, own in zip(self._metrics, computed)]

    def _set_training(self, training: bool) -> None:
        self.network.train() if training else self.network.eval()

    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """Return the losses, and with metrics their results. Gradients add up until `update`."""
        if self._optimizer is None or self._loss is None:
            raise RuntimeError(
                "training needs an optimizer and a loss. Pass them to `prepare` first."
            )
        self._set_training(True)
        local = not update and hasattr(self._parallel, "no_sync")
        with self._parallel.no_sync() if local else contextlib.nullcontext():
            losses, results = self._forward(inputs, labels)
            total = sum(losses[1:], losses[0])
            (total if self._scaler is None else self._scaler.scale(total)).backward()
        if update:
            if self._scaler is None:
                self._optimizer.step()
            else:
                self._scaler.step(self._optimizer)
                self._scaler.update()
            self._optimizer.clear_grad()
        values = [*map(_as_numbers, losses)]
        return (values, results) if results else values

    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """The losses, the metrics' results, or a pair of both, as far as they are prepared."""
        self._set_training(False)
        with paddle.no_grad():
            losses, results = self._forward(inputs, labels)
        values = [*map(_as_numbers, losses)]
        return (values, results) if values and results else values or results

    def predict_batch(self, inputs: Any) -> list[Array]:
        self._set_training(False)
        with paddle.no_grad():
            return [*map(np.asarray, _listed(self._call(inputs)))]

    def _figure_names(self) -> list[str]:
        return ["loss"] * bool(self._loss) + [n for m in self._metrics for n in _listed(m.name())]

    def _split(self, batch: Any) -> tuple[list[Any], list[Any]]:
        items, count = paddle.utils.flatten(batch), self._input_count
        return items[:count], items[count:]

    def _run(
        self,
        mode: str,
        batches: Iterable[Any],
        events: _Events,
        step: Callable[[int, Any, Any], Any],
        limit: int | None = None,
    ) -> dict[str, Any]:
        logs: dict[str, Any] = {}
        for metric in self._metrics:
            metric.reset()
        for number, batch in enumerate(itertools.islice(batches, limit)):
            events(f"{mode}_batch_begin", number, logs)
            inputs, labels = self._split(batch)
            result = step(number, inputs, labels)
            if mode != "predict":
                losses = result[0] if self._metrics else result
                figures = [[np.asarray(x).item() for x in losses]] if self._loss else []
                totals = [
                    value for metric in self._metrics for value in _listed(metric.accumulate())
                ]
                logs.update(zip(self._figure_names(), figures + totals))
            logs.update(step=number, batch_size=len(inputs[0]))
            events(f"{mode}_batch_end", number, logs)
            if mode == "train" and self.stop_training:
                break
        return logs

    def _evaluate(self, batches: Any, events: _Events, limit: int | None = None) -> dict[str, Any]:
        events("eval_begin", {"steps": _length(batches, limit), "metrics": self._figure_names()})
        sampler = getattr(batches, "batch_sampler", None)
        if isinstance(sampler, DistributedBatchSampler) and sampler.nranks > 1 and (job := _job()):
            self._joiner = job.Joiner(len(sampler.dataset))
        try:
            logs = self._run("eval", batches, events, lambda _, x, y: self.eval_batch(x, y), limit)
        finally:
            self._joiner = None
        events("eval_end", logs)
        return logs

    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: str | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Callback | Sequence[Callback] | None = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Train on a Dataset or a DataLoader, for `epochs` or else `num_iters` steps in all."""
        if train_data is None:
            raise ValueError("fit: train_data is needed.")
        train_size, eval_size = batch_size if isinstance(batch_size, Sequence) else [batch_size] * 2
        training = _loader(
            train_data, train_size, num_workers, shuffle=shuffle, drop_last=drop_last
        )
        evaluation = None if eval_data is None else _loader(eval_data, eval_size, num_workers)
        steps = _length(training)
        if num_iters and steps:
            epochs = -(-num_iters // steps)
        params = {
            "batch_size": None,
            "epochs": epochs,
            "steps": _length(training, num_iters),
            "verbose": verbose,
        }
        events = _Events(self, callbacks, params | {"metrics": self._figure_names()}, log_freq)
        events.ensure(ModelCheckpoint(save_freq, save_dir))
        events.ensure(LRScheduler())
        for callback in events.callbacks:
            if isinstance(callback, EarlyStopping):
                callback.save_dir = save_dir

        def step(number: int, inputs: Any, labels: Any) -> Any:
            update = (number + 1) % accumulate_grad_batches == 0 or number + 1 == steps
            return self.train_batch(inputs, labels, update)

        self.stop_training, logs = False, {}
        events.start()("train_begin", None)
        for epoch in range(epochs):
            events("epoch_begin", epoch, None)
            logs = self._run("train", training, events, step, num_iters)
            events("epoch_end", epoch, logs)
            if num_iters is not None:
                num_iters -= logs.get("step", -1) + 1
            if evaluation is not None and epoch % eval_freq == 0:
                if job := _job():
                    job.align(self.network)
                logs = self._evaluate(evaluation, events)
            if self.stop_training or num_iters == 0:
                break
        events("train_end", logs)
        if job := _job():
            job.barrier()  # so that every rank finds what the first has saved

    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Callback | Sequence[Callback] | None = None,
        num_iters: int | None = None,
    ) -> dict[str, Any]:
        """Return each metric over all the data, and as in Paddle the last batch's loss."""
        names = self._figure_names()
        events = _Events(self, callbacks, {"verbose": verbose, "metrics": names}, log_freq).start()
        logs = self._evaluate(_loader(eval_data, batch_size, num_workers), events, num_iters)
        return {name: logs[name] for name in names if name in logs}

    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Callback | Sequence[Callback] | None = None,
    ) -> list[Any]:
        """For each output, a tuple of its batches, or with `stack_outputs` one array."""
        batches, results = _loader(test_data, batch_size, num_workers, shared=False), []
        events = _Events(self, callbacks, {"verbose": verbose, "metrics": []}).start()
        events("predict_begin", {"steps": _length(batches)})
        logs = self._run(
            "predict", batches, events, lambda _, x, y: results.append(self.predict_batch(x))
        )
        events("predict_end", logs)
        return [np.vstack(parts) if stack_outputs else parts for parts in zip(*results)]

    def save(self, path: str | os.PathLike[str], training: bool = True) -> None:
        """Write the parameters to `path`.pdparams, and any optimizer state to `path`.pdopt.

        Without `training`, export the network for inference, as `paddle.jit.save` does. In a job
        of several ranks, only the first writes.
        """
        if getattr(self._optimizer, "_is_spread", False):
            raise NotImplementedError(
                "save: this rank has only a part of the state. Use distributed.save_state_dict."
            )
        if placement.current().rank:
            return
        if not training:
            if not (specs := self._inputs or self._last_inputs):
                raise RuntimeError(
                    "save: the model's inputs are unknown. Pass `inputs` to Model, or run it first."
                )
            paddle.jit.save(self.network, path, specs)
            return
        if not os.path.basename(path := os.fspath(path)):
            raise ValueError(
                f"save: the path must end in the start of a file's name, got {path!r}."
            )
        paddle.save(self.network.state_dict(), f"{path}.pdparams")
        if self._optimizer is not None and (state := self._optimizer.state_dict()):
            paddle.save(state, f"{path}.pdopt")

    def load(
        self,
        path: str | os.PathLike[str],
        skip_mismatch: bool = False,
        reset_optimizer: bool = False,
    ) -> None:
        """Read what `save` wrote. `skip_mismatch` leaves out what is missing or differs."""
        prefix = os.fspath(path).removesuffix(".pdparams").removesuffix(".pdopt")
        stored, own = paddle.load(f"{prefix}.pdparams"), self.network.state_dict()
        shapes = {name: list(stored[name].shape) if name in stored else "missing" for name in own}
        misfits = {
            name: f"{name} is {shapes[name]}, not {list(x.shape)}"
            for name, x in own.items()
            if shapes[name] != list(x.shape)
        }
        message = f"{prefix}.pdparams does not fit the network: {'; '.join(misfits.values())}."
        if misfits and not skip_mismatch:
            raise ValueError(f"load: {message} Pass skip_mismatch=True to load the rest.")
        if misfits:
            warnings.warn(message, stacklevel=2)
        self.network.set_state_dict(
            {name: x if name in misfits else stored[name] for name, x in own.items()}
        )
        if (
            self._optimizer is not None
            and not reset_optimizer
            and os.path.exists(f"{prefix}.pdopt")
        ):
            self._optimizer.set_state_dict(paddle.load(f"{prefix}.pdopt"))

    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, Any]:
        """Print the network's layers for inputs of that size, or of this model's `inputs`."""
        if input_size is None and not self._inputs:
            raise ValueError("summary: pass input_size, or give the Model its inputs.")
        return summary(self.network, self._inputs if input_size is None else input_size, dtype)


def _loader(data: Any, batch_size: int, workers: int, shared: bool = True, **options: Any) -> Any:
    if not isinstance(data, Dataset):
        return data
    if isinstance(data, paddle.io.IterableDataset):
        options.pop("shuffle", None)
    elif shared and (job := _job()):
        sampler = job.sampler(data, batch_size, **options)
        return DataLoader(data, batch_sampler=sampler, num_workers=workers)
    return DataLoader(data, batch_size=batch_size, num_workers=workers, **options)
