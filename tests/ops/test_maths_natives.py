"""What rows cannot say of the op types of mathematics and tensors: writes and refusals."""

import numpy as np
import pytest

import paddle
from paddle import _C_ops as C


def test_forms_in_place_change_their_input():
    x = paddle.zeros([2, 2])
    assert C.fill_(x, -1.0) is x
    assert C.fill_diagonal(x, 5.0, 0, False).tolist() == [[5, -1], [-1, 5]]
    assert x.tolist() == [[-1, -1], [-1, -1]]
    assert C.fill_diagonal_(x, 3.0, 1, False).tolist() == x.tolist() == [[-1, 3], [-1, -1]]
    C.l1_norm_(x)
    assert x.tolist() == 6
    C.full_(x, [2], 4, paddle.int32, paddle.CPUPlace())
    assert (x.tolist(), x.dtype) == ([4, 4], paddle.int32)


def test_results_that_are_not_asked_for_are_empty():
    results = C.unique(paddle.to_tensor([3, 1, 3]), False, False, True, [], paddle.int64)
    assert [y.tolist() for y in results] == [[1, 3], [], [], [1, 2]]


def test_an_empty_sum_of_exponentials_is_the_lowest_float():
    first = C.logcumsumexp(paddle.ones([2]), 0, False, True, False)[0]
    assert first.item() == np.finfo("float32").min


def test_check_numerics_raises_or_reports(capsys):
    x = paddle.to_tensor([1, float("nan")])
    with pytest.raises(RuntimeError, match="num_nan=1"):
        C.check_numerics(x, "op", "x", 0, -1, "")
    assert C.check_numerics(x, "op", "x", 1, -1, "")[0].tolist() == [1, 0, 0]
    assert "tensor=x" in capsys.readouterr().out
    with pytest.raises(NotImplementedError, match="output_dir"):
        C.check_numerics(x, "op", "x", 1, -1, "logs")


def test_an_index_may_not_spill_into_the_next_row():
    x, index = paddle.ones([3, 4]), [paddle.to_tensor([4])]
    with pytest.raises(IndexError, match="0 to 3"):
        C.index_elementwise_get(x, index, [2, 1], [4, 0], [4, -1, 1], [4], 0, True, False)


def test_shapes_that_do_not_broadcast():
    with pytest.raises(ValueError, match="do not broadcast"):
        C.shape_broadcast(paddle.to_tensor([2, 3]), paddle.to_tensor([2]))
