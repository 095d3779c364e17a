"""`paddle._C_ops` as programs call it."""

import numpy as np
import pytest

import paddle
from paddle import _C_ops


@pytest.mark.parametrize(
    "name, args, shape",
    [
        ("reshape_", [[6]], [6]),
        ("flatten_", [0, 2], [6]),
        ("squeeze_", [[1]], [2, 3]),
        ("unsqueeze_", [[0]], [1, 2, 1, 3]),
        ("transpose_", [[2, 1, 0]], [3, 1, 2]),
    ],
)
def test_a_view_that_is_reshaped_in_place_still_writes_to_its_base(name, args, shape):
    base = paddle.ones([2, 1, 3])
    view = base[:]
    assert getattr(_C_ops, name)(view, *args) is view and view.shape == shape
    view.scale_(2.0)
    np.testing.assert_array_equal(base, np.full([2, 1, 3], 2))


def test_set_shares_the_memory_of_its_source():
    x, source = paddle.zeros([1]), paddle.arange(4.0)
    _C_ops.set_(x, source, [2], [2], 0)
    source[2] = 7
    assert x.tolist() == [0, 7]


def test_text_in_place_of_an_attribute():
    x = paddle.ones([2, 2])
    with pytest.raises(TypeError, match="matmul: transpose_x must be of type bool, got the text"):
        _C_ops.matmul(x, x, "no", False)
    assert _C_ops.scale(x, "2", 0.0, True).tolist() == [[2, 2], [2, 2]]
