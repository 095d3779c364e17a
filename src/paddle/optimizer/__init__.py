"""Optimizers, and in `lr` the schedules of their learning rates."""

from paddle import _paths
from paddle.optimizer import lr
from paddle.optimizer.adam import Adam, Adamax, AdamW, Lamb, NAdam, RAdam
from paddle.optimizer.descent import ASGD, SGD, Adadelta, Adagrad, Momentum, RMSProp, Rprop
from paddle.optimizer.lbfgs import LBFGS
from paddle.optimizer.optimizer import Optimizer

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Momentum",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSProp",
    "Rprop",
    "lr",
]

_paths.complete(__name__)
