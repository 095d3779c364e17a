"""Sums of products over labelled axes, lowered to matrix products."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.errors import ArgumentTypeError
from oarlock.ir.sizes import Dim, Size
from oarlock.ops.define import (
    Tensor,
    as_axis,
    as_int,
    as_ints,
    as_tensors,
    composite,
    native,
    public,
    surely,
    violated,
)
from oarlock.ops.linalg.matmul import matmul_op
from oarlock.ops.math.reductions import sum_op
from oarlock.ops.shape.concat import promoted
from oarlock.ops.shape.reshape import with_shape
from oarlock.ops.shape.transpose import transpose_op
from oarlock.ops.tensor.creation import positions

Labels = Sequence[Hashable]
Term = tuple[Tensor, list[Hashable]]
TYPICAL_SIZE = 64  # stands for an unknown size when the order of products is chosen


def _arranged(term: Term, *groups: Labels) -> Tensor:
    """The tensor with one axis for each group of labels. A label that it lacks has size 1."""
    x, labels = term
    sizes = dict(zip(labels, x._shape))
    perm = tuple(labels.index(label) for group in groups for label in group if label in sizes)
    if perm != tuple(range(x.ndim)):
        x = transpose_op(x, perm=perm)
    return with_shape(x, [math.prod([sizes.get(label, 1) for label in group]) for group in groups])


def _each(labels: Labels) -> list[Labels]:
    return [[label] for label in labels]


def _summed(term: Term, needed: Collection[Hashable]) -> Term:
    x, labels = term
    if axes := tuple(axis for axis, label in enumerate(labels) if label not in needed):
        x = ops.cast(sum_op(x, axes=axes, keepdim=False), x.dtype)
    return x, [label for label in labels if label in needed]


def _distinct(x: Tensor, labels: Labels) -> Term:
    """Take the diagonal of the axes that share a label."""
    labels = list(labels)
    while repeated := [label for label in labels if labels.count(label) > 1]:
        label = repeated[0]
        first = labels.index(label)
        second = labels.index(label, first + 1)
        if violated(x._shape[first] != x._shape[second]):
            raise ValueError(f"the axes labelled {label} differ in size in {list(x._shape)}.")
        x = ops.diagonal(x, 0, first, second)
        labels = [*labels[:first], *labels[first + 1 : second], *labels[second + 1 :], label]
    return x, labels


def _product(a: Term, b: Term, needed: Collection[Hashable]) -> Term:
    a, b = _summed(a, {*needed, *b[1]}), _summed(b, {*needed, *a[1]})
    batch = [label for label in a[1] if label in b[1] and label in needed]
    inner = [label for label in a[1] if label not in needed]
    rows, columns = ([label for label in p[1] if label not in q[1]] for p, q in ((a, b), (b, a)))
    labels = [*batch, *rows, *columns]
    if not inner:
        return _arranged(a, *_each(labels)) * _arranged(b, *_each(labels)), labels
    left, right = (dict(zip(term[1], term[0]._shape)) for term in (a, b))
    for label in inner:  # unknown sizes are merged below, so they cannot broadcast
        violated(left[label] != right[label])
    x = matmul_op(
        _arranged(a, *_each(batch), rows, inner), _arranged(b, *_each(batch), inner, columns)
    )
    sizes = [(left | right)[label] for label in (*rows, *columns)]
    return with_shape(x, (*x._shape[:-2], *sizes)), labels


@functools.lru_cache(256)
def _path(inputs: Any, output: Any, sizes: Any) -> list[tuple[int, ...]]:
    import opt_einsum

    letters = {label: opt_einsum.get_symbol(at) for at, (label, _) in enumerate(sizes)}
    *terms, result = ("".join(map(letters.__getitem__, labels)) for labels in (*inputs, output))
    shapes = [[dict(sizes)[label] for label in labels] for labels in inputs]
    return opt_einsum.contract_path(f"{','.join(terms)}->{result}", *shapes, shapes=True)[0]


def contract(xs: Sequence[Tensor], inputs: Sequence[Labels], output: Labels) -> Tensor:
    """Multiply tensors of one dtype, and sum over the labels that `output` lacks."""
    terms = [_distinct(x, labels) for x, labels in zip(xs, inputs)]
    sizes: dict[Hashable, Size] = {}
    for x, labels in terms:
        for label, size in zip(labels, x._shape):
            known = sizes.setdefault(label, size)
            if surely(known == 1):
                sizes[label] = size
            elif surely(size != 1) and surely(known != 1) and surely(size != known):
                shapes = " and ".join(str(list(x._shape)) for x in xs)
                raise ValueError(f"sizes {known} and {size} meet on one axis in {shapes}.")
    for at, (x, labels) in enumerate(terms):  # an axis of size 1 broadcasts, as if it were absent
        kept = [
            n for n, size in zip(labels, x._shape) if not surely(size == 1) or surely(sizes[n] == 1)
        ]
        if kept != labels:
            terms[at] = with_shape(x, [x._shape[labels.index(n)] for n in kept]), kept
    path: Sequence[Sequence[int]] = [range(len(terms))]
    if len(terms) > 2:
        typical = [
            (n, TYPICAL_SIZE if isinstance(size, Dim) else size) for n, size in sizes.items()
        ]
        path = _path(tuple(tuple(labels) for _, labels in terms), tuple(output), tuple(typical))
    for step in path:
        group = [terms[at] for at in sorted(step)]
        terms = [term for at, term in enumerate(terms) if at not in step]
        result = group.pop(0)
        while group:
            other = group.pop(0)
            result = _product(result, other, {*output}.union(*(n for _, n in (*group, *terms))))
        terms.append(result)
    result = _summed(terms[0], output)
    x = _arranged(result, *_each(output))
    return x if len(xs) > 1 and result[1] == list(output) else ops.clone(x)


def _read(term: str, rank: int | None, extra: int = 0) -> list[Hashable]:
    """The labels of a term. The axes under an ellipsis are numbered from their end."""
    if not re.fullmatch(r"[^\W\d_]*(\.\.\.)?[^\W\d_]*", term):
        raise ValueError(f"the term {term!r} must be letters, with at most one '...' among them.")
    before, dots, after = term.partition("...")
    if rank is not None:
        extra = rank - len(before + after)
        if extra < 0 or (extra and not dots):
            raise ValueError(f"the term {term!r} does not fit an operand of {rank} dimensions.")
    return [*before, *range(-extra if dots else 0, 0), *after]


@functools.lru_cache(256)
def _parse(equation: str, ranks: tuple[int, ...]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.partition("->")
    if len(terms := left.split(",")) != len(ranks):
        raise ValueError(f"{equation!r} has {len(terms)} terms for {len(ranks)} operands.")
    inputs: list[Labels] = [_read(term, rank) for term, rank in zip(terms, ranks)]
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    if unknown := [c for c in right if c.isalpha() and c not in left]:
        raise ValueError(f"the result's label {unknown[0]!r} is on no operand in {equation!r}.")
    extra = max(sum(type(label) is int for label in labels) for labels in inputs)
    return inputs, _read(right, None, extra)


@composite()
def einsum_op(*xs: Tensor, equation: str) -> Tensor:
    inputs, output = _parse(equation, tuple(x.ndim for x in xs))
    distinct = list(dict.fromkeys(output))
    x = contract(xs, inputs, distinct)
    if len(distinct) == len(output):
        return x
    # A label that the result repeats puts the values on a diagonal.
    shape = tuple(x._shape[distinct.index(label)] for label in output)
    firsts = [output.index(label) for label in output]
    x = with_shape(x, [size if firsts[axis] == axis else 1 for axis, size in enumerate(shape)])
    for axis, first in enumerate(firsts):
        if first != axis:
            x = ops.where(
                positions(shape, axis) == positions(shape, first), x, ops.zeros([], x.dtype)
            )
    return x


@public()
def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Multiply the operands, and sum over the labels that the equation's result lacks.

    Without ``->`` the result has the labels that occur once, in alphabetical order. As in Paddle,
    a capital is the same label as its small letter.

    >>> paddle.einsum("ij->i", paddle.to_tensor([[1, 2], [3, 4]])).tolist()
    [3, 7]
    """
    if not isinstance(equation, str):
        raise ArgumentTypeError(f"the equation must be a string, got {type(equation).__name__}.")
    listed = (
        operands[0] if len(operands) == 1 and isinstance(operands[0], list | tuple) else operands
    )
    xs, equation = promoted(*as_tensors(listed)), equation.replace(" ", "").lower()
    if len(xs) == 1:
        (labels,), output = _parse(equation, (xs[0].ndim,))
        if list(labels) == list(output) == list(dict.fromkeys(output)):
            return xs[0]
    return einsum_op(*xs, equation=equation)


