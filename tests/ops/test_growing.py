"""A cache that grows by `concat` is not copied, and no program can tell."""

import copy

import numpy as np
import pytest

import paddle
from paddle.nn import functional as F


def tokens(count, batch=2):
    return np.random.default_rng(count).standard_normal((batch, count, 4, 64)).astype("float32")


def grown(batch=2):
    parts = [tokens(count, batch) for count in (200, 1, 2)]
    x = paddle.concat([paddle.to_tensor(parts[0]), paddle.to_tensor(parts[1])], 1)
    return x, paddle.concat([x, paddle.to_tensor(parts[2])], 1), np.concatenate(parts, 1)


def test_a_long_cache_is_copied_a_few_times():
    cache, parts, buffers = paddle.to_tensor(tokens(100)), [tokens(100)], []
    for step in range(400):
        parts.append(tokens(1) + step)
        cache = paddle.concat([cache, token := paddle.to_tensor(parts[-1])], 1)
        F.scaled_dot_product_attention(token, cache, cache)
        buffers.append(cache._data.base)
    assert len({id(buffer) for buffer in buffers}) <= 5 and buffers[-1] is not None
    np.testing.assert_array_equal(cache, np.concatenate(parts, 1))


def test_two_continuations_keep_their_own_tokens():
    x, y, want = grown()
    other = paddle.concat([x, paddle.zeros([2, 3, 4, 64])], 1)
    np.testing.assert_array_equal(y, want)
    assert not other[:, -3:].any()


CHANGES = {
    "item": lambda x: x.__setitem__(0, 7.0),
    "in place": lambda x: x.add_(paddle.ones([])),
    "view": lambda x: x.flatten().zero_(),
    "alias": lambda x: x.detach().fill_(3),
    "another library": lambda x: np.from_dlpack(x).sum() and x.zero_(),
    "a copy": lambda x: copy.deepcopy(x).zero_() is x.set_value(x + 1),
}


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_write_to_one_leaves_the_other(change, batch):
    for changed in (0, 1):
        *pair, want = grown(batch)
        wants = [want[:, :201], want]
        change(pair[changed]), change(plain := paddle.to_tensor(wants[changed]))
        np.testing.assert_array_equal(pair[changed], plain)
        np.testing.assert_array_equal(pair[1 - changed], wants[1 - changed])
        assert pair[0].is_contiguous() and pair[1].strides == pair[1].clone().strides


def test_gradients_pass():
    x, token = (paddle.to_tensor(tokens(count), stop_gradient=False) for count in (200, 1))
    y = paddle.concat([paddle.concat([x * 1, token], 1), token], 1)
    (y * y).sum().backward()
    np.testing.assert_allclose(x.grad, 2 * tokens(200))
    np.testing.assert_allclose(token.grad, 4 * tokens(1))
