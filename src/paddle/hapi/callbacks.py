"""Callbacks of `Model`."""

from __future__ import annotations

import math
import os
import sys
import time
import warnings
from typing import Any

import numpy as np

from oarlock.ops.define import check_choice
from paddle import _paths

Logs = dict[str, Any] | None


class Callback:
    """Override the events that you need. `logs` holds the last loss and the metrics so far."""

    model: Any = None
    params: dict[str, Any] = {}

    def __init__(self) -> None:
        self.params = {}

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Any) -> None:
        self.model = model

    def on_train_begin(self, logs: Logs = None) -> None: ...
    def on_train_end(self, logs: Logs = None) -> None: ...
    def on_eval_begin(self, logs: Logs = None) -> None: ...
    def on_eval_end(self, logs: Logs = None) -> None: ...
    def on_predict_begin(self, logs: Logs = None) -> None: ...
    def on_predict_end(self, logs: Logs = None) -> None: ...
    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None: ...
    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None: ...
    def on_train_batch_begin(self, step: int, logs: Logs = None) -> None: ...
    def on_train_batch_end(self, step: int, logs: Logs = None) -> None: ...
    def on_eval_batch_begin(self, step: int, logs: Logs = None) -> None: ...
    def on_eval_batch_end(self, step: int, logs: Logs = None) -> None: ...
    def on_predict_batch_begin(self, step: int, logs: Logs = None) -> None: ...
    def on_predict_batch_end(self, step: int, logs: Logs = None) -> None: ...


class ProgBarLogger(Callback):
    """Shows progress: `verbose` 0 is silent, 1 a bar, and 2 a line every `log_freq` steps."""

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        check_choice("verbose", verbose, (0, 1, 2))
        if log_freq < 1:
            raise ValueError(f"log_freq must be at least 1, got {log_freq}.")
        self.log_freq, self.verbose = log_freq, verbose
        self._bar: Any = None

    def _begin(self, title: str, steps: int | None) -> None:
        self._steps, self._done, self._start = steps, 0, time.perf_counter()
        if self.verbose == 1:
            from tqdm import tqdm

            self._bar = tqdm(desc=title, total=steps, unit="step", file=sys.stdout)
        elif self.verbose:
            print(title)

    def _figures(self, logs: Logs) -> str:
        shown = {
            name: logs[name] for name in self.params.get("metrics", ()) if logs and name in logs
        }
        return " - ".join(
            f"{name}: {' '.join(f'{v:.4f}' for v in np.ravel(x))}" for name, x in shown.items()
        )

    def _report(self, logs: Logs) -> None:
        pace = f"{(time.perf_counter() - self._start) / self._done * 1e3:.0f}ms/step"
        step = f"step {self._done}" + (f"/{self._steps}" if self._steps else "")
        print(" - ".join(filter(None, [step, self._figures(logs), pace])))

    def _step(self, step: int, logs: Logs = None) -> None:
        self._done += 1
        if self.verbose == 1:
            self._bar.set_postfix_str(self._figures(logs), refresh=False)
            self._bar.update()
        elif self.verbose and self._done % self.log_freq == 0:
            self._report(logs)

    def _end(self, logs: Logs = None) -> None:
        if self.verbose == 1:
            self._bar.close()
        elif self.verbose and self._done % self.log_freq:
            self._report(logs)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._begin(f"Epoch {epoch + 1}/{self.params['epochs']}", self.params["steps"])

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._end(logs)

    def on_eval_begin(self, logs: Logs = None) -> None:
        self._begin("Eval", (logs or {}).get("steps"))

    def on_predict_begin(self, logs: Logs = None) -> None:
        self._begin("Predict", (logs or {}).get("steps"))

    on_train_batch_end = on_eval_batch_end = on_predict_batch_end = _step
    on_eval_end = on_predict_end = _end


class ModelCheckpoint(Callback):
    """Saves to `save_dir` under the epoch's number every `save_freq` epochs, and as "final"."""

    def __init__(self, save_freq: int = 1, save_dir: str | None = None) -> None:
        self.save_freq, self.save_dir = save_freq, save_dir

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.save_dir and epoch % self.save_freq == 0:
            self.model.save(os.path.join(self.save_dir, str(epoch)))

    def on_train_end(self, logs: Logs = None) -> None:
        if self.save_dir:
            self.model.save(os.path.join(self.save_dir, "final"))


