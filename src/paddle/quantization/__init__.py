"""Training (`QAT`) or calibrating (`PTQ`) a network for 8 bits, and converting it for export."""

from paddle.quantization import observers, quanters
from paddle.quantization.base_observer import BaseObserver
from paddle.quantization.base_quanter import BaseQuanter
from paddle.quantization.config import QuantConfig
from paddle.quantization.factory import quanter
from paddle.quantization.imperative import ImperativeQuantAware
from paddle.quantization.quantize import PTQ, QAT

__all__ = ["PTQ", "QAT", "BaseObserver", "BaseQuanter", "QuantConfig", "quanter"]
