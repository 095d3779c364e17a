"""Decoding sequences: beam search, Viterbi's algorithm and CTC's paths, and their edit distance."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.core import dtypes
from oarlock.core.arrays import module_of
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    Array,
    Primitive,
    Spec,
    Tensor,
    as_int,
    check_index_dtype,
    native,
    public,
    violated,
)
from oarlock.ops.define.checks import check_floats, require_op
from oarlock.ops.index.scatter import scatter_along
from oarlock.ops.nn.ctc import check_within
from oarlock.ops.nn.padding import pad_constant
from oarlock.ops.shape.slice import along


class GatherTree(Primitive):
    def infer(self, ids: Spec, parents: Spec) -> Spec:
        check_index_dtype(parents)
        if ids.ndim != 3 or shapes_differ(ids.shape, parents.shape):
            raise ValueError(
                f"ids and parents must both be [time, batch, beams], got {list(ids.shape)} and "
                f"{list(parents.shape)}."
            )
        return ids

    def kernel(self, ids: Array, parents: Array) -> Array:
        xp = module_of(ids)
        beams = ids.shape[2]
        if (bad := parents[(parents < 0) | (parents >= beams)]).size:
            raise ValueError(f"parents must be from 0 to {beams - 1}, got {bad[0]}.")
        result, beam = xp.empty(ids.shape, ids.dtype), xp.arange(beams)[None]
        for t in reversed(range(len(ids))):
            result[t] = np.take_along_axis(ids[t], beam, 1)
            beam = np.take_along_axis(parents[t], beam, 1)
        return result


def _check_padded(x: Spec, lengths: Spec, *axes: str) -> None:
    check_index_dtype(lengths)
    if x.ndim != len(axes) or shapes_differ(x.shape[:1], lengths.shape):
        raise ValueError(
            f"expected [{', '.join(axes)}] and a length for each row, got {list(x.shape)} and "
            f"{list(lengths.shape)}."
        )


class Viterbi(Primitive):
    """The best score and tags of each sequence, whose padding gets the tag 0."""

    runs_on_host = True
    widens = True

    def infer(self, x: Spec, moves: Spec, lengths: Spec, *, ends: bool) -> tuple[Spec, Spec]:
        check_floats(x)
        _check_padded(x, lengths, "batch", "time", "tags")
        if shapes_differ(moves.shape, x.shape[2:] * 2):
            raise ValueError(
                f"{x.shape[2]} tags need a square of transitions, got shape {list(moves.shape)}."
            )
        if ends and violated(x.shape[2] < 2):
            raise ValueError(f"include_bos_eos_tag needs at least 2 tags, got {x.shape[2]}.")
        return Spec(x.shape[:1], x.dtype), Spec(x.shape[:2], dtypes.int64)

    def kernel(self, x: Array, moves: Array, lengths: Array, *, ends: bool) -> tuple[Array, Array]:
        batch, time, tags = x.shape
        check_within("lengths", lengths, 0, time)
        best, came_from = np.zeros((batch, tags), x.dtype), np.zeros(x.shape, np.int64)
        longest = int(lengths.max(initial=0))
        for t in range(longest):
            if t:
                ways = best[:, :, None] + moves
                came_from[:, t], before = ways.argmax(1), ways.max(1)
            else:
                before = moves[-1] if ends else 0
            best = np.where((t < lengths)[:, None], before + x[:, t], best)
        if ends:
            best = np.where((lengths > 0)[:, None], best + moves[-2], best)
        path, tag = np.zeros((batch, time), np.int64), best.argmax(1)
        for t in reversed(range(longest)):
            path[:, t] = np.where(t < lengths, tag, 0)
            tag = np.where(t < lengths, came_from[np.arange(batch), t, tag], tag)
        return best.max(1), path


class EditDistance(Primitive):
    """Levenshtein's, between the rows of two padded matrices."""

    runs_on_host = True

    def infer(self, a: Spec, b: Spec, a_lengths: Spec, b_lengths: Spec) -> Spec:
        for x, lengths in ((a, a_lengths), (b, b_lengths), (a, b_lengths)):
            _check_padded(x, lengths, "batch", "length")
        return Spec(a.shape[:1], dtypes.float32)

    def kernel(self, a: Array, b: Array, a_lengths: Array, b_lengths: Array) -> Array:
        check_within("each length", a_lengths, 0, a.shape[1])
        check_within("each length", b_lengths, 0, b.shape[1])
        steps = np.arange(b.shape[1] + 1)
        row = np.tile(steps, (len(a), 1))
        for at in range(int(a_lengths.max(initial=0))):
            new = row + 1
            new[:, 1:] = np.minimum(new[:, 1:], row[:, :-1] + (a[:, at, None] != b))
            new = np.minimum.accumulate(new - steps, 1) + steps  # runs of insertions
            row = np.where((at < a_lengths)[:, None], new, row)
        return row[np.arange(len(a)), b_lengths]