class LRScheduler(Callback):
    """Steps the optimizer's scheduler, if it has one, after each batch or after each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        if by_step and by_epoch:
            raise ValueError("LRScheduler: by_step and by_epoch exclude each other. Set one.")
        self.by_step, self.by_epoch = by_step, by_epoch

    def _advance(self, wanted: bool) -> None:
        rate = getattr(self.model._optimizer, "_learning_rate", None)
        if wanted and hasattr(rate, "step"):
            rate.step()  # type: ignore[union-attr]

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._advance(self.by_epoch)

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._advance(self.by_step)


class _Monitor(Callback):
    """Follows one figure of the evaluations. In "auto" mode, only an accuracy should rise."""

    def __init__(self, monitor: str, mode: str, min_delta: float) -> None:
        check_choice("mode", mode, ("auto", "min", "max"))
        self.monitor, self.min_delta = monitor, abs(min_delta)
        self._sign = 1 if mode == "max" or (mode == "auto" and "acc" in monitor) else -1
        self.best_value = -self._sign * math.inf

    def _improves(self, logs: Logs) -> bool | None:
        if not logs or self.monitor not in logs:
            warnings.warn(
                f"{self.monitor!r} is not among the results {list(logs or ())}.", stacklevel=2
            )
            return None
        value = float(np.ravel(logs[self.monitor])[0])
        better = self._sign * (value - self.best_value) > self.min_delta
        if better:
            self.best_value = value
        return better


class EarlyStopping(_Monitor):
    """Ends training once `patience` evaluations in a row have brought no improvement.

    With `save_best_model` and a `save_dir` for `fit`, the best state is saved as "best_model".
    """

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        super().__init__(monitor, mode, min_delta)
        self.patience, self.verbose, self.baseline = patience, verbose, baseline
        self.save_best_model = save_best_model
        self.save_dir: str | None = None
        self.on_train_begin()

    def on_train_begin(self, logs: Logs = None) -> None:
        self.wait_epoch = self.stopped_epoch = 0
        self.best_value = -self._sign * math.inf if self.baseline is None else self.baseline

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self.stopped_epoch = epoch

    def on_eval_end(self, logs: Logs = None) -> None:
        if (better := self._improves(logs)) is None:
            return
        self.wait_epoch = 0 if better else self.wait_epoch + 1
        if better and self.save_best_model and self.save_dir:
            self.model.save(os.path.join(self.save_dir, "best_model"))
        if not better and self.wait_epoch >= self.patience:
            self.model.stop_training = True
            if self.verbose:
                print(f"Stopping early after epoch {self.stopped_epoch + 1}.")


class ReduceLROnPlateau(_Monitor):
    """Multiplies a plain learning rate by `factor` after `patience` evaluations without gain."""

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 0.0001,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        if not 0 < factor < 1:
            raise ValueError(f"ReduceLROnPlateau: factor must be between 0 and 1, got {factor}.")
        super().__init__(monitor, mode, min_delta)
        self.factor, self.patience, self.verbose = factor, patience, verbose
        self.cooldown, self.min_lr = cooldown, min_lr
        self.on_train_begin()

    def on_train_begin(self, logs: Logs = None) -> None:
        self.wait = self.cooldown_counter = 0
        self.best_value = -self._sign * math.inf

    def on_eval_end(self, logs: Logs = None) -> None:
        if (better := self._improves(logs)) is None:
            return
        optimizer = self.model._optimizer
        if hasattr(getattr(optimizer, "_learning_rate", None), "step"):
            warnings.warn(
                "ReduceLROnPlateau: a scheduler sets this optimizer's rate, so it is not lowered. "
                "Give the optimizer a number.",
                stacklevel=2,
            )
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        self.wait = 0 if better or self.cooldown_counter else self.wait + 1
        if self.wait and self.wait >= self.patience and optimizer.get_lr() > self.min_lr:
            optimizer.set_lr(rate := max(optimizer.get_lr() * self.factor, float(self.min_lr)))
            self.wait, self.cooldown_counter = 0, self.cooldown
            if self.verbose:
                print(f"Lowering the learning rate to {rate:g}.")


_paths.complete(__name__)
