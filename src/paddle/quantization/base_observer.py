"""The interface of quanters that only watch."""

from __future__ import annotations

import abc

from paddle.quantization.base_quanter import BaseQuanter


class BaseObserver(BaseQuanter):
    """Gathers statistics during calibration, and passes its input on."""

    @abc.abstractmethod
    def cal_thresholds(self) -> None:
        """Turn the statistics into scales."""
