"""The best sequence of tags under a linear-chain model."""

from __future__ import annotations

from oarlock.ops.define import Tensor, public
from oarlock.ops.nn.decoding import viterbi_decode_native
from paddle.nn import Layer

__all__ = ["ViterbiDecoder"]


@public()
def viterbi_decode(
    potentials: Tensor,
    transition_params: Tensor,
    lengths: Tensor,
    include_bos_eos_tag: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return each sequence's best score, and its tags, padded with 0 to the longest length.

    `potentials` is [batch, time, tags], and ``transition_params[i, j]`` scores tag j after tag i.
    With `include_bos_eos_tag`, its last row scores the first tag, and the row before the last tag.

    >>> potentials = paddle.to_tensor([[[1.0, 0.0], [0.0, 2.0]]])
    >>> scores, tags = viterbi_decode(potentials, paddle.eye(2) / 2, paddle.to_tensor([2]), False)
    >>> scores.tolist(), tags.tolist()
    ([3.0], [[0, 1]])
    """
    return viterbi_decode_native(potentials, transition_params, lengths, include_bos_eos_tag)


class ViterbiDecoder(Layer):
    """`viterbi_decode` with given transitions, which may be a parameter of the model."""

    def __init__(
        self, transitions: Tensor, include_bos_eos_tag: bool = True, name: str | None = None
    ) -> None:
        super().__init__()
        self.transitions = transitions
        self.include_bos_eos_tag, self.name = include_bos_eos_tag, name

    def forward(self, potentials: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return viterbi_decode(potentials, self.transitions, lengths, self.include_bos_eos_tag)
