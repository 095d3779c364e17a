"""Generating sequences step by step."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock import ops
from oarlock.ops.define import Tensor
from oarlock.ops.index.gather import gather_op
from oarlock.ops.nn.decoding import gather_tree
from oarlock.ops.nn.softmax import log_softmax
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.transpose import swap_axes
from paddle.nn.layer.rnn import choose_rows
from paddle.utils.layers_utils import flatten, map_structure

IMPOSSIBLE = -1e9


class Decoder:
    """What `dynamic_decode` drives."""

    def initialize(self, inits: Any) -> Any:
        """Return the first inputs, the first states, and which sequences are finished."""
        raise NotImplementedError(f"{type(self).__name__} does not define initialize.")

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> Any:
        """Return the outputs, the next states, the next inputs, and which are finished."""
        raise NotImplementedError(f"{type(self).__name__} does not define step.")

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> Any:
        """Return the results, from the outputs stacked with time first and the last states."""
        return outputs, final_states

    @property
    def tracks_own_finished(self) -> bool:
        """Whether `step` says all of which sequences are finished, as it must if it moves them."""
        return False


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_size` likeliest sequences. The cell sees [batch * beam_size, ...]."""

    class OutputWrapper(NamedTuple):
        scores: Tensor
        predicted_ids: Tensor
        parent_ids: Tensor

    class StateWrapper(NamedTuple):
        cell_states: Any
        log_probs: Tensor
        finished: Tensor
        lengths: Tensor

    def __init__(
        self,
        cell: Any,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Any = None,
        output_fn: Any = None,
    ) -> None:
        if beam_size < 1:
            raise ValueError(f"beam_size must be positive, got {beam_size}.")
        self.cell, self.embedding_fn, self.output_fn = cell, embedding_fn, output_fn
        self.start_token, self.end_token, self.beam_size = start_token, end_token, beam_size

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        """Repeat each row `beam_size` times, for a tensor that the cell reads beside its states."""
        return ops.repeat_interleave(x, beam_size, 0)

    def _split_batch_beams(self, x: Tensor) -> Tensor:
        return with_shape(x, (x._shape[0] // self.beam_size, self.beam_size, *x._shape[1:]))

    def _merge_batch_beams(self, x: Tensor) -> Tensor:
        return ops.flatten(x, 0, 1)

    def _expand_to_beam_size(self, x: Tensor) -> Tensor:
        return self._split_batch_beams(self.tile_beam_merge_with_batch(x, self.beam_size))

    def _embedded(self, ids: Tensor) -> Any:
        return ids if self.embedding_fn is None else self.embedding_fn(ids)

    def initialize(self, initial_cell_states: Any) -> Any:
        self.batch_size = flatten(initial_cell_states)[0]._shape[0]
        shape = self.batch_size, self.beam_size
        # All beams start alike, so only the first may be continued.
        scores = ops.where(ops.arange(self.beam_size) == 0, ops.zeros(shape, "float32"), IMPOSSIBLE)
        cell_states = map_structure(self._expand_to_beam_size, initial_cell_states)
        finished = ops.zeros(shape, "bool")
        states = self.StateWrapper(cell_states, scores, finished, ops.zeros(shape, "int64"))
        return self._embedded(ops.full(shape, self.start_token, "int64")), states, finished

    def _beam_search_step(
        self, time: Tensor, logits: Tensor, next_cell_states: Any, beam_state: Any
    ) -> Any:
        batch, _, words = logits._shape
        ending = ops.where(ops.arange(words) == self.end_token, 0.0, IMPOSSIBLE)
        gains = ops.where(ops.unsqueeze(beam_state.finished, 2), ending, log_softmax(logits))
        totals = ops.flatten(gains + ops.unsqueeze(beam_state.log_probs, 2), 1)
        scores, best = ops.topk(totals, self.beam_size)
        parents, tokens = best // words, best % words
        rows = ops.ravel(parents + ops.unsqueeze(ops.arange(batch), 1) * self.beam_size)

        def inherited(x: Tensor) -> Tensor:
            return with_shape(gather_op(self._merge_batch_beams(x), rows, axis=0), x._shape)

        finished = inherited(beam_state.finished)
        lengths = inherited(beam_state.lengths) + ops.cast(~finished, "int64")
        finished = finished | (tokens == self.end_token)
        states = self.StateWrapper(
            map_structure(inherited, next_cell_states), scores, finished, lengths
        )
        return self.OutputWrapper(scores, tokens, parents), states

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> Any:
        merged = map_structure(self._merge_batch_beams, (inputs, states.cell_states))
        logits, cell_states = map_structure(self._split_batch_beams, self.cell(*merged, **kwargs))
        logits = logits if self.output_fn is None else self.output_fn(logits)
        outputs, states = self._beam_search_step(time, logits, cell_states, states)
        return outputs, states, self._embedded(outputs.predicted_ids), states.finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> Any:
        return gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states

    @property
    def tracks_own_finished(self) -> bool:
        return True


def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> Any:
    """Step `decoder` until all sequences finish, or through step `max_step_num`, counted from 0.

    Returns the outputs, the final states and perhaps the lengths. With `impute_finished`, a
    finished sequence keeps its states. `is_test` is a hint with no effect.
    """
    inputs, states, finished = decoder.initialize(inits)
    lengths = ops.zeros_like(finished, "int64")
    steps: list[Any] = []
    while True:
        time = ops.full([1], len(steps), "int64")
        outputs, new, inputs, ended = decoder.step(time, inputs, states, **kwargs)
        steps.append(outputs)
        if decoder.tracks_own_finished:
            states, finished, lengths = new, ended, getattr(new, "lengths", lengths)
        else:
            states = choose_rows(finished, states, new) if impute_finished else new
            lengths, finished = lengths + ops.cast(~finished, "int64"), finished | ended
        if (max_step_num is not None and len(steps) > max_step_num) or ops.all(finished):
            break
    outputs = map_structure(lambda *xs: ops.stack(list(xs)), *steps)
    outputs, states = decoder.finalize(outputs, states, lengths)
    if not output_time_major:
        outputs = map_structure(lambda x: swap_axes(x, 0, 1), outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)
