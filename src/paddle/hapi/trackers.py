"""Callbacks that send the loss and the metrics to another package, from the first rank."""

from __future__ import annotations

from typing import Any

import numpy as np

import paddle
from paddle.hapi.callbacks import Callback, Logs
from paddle.utils import try_import


class _Tracker(Callback):
    """Reports each training step by its number from 1, and each evaluation by its epoch."""

    epoch = train_step = 0
    _is_fit = False

    def _write(self, mode: str, step: int, figures: dict[str, float]) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    def _is_write(self) -> bool:
        return paddle.distributed.ParallelEnv().local_rank == 0

    def _report(self, mode: str, step: int, logs: Logs) -> None:
        if logs and self._is_write():
            names = [name for name in self.params["metrics"] if name in logs]
            self._write(mode, step, {f"{mode}/{n}": float(np.ravel(logs[n])[0]) for n in names})

    def on_train_begin(self, logs: Logs = None) -> None:
        self._is_fit, self.train_step = True, 0

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self.epoch = epoch

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self.train_step += 1
        self._report("train", self.train_step, logs)

    def on_eval_end(self, logs: Logs = None) -> None:
        self._report("eval", self.epoch, logs)
        if not self._is_fit:
            self._close()

    def on_train_end(self, logs: Logs = None) -> None:
        self._is_fit = False
        self._close()


class VisualDL(_Tracker):
    """Writes curves such as "train/loss" and "eval/acc" to `log_dir`, with the package visualdl."""

    def __init__(self, log_dir: str) -> None:
        super().__init__()
        self.log_dir = log_dir
        self.writer: Any = None

    def _write(self, mode: str, step: int, figures: dict[str, float]) -> None:
        if self.writer is None:
            self.writer = try_import("visualdl").LogWriter(self.log_dir)
        for tag, value in figures.items():
            self.writer.add_scalar(tag=tag, step=step, value=value)

    def _close(self) -> None:
        if self.writer is not None:
            self.writer.close()
            self.writer = None


class WandbCallback(_Tracker):
    """Logs to Weights & Biases, in the active run or in one that `wandb.init` starts with these."""

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        dir: str | None = None,
        mode: str | None = None,
        job_type: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self.wandb = try_import("wandb")
        self.wandb_args = dict(
            project=project,
            name=name,
            entity=entity,
            dir=dir,
            mode=mode,
            job_type=job_type,
            **kwargs,
        )
        self._run: Any = None
        _ = self.run  # a program may log to it before it trains

    @property
    def run(self) -> Any:
        """The run, or None on a rank that does not write."""
        if self._run is None and self._is_write():
            self._run = self.wandb.run or self.wandb.init(**self.wandb_args)
            for mode, axis in (("train", "train/step"), ("eval", "epoch")):
                self._run.define_metric(axis)
                self._run.define_metric(f"{mode}/*", step_metric=axis)
        return self._run

    def _write(self, mode: str, step: int, figures: dict[str, float]) -> None:
        self.run.log({"train/step" if mode == "train" else "epoch": step, **figures})

    def _close(self) -> None:
        if self._run is not None:
            self._run.finish()
            self._run = None
