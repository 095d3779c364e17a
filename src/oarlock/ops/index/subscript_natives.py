"""The op types that Paddle's own subscripts become: picking by index tensors and strides.

`input_dims` is the shape of what is picked, and `input_strides` its steps in elements, which are 0
where an index decides. `index_dims` has the size of each indexed axis, then -1, then the shape
that all indices have. Their strides and `slice_offset` count bytes, in row-major order.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from oarlock import ops
from oarlock.ops.define import Int64, Int64s, Tensor, native
from oarlock.ops.define.checks import checked_ids_op
from oarlock.ops.index.getitem import put_at_op, take_slices
from oarlock.ops.shape.reshape import ravel, with_shape
from oarlock.ops.shape.strided import strided_positions
from oarlock.ops.tensor.creation import as_value


def _positions(
    x: Tensor,
    indices: Sequence[Tensor],
    dims: Sequence[int],
    strides: Sequence[int],
    index_dims: Sequence[int],
    index_strides: Sequence[int],
    offset: int,
) -> Tensor:
    """The row-major position in `x` of each element that is picked."""
    count, width = len(indices), x.dtype.itemsize
    if list(index_dims[count : count + 1]) != [-1] or len(index_strides) < count:
        raise ValueError(
            f"{count} indices need as many sizes before a -1, and as many strides, got "
            f"{list(index_dims)} and {list(index_strides)}."
        )
    shape = list(itertools.takewhile(lambda size: size != -1, index_dims[count + 1 :]))
    found = strided_positions(dims, strides, offset // width)
    for index, size, stride in zip(indices, index_dims, index_strides):
        index = checked_ids_op(ops.where(index < 0, index + size, index), count=size, what="index")
        found = found + ops.reshape(index, shape) * (stride // width)
    return found


@native(slots={"x": "x", "index": "index"}, saved=False)
def index_elementwise_get_native(
    x: Tensor,
    index: list[Tensor],
    input_dims: Int64s,
    input_strides: Int64s,
    index_dims: Int64s,
    index_stride: Int64s,
    slice_offset: Int64 = 0,
    accumulate: bool = True,
    is_combined: bool = False,
) -> Tensor:
    """The last two only choose a kernel for Paddle's gradient."""
    found = _positions(x, index, input_dims, input_strides, index_dims, index_stride, slice_offset)
    return take_slices(ravel(x), found, 0)


@native(slots={"x": "x", "index": "index", "value": "value"}, inplace=True, saved=False)
def index_elementwise_put_with_tensor_native(
    x: Tensor,
    index: list[Tensor],
    value: Tensor,
    input_dims: Int64s,
    input_strides: Int64s,
    index_dims: Int64s,
    index_strides: Int64s,
    slice_offset: Int64,
) -> Tensor:
    found = _positions(x, index, input_dims, input_strides, index_dims, index_strides, slice_offset)
    return with_shape(put_at_op(ravel(x), as_value(value, x), found, axes=(0,)), x._shape)


@native(
    slots={"x": "x", "index": "index"},
    tensors={"value": "ValueTensor"},
    results="out",
    inplace=True,
    saved=False,
)
def index_elementwise_put_native(
    x: Tensor,
    index: list[Tensor],
    value: float,
    input_dims: Int64s,
    input_strides: Int64s,
    index_dims: Int64s,
    index_strides: Int64s,
    slice_offset: Int64,
) -> Tensor:
    layout = input_dims, input_strides, index_dims, index_strides, slice_offset
    return index_elementwise_put_with_tensor_native(x, index, as_value(value, x), *layout)