def _paired_axes(axes: Any, left: int, right: int) -> list[Sequence[Size]]:
    if isinstance(axes, Tensor) and axes.ndim:
        axes = axes.tolist()
    if not isinstance(axes, list | tuple):
        if not 0 <= (count := as_int(axes, "axes")) <= min(left, right):
            raise ValueError(f"axes must be 0 to {min(left, right)}, got {count}.")
        return [range(left - count, left), range(count)]
    nested = any(isinstance(a, list | tuple) or getattr(a, "ndim", 0) for a in axes)
    first, second = (as_ints(a) for a in ((*axes, *axes)[:2] if nested else (axes, axes)))
    # The shorter list takes its missing entries from the longer.
    return [(*first, *second[len(first) :]), (*second, *first[len(second) :])]


@public(method=True, aliases={"a": "x", "b": "y", "dims": "axes"})
def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """Sum products over the last `axes` axes of `x` and the first of `y`, or over listed ones.

    One list names the same axes of both; two lists name those of `x`, then those of `y`.
    """
    axes = axes.tolist() if isinstance(axes, np.ndarray) else axes
    first, second = _paired_axes(axes, x.ndim, y.ndim)
    pairs = {as_axis(b, y.ndim): as_axis(a, x.ndim) for a, b in zip(first, second)}
    if len(set(pairs.values())) < len(first):
        raise ValueError(f"the axes {list(first)} and {list(second)} name one axis twice.")
    inputs = [range(x.ndim), [pairs.get(axis, x.ndim + axis) for axis in range(y.ndim)]]
    output = [label for labels in inputs for label in labels if label not in pairs.values()]
    return contract(promoted(x, y), inputs, output)


# Paddle's op types.


@native(slots={"x": "Operands"}, results=("Out", "InnerCache", "XShape"), amp="narrow", saved=False)
def einsum_native(
    x: list[Tensor], equation: str
) -> tuple[Tensor, list[Tensor] | None, list[Tensor] | None]:
    return einsum(equation, *x), [], []