gather_tree_op, viterbi_op, edit_distance_op = GatherTree(), Viterbi(), EditDistance()


@public()
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """Return each final beam's tokens, by following `parents` back through [time, batch, beams]."""
    return gather_tree_op(ids, parents)


# Paddle's op types.


@native(stands_for=gather_tree_op)
def gather_tree_native(ids: Tensor, parents: Tensor) -> Tensor:
    return gather_tree(ids, parents)


def _lengths(given: Tensor | None) -> Tensor:
    if given is None:
        raise NotImplementedError("LoD tensors are not supported. Pad them, and pass the lengths.")
    return ops.ravel(given)


@native(
    slots={"potentials": "Input", "transition_params": "Transition", "lengths": "Length"},
    results=("Scores", "Path"),
)
def viterbi_decode_native(
    potentials: Tensor, transition_params: Tensor, lengths: Tensor, include_bos_eos_tag: bool = True
) -> tuple[Tensor, Tensor]:
    """With the two tags, the last row of transitions scores starting, and the one before ending."""
    given = potentials, transition_params, _lengths(lengths)
    scores, path = viterbi_op(*given, ends=bool(include_bos_eos_tag))
    longest = as_int(ops.max(pad_constant(given[2], [(0, 1)])))
    return scores, ops.clone(along(path, 1, (0, longest, 1)))


@native(
    slots={"hypslength": "HypsLength", "refslength": "RefsLength"}, results=("SequenceNum", "Out")
)
def edit_distance_native(
    hyps: Tensor,
    refs: Tensor,
    hypslength: Tensor | None,
    refslength: Tensor | None,
    normalized: bool = False,
) -> tuple[Tensor, Tensor]:
    distances = edit_distance_op(hyps, refs, _lengths(hypslength), lengths := _lengths(refslength))
    if normalized:
        message = "an empty reference cannot normalise a distance. Pass normalized=False."
        distances = require_op(distances, lengths > 0, message=message)
        distances = distances / ops.cast(lengths, distances.dtype)
    return ops.full([1], hyps._shape[0], dtypes.int64), ops.unsqueeze(distances, 1)


@native(results=("Output", "OutputLength"))
def ctc_align_native(
    input: Tensor,
    input_length: Tensor | None,
    blank: int = 0,
    merge_repeated: bool = True,
    padding_value: int = 0,
) -> tuple[Tensor, Tensor]:
    """The labels that the paths of [batch, time] stand for, padded, and their lengths."""
    lengths = _lengths(input_length)
    _check_padded(Spec.of(input._data), Spec.of(lengths._data), "batch", "time")
    batch, time = input._shape
    kept = (input != blank) & (ops.arange(time) < ops.unsqueeze(lengths, 1))
    if merge_repeated:
        kept = kept & (input != pad_constant(input, [(0, 0), (1, -1)], blank))
    marks = ops.cast(kept, dtypes.int64)
    places = ops.where(kept, ops.cumsum(marks, 1) - 1, time)  # the rest land in a spare column
    empty = ops.full([batch, time + 1], padding_value, input.dtype)
    labels = along(scatter_along(empty, places, input, 1, "assign"), 1, (0, time, 1))
    return ops.clone(labels), ops.cast(ops.sum(marks, 1, keepdim=True), input.dtype)
