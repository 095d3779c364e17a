"""The op types of a model's lists of tensors, its branches and its printing."""

import numpy as np
from table import Op

from paddle import _C_ops
from paddle.base.layer_helper import LayerHelper

PAIR = [([2, 3], [2, 3])]


def row(name, call, ref):
    return Op(name, call, ref, PAIR, ("float64", "float32"), order=1)


def written(x, y):
    array = _C_ops.create_array(x.dtype)
    for at, item in enumerate([x, x]):
        _C_ops.array_write_(array, item, at)
    _C_ops.array_write_(array, y, 1)
    return array


def selected(x, y):
    helper, mask = LayerHelper("select"), [1]
    *branches, out = (helper.create_variable_for_type_inference(x.dtype) for _ in range(3))
    helper.append_op(type="select_output", inputs={"X": y, "Mask": mask}, outputs={"Out": branches})
    inputs = {"X": [x, branches[1]], "Mask": mask}
    helper.append_op(type="select_input", inputs=inputs, outputs={"Out": out})
    return out


def silently(x, y):
    return _C_ops.print(x + y, -1, "", 0, False, False, False, False, False, "FORWARD", False)


OPS = [
    row("array_read", lambda *a: _C_ops.array_read(written(*a), 1), lambda x, y: y),
    row(
        "array_length",
        lambda x, y: x * _C_ops.array_length(written(x, y)).astype(x.dtype),
        lambda x, y: 2 * x,
    ),
    row(
        "slice_array",
        lambda *a: _C_ops.array_read(_C_ops.slice_array(written(*a), [1], [2]), 0),
        lambda x, y: y,
    ),
    row(
        "slice_array_dense", lambda *a: _C_ops.slice_array_dense(written(*a), [-1]), lambda x, y: y
    ),
    row(
        "array_to_tensor",
        lambda *a: _C_ops.array_to_tensor(written(*a), 1, True)[0],
        lambda *a: np.stack(a, 1),
    ),
    row(
        "tensor_to_array",
        lambda x, y: _C_ops.tensor_to_array([x[:, :1], x[:, 1:]], y, 1, False),
        lambda x, y: np.split(y, [1], 1),
    ),
    row("array_pop", lambda *a: [(r := _C_ops.array_pop([*a], -1))[1], *r[0]], lambda x, y: (y, x)),
    row("assign_array", lambda *a: _C_ops.assign_array([*a]), lambda *a: a),
    row(
        "add_n_array",
        lambda x, y: _C_ops.add_n_array([_C_ops.create_array_like([x], 2.0), [x, y]]),
        lambda x, y: (x + 2, y),
    ),
    row("select_output", selected, lambda x, y: y),
    row("print", silently, np.add),
]
