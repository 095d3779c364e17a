"""Dropout whose mask is shared along some axes."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.ops.nn.dropout import dropout
from paddle.nn import Layer


class FusedDropout(Layer):
    """Zeroes elements with probability `p`. The mask varies only along `axis`, if that is given."""

    def __init__(
        self,
        p: float = 0.5,
        axis: int | Sequence[int] | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p, self.axis, self.mode, self.name = p, axis, mode, name

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.axis, self.training, mode=self.mode)

    def extra_repr(self) -> str:
        return f"p={self.p}, axis={self.axis}, mode={self.mode}"
