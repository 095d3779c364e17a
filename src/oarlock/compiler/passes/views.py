"""Dropping views and copies that change nothing, and merging those that follow each other."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from oarlock.compiler.passes.rewriting import Rewriter, rewrite
from oarlock.ir.graph import Graph, Node, Value
from oarlock.ir.sizes import same_shape
from oarlock.ops.define.views import ViewOp, copy_op
from oarlock.ops.math.reductions import sum_to_op
from oarlock.ops.shape.broadcast import broadcast_op
from oarlock.ops.shape.reshape import reshape_op
from oarlock.ops.shape.slice import slice_op
from oarlock.ops.shape.split import split_op
from oarlock.ops.shape.transpose import transpose_op

ANY_LAYOUT = (reshape_op, transpose_op, broadcast_op, slice_op)


def _slices(split: Node, new: Rewriter) -> list[Value]:
    (x,), sizes = split.inputs, split.attrs["sizes"]
    whole = [(0, n, 1) for n in x.shape[: split.attrs["axis"]]]
    parts = zip(itertools.accumulate(sizes, initial=0), sizes)
    return [new.emit(slice_op, x, index=(*whole, (start, size, 1))) for start, size in parts]


def simplify_views(graph: Graph) -> Graph:
    # Other views, such as `as_strided`, may rely on a copy for its order in memory.
    copies_matter = any(isinstance(n.op, ViewOp) and n.op not in ANY_LAYOUT for n in graph.nodes)

    def simplify(node: Node, new: Rewriter) -> Sequence[Value] | None:
        if node.op is split_op and not copies_matter:  # its copies would lose an image's layout
            return _slices(node, new)
        if node.op not in (reshape_op, transpose_op, broadcast_op, sum_to_op, copy_op):
            return None
        (x,), (y,) = node.inputs, node.outputs
        if node.op is copy_op:  # one of a view lays it out for the ops that follow
            base = inner.inputs[0] if (inner := new.maker(x, reshape_op)) else x
            is_view = base in new.makers and isinstance(new.makers[base].op, ViewOp)
            return None if copies_matter or is_view else [x]
        if node.op is transpose_op:
            perm, inner = node.attrs["perm"], new.maker(x, transpose_op)
            if inner:
                x, perm = inner.inputs[0], tuple(inner.attrs["perm"][axis] for axis in perm)
            if perm == tuple(range(len(perm))):
                return [x]
            return [new.emit(transpose_op, x, perm=perm)] if inner else None
        if inner := new.maker(x, reshape_op) if node.op is reshape_op else None:
            x = inner.inputs[0]
        if same_shape(x.shape, y.shape):
            return [x]
        return [new.emit(reshape_op, x, shape=y.shape)] if inner else None

    return rewrite(graph, simplify)
