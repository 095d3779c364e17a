"""Losses that sum over every alignment of a label sequence with the frames: CTC and RNN-T."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.arrays import accumulate, module_of, open_grid
from oarlock.ir.sizes import shapes_differ
from oarlock.ops.define import (
    Array,
    Primitive,
    Spec,
    Tensor,
    check_index_dtype,
    native,
    public,
    saves,
)
from oarlock.ops.define.checks import check_floats, require_op
from oarlock.ops.nn.losses import reduced
from oarlock.ops.nn.softmax import log_softmax
from oarlock.ops.shape.reshape import with_shape


class Alignment(Primitive):
    """From log-probabilities, labels and their lengths to each loss, and the losses' slopes."""

    widens = True
    keeps_results = (False, True)
    layout: tuple[str, ...]

    def infer(
        self, x: Spec, labels: Spec, frames: Spec, lengths: Spec, **attrs: Any
    ) -> tuple[Spec, Spec]:
        check_floats(x)
        for index in (labels, frames, lengths):
            check_index_dtype(index)
        batch = x.shape[self.layout.index("batch") :][:1]
        if (x.ndim, labels.ndim) != (len(self.layout), 2) or any(
            shapes_differ(shape, batch) for shape in (labels.shape[:1], frames.shape, lengths.shape)
        ):
            shapes = [list(spec.shape) for spec in (x, labels, frames, lengths)]
            raise ValueError(
                f"expected scores of [{', '.join(self.layout)}], labels of [batch, length] and "
                f"two lengths of [batch], got {shapes}."
            )
        return Spec(batch, x.dtype), x

    @saves("out")
    def vjp(self, grad: Any, out: Any, x: Spec, *rest: Spec, **attrs: Any) -> Any:
        column = [n if axis == "batch" else 1 for axis, n in zip(self.layout, x.shape)]
        found = None if grad[0] is None else out[1] * with_shape(grad[0], column)
        if grad[1] is not None:  # a graph may hold this path without ever running it
            message = f"the {self.name} loss has no second derivative."
            found = require_op(grad[1] if found is None else found, grad[1] == 0, message=message)
        return found, None, None, None


def check_within(what: str, values: Array, low: int, high: int) -> None:
    if (bad := values[(values < low) | (values > high)]).size:
        raise ValueError(f"{what} must be from {low} to {high}, got {bad[0]}.")


def _padded_with_blanks(labels: Array, lengths: Array, blank: int, classes: int) -> Array:
    check_within("blank", np.array([blank]), 0, classes - 1)
    check_within("label_lengths", lengths, 0, labels.shape[1])
    labels = labels[:, : int(lengths.max()) if lengths.size else 0]
    labels = np.where(module_of(labels).arange(labels.shape[1]) < lengths[:, None], labels, blank)
    check_within("labels", labels, 0, classes - 1)
    return labels


def ctc_states(
    shape: Any, labels: Array, frames: Array, lengths: Array, blank: int
) -> tuple[Array, Array]:
    """Each label with blanks around its classes, and whether it fits in its frames."""
    time, batch, classes = shape
    check_within("input_lengths", frames, 0, time)
    labels = _padded_with_blanks(labels, lengths, blank, classes)
    states = module_of(labels).full((batch, 2 * labels.shape[1] + 1), blank, np.int64)
    states[:, 1::2] = labels
    repeats = (labels[:, 1:] == labels[:, :-1]) & (labels[:, 1:] != blank)
    return states, lengths + repeats.sum(1) <= frames


class Ctc(Alignment):
    layout = ("time", "batch", "classes")

    def kernel(
        self, x: Array, labels: Array, frames: Array, lengths: Array, *, blank: int, per_frame: bool
    ) -> tuple[Array, Array]:
        xp = module_of(x)
        time, batch, classes = x.shape
        states, fits = ctc_states(x.shape, labels, frames, lengths, blank)
        skip = np.where(states[:, 2:] != states[:, :-2], 0, -np.inf)
        emit = np.take_along_axis(x, states[None], 2).astype(np.float64)
        emit[xp.arange(time)[:, None] >= frames] = -np.inf
        gap = 2 * lengths[:, None] - xp.arange(states.shape[1])
        ends = np.where((gap == 0) | (gap == 1), 0, -np.inf)

        def spread(old: Array, skip: Array) -> Array:
            new = old.copy()
            new[:, 1:] = np.logaddexp(old[:, 1:], old[:, :-1])
            new[:, 2:] = np.logaddexp(new[:, 2:], old[:, :-2] + skip)
            return new

        # Row t + 1 has the paths up to frame t. Row 0 lets them start in the first two states.
        paths = xp.full((time + 1, *states.shape), -np.inf)
        paths[0, :, 0] = 0
        for t in range(time):
            paths[t + 1] = spread(paths[t], skip) + emit[t]
        total = accumulate(np.logaddexp, paths[frames, xp.arange(batch)] + ends, 1)[:, -1]
        after = xp.full(states.shape, -np.inf)
        for t in reversed(range(time)):
            after = np.where((frames == t + 1)[:, None], ends, after)
            paths[t + 1] += after
            after = spread((after + emit[t])[:, ::-1], skip[:, ::-1])[:, ::-1]
        possible = total != -np.inf
        shares = np.exp(paths[1:] - np.where(possible, total, np.inf)[:, None])
        shares /= np.maximum(frames, 1)[:, None] if per_frame else 1
        slopes = xp.zeros(x.shape, x.dtype)
        places = xp.arange(time * batch).reshape(time, batch, 1) * classes + states
        np.add.at(slopes.reshape(-1), places.ravel(), -shares.ravel().astype(x.dtype))
        return np.where(fits, -total, 0), slopes


class Rnnt(Alignment):
    layout = ("batch", "time", "length + 1", "classes")

    def kernel(
        self, x: Array, labels: Array, frames: Array, lengths: Array, *, blank: int, haste: float
    ) -> tuple[Array, Array]:
        xp = module_of(x)
        batch, time, width, classes = x.shape
        check_within("input_lengths", frames, 1, time)
        check_within("label_lengths", lengths, 0, width - 1)
        labels = _padded_with_blanks(labels, lengths, blank, classes)
        labels = np.pad(labels, [(0, 0), (0, width - labels.shape[1])], constant_values=blank)
        b, t, u = open_grid((batch, time, width), x)
        running, left = t < frames[b], lengths[b] - u
        # Diagonal t + u depends only on its neighbour, so the lattice is stored by diagonals.
        wait, emit, before, after = xp.full((4, time + width, batch, width), -np.inf)
        wait[t + u, b, u] = np.where(running & (left >= 0), x[..., blank], -np.inf)
        emit[t + u, b, u] = np.where(running & (left > 0), x[b, t, u, labels[b, u]], -np.inf)
        before[0, :, 0] = after[frames + lengths, xp.arange(batch), lengths] = 0
        for d in range(time + width - 1):
            before[d + 1] = before[d] + wait[d]
            emitted = (before[d] + emit[d])[:, :-1]
            before[d + 1, :, 1:] = np.logaddexp(before[d + 1, :, 1:], emitted)
        for d in reversed(range(time + width - 1)):
            wait[d] += after[d + 1]
            emit[d, :, :-1] += after[d + 1, :, 1:]
            after[d] = np.logaddexp(after[d], np.logaddexp(wait[d], emit[d]))
        total = after[0, :, 0]
        before -= np.where(total != -np.inf, total, np.inf)[:, None]
        slopes = xp.zeros(x.shape, x.dtype)
        slopes[..., blank] = -np.exp(before + wait)[t + u, b, u]
        slopes[b, t, u, labels[b, u]] -= (1 + haste) * np.exp(before + emit)[t + u, b, u]
        return -total, slopes


ctc_op, rnnt_op = Ctc(), Rnnt()


@public(aliases={"targets": "labels", "target_lengths": "label_lengths"})
def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """Connectionist temporal classification of logits, [time, batch, classes]: softmax is applied.

    The mean first divides each loss by its label's length. `norm_by_times` divides the gradient
    alone by the number of frames. A label that is too long for its frames costs nothing.

    The labels are [batch, longest], and each of the two lengths is [batch].

    Args:
        blank: The class number of the blank.
        reduction: "mean", "sum", or "none" for each loss.
        zero_infinity: Count an infinite loss as 0.

    >>> logits, labels = paddle.zeros([4, 1, 3]), paddle.to_tensor([[1, 2]], "int32")
    >>> frames, lengths = paddle.to_tensor([4]), paddle.to_tensor([2])
    >>> round(paddle.nn.functional.ctc_loss(logits, labels, frames, lengths).item(), 3)
    0.843
    """
    frames, lengths = ops.ravel(input_lengths), ops.ravel(label_lengths)
    attrs = {"blank": int(blank), "per_frame": bool(norm_by_times)}
    loss, _ = ctc_op(log_softmax(log_probs), labels, frames, lengths, **attrs)
    if zero_infinity:
        loss = ops.where(ops.isinf(loss), 0, loss)
    return reduced(loss / ops.maximum(lengths, 1) if reduction == "mean" else loss, reduction)


@public()
def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The transducer's loss for log-probabilities of [batch, time, length + 1, classes].

    The labels are [batch, length], and each of the two lengths is [batch].

    Args:
        blank: The class number of the blank.
        fastemit_lambda: FastEmit scales the gradient of emitting a label by 1 plus this.
        reduction: "mean", "sum", or "none" for each loss.

    >>> scores = paddle.nn.functional.log_softmax(paddle.zeros([1, 3, 2, 4]))
    >>> labels, frames, lengths = (paddle.to_tensor(x, "int32") for x in ([[1]], [3], [1]))
    >>> round(paddle.nn.functional.rnnt_loss(scores, labels, frames, lengths).item(), 3)
    4.447
    """
    attrs = {"blank": int(blank), "haste": float(fastemit_lambda)}
    return reduced(rnnt_op(input, label, input_lengths, label_lengths, **attrs)[0], reduction)


# Paddle's op types.


@native(slots={"labels_length": "LabelLength"}, results="Loss", spare=1, functions="ctc_loss")
def warpctc_native(
    logits: Tensor,
    label: Tensor,
    logits_length: Tensor | None,
    labels_length: Tensor | None,
    blank: int = 0,
    norm_by_times: bool = False,
) -> Tensor:
    if logits_length is None or labels_length is None:
        raise NotImplementedError("LoD tensors are not supported. Pad them, and pass both lengths.")
    lengths = logits_length, labels_length
    return ops.unsqueeze(ctc_loss(logits, label, *lengths, blank, "none", norm_by_times), 1)


@native(
    slots={name: name for name in ("input", "label", "input_lengths", "label_lengths")},
    results="loss",
    spare=1,
    functions="rnnt_loss",
)
def warprnnt_native(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.0,
) -> Tensor:
    return rnnt_loss(input, label, input_lengths, label_lengths, blank, fastemit_lambda, "none")
