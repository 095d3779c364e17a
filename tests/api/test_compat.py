"""`paddle.compat` against NumPy, and the small modules that operator tests import."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import paddle
from paddle import compat
from paddle.compat import nn
from paddle.compat.nn import functional as F
from paddle.utils import environments

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3, 4)).astype("float32")
T = paddle.to_tensor


@pytest.mark.parametrize("name", ["max", "min"])
def test_extremes(name):
    function, reference = getattr(compat, name), getattr(np, name)
    assert function(T(X)) == reference(X)
    values, indices = function(T(X), dim=1, keepdim=True)
    assert_array_equal(values, reference(X, 1, keepdims=True))
    assert_array_equal(indices, getattr(X, f"arg{name}")(1, keepdims=True))
    assert_array_equal(function(T(X), T(-X)), reference([X, -X], 0))
    with pytest.raises(TypeError, match="axis"):
        function(T(X), axis=1)


def test_a_tie_sends_its_gradient_to_the_index_that_is_returned():
    x = T([1.0, 5, 5], stop_gradient=False)
    assert paddle.grad(compat.max(x, 0).values, x)[0].tolist() == [0, 1, 0]


def test_ordering_and_splitting():
    assert_array_equal(compat.sort(T(X), descending=True).indices, np.argsort(-X))
    assert_array_equal(compat.median(T(X), 1).values, np.sort(X)[:, 1])
    assert compat.nanmedian(T([np.nan, 4, 1, 2, 3])) == 2
    values, inverse = compat.unique(T([3, 1, 3]), return_inverse=True)
    assert (values.tolist(), inverse.tolist()) == ([1, 3], [1, 0, 1])
    assert [part.shape[1] for part in compat.split(T(X), 3, dim=1)] == [3, 1]
    with pytest.raises(ValueError, match="negative"):
        compat.split(T(X), [1, -1])
    assert_allclose(compat.slogdet(T(X[:, :3])), np.linalg.slogdet(X[:, :3]), 1e-5)
    assert compat.equal(T([1]), T([1.0])) is True and not compat.equal(T([1]), T([1, 1]))


def test_layers():
    assert_array_equal(
        F.pad(T(X), [1, 0, 0, 2], value=7), np.pad(X, [(0, 2), (1, 0)], constant_values=7)
    )
    assert_array_equal(F.pad(T(X), [2, 1], "reflect"), np.pad(X, [(0, 0), (2, 1)], "reflect"))
    linear = nn.Linear(4, 2)
    assert_allclose(
        linear(T(X)).numpy(), X @ linear.weight.numpy().T + linear.bias.numpy(), 1e-5, 1e-6
    )
    assert_allclose(nn.Softmax()(T(X)), softmax(X, 1), 1e-5)
    assert_array_equal(nn.Unfold([3, 1], 1, 0, [1, 2])(T(X[None, None]))[0], X[:, ::2])
    assert_allclose(nn.AvgPool1d(2, 2, 1)(T([[[2.0, 4]]])), [[[1, 2]]])
    assert_allclose(
        nn.AvgPool2d([3, 4], divisor_override=2)(T(X[None, None])).item(), X.sum() / 2, 1e-5
    )
    q = RANDOM.normal(size=(1, 2, 3, 4)).astype("float32")
    assert_allclose(
        F.scaled_dot_product_attention(*[T(q)] * 3), softmax(q @ q.mT / 2, -1) @ q, 1e-4
    )


@pytest.mark.parametrize("need_weights", [False, True])
def test_attention_of_several_heads(need_weights):
    layer = nn.MultiheadAttention(4, 2, kdim=3, vdim=3, add_bias_kv=True, add_zero_attn=True)
    own = {name: x.numpy() for name, x in layer.state_dict().items()}
    memory, hidden = RANDOM.normal(size=(5, 3)).astype("float32"), np.arange(5) == 1
    k, v = (
        np.vstack([memory @ own[f"{n}_proj_weight"].T, own[f"bias_{n}"][0], np.zeros(4)])
        for n in "kv"
    )
    q, mask = X @ own["q_proj_weight"].T, np.where([*hidden, False, False], -np.inf, 0)
    heads = [slice(2), slice(2, 4)]
    weights = [softmax(q[:, h] @ k[:, h].T / 2**0.5 + mask, 1) for h in heads]
    want = np.hstack([w @ v[:, h] for w, h in zip(weights, heads)]) @ own["out_proj.weight"].T
    want += own["out_proj.bias"]
    got, seen = layer(T(X[:, None]), *[T(memory[:, None])] * 2, T(hidden[None]), need_weights)
    assert_allclose(got.numpy()[:, 0], want, atol=1e-5)
    assert (
        seen is None
        if not need_weights
        else np.allclose(seen.numpy(), np.mean(weights, 0), atol=1e-6)
    )


def test_environment_variables(monkeypatch):
    monkeypatch.setenv("OARLOCK_TEST_FLAG", "Off")
    flag = environments.BooleanEnvironmentVariable("OARLOCK_TEST_FLAG", True)
    with environments.EnvironmentVariableGuard(flag, True):
        assert flag.get() and os.environ["OARLOCK_TEST_FLAG"] == "true"
    assert flag.get() is False
    flag.delete()
    assert flag.get() is True


def test_the_modules_of_pytorch():
    x = paddle.to_tensor([[0.0, np.log(3)]], "float32")
    np.testing.assert_allclose(paddle.special.softmax(x, dim=1), [[0.25, 0.75]], 1e-6)
    assert [part.shape for part in paddle.functional.split(paddle.ones([5]), 3)] == [[3], [2]]
    attention = paddle.nn.attention
    with attention.sdpa_kernel(flash := attention.SDPBackend.FLASH_ATTENTION):
        assert attention._cur_sdpa_kernel_backends() == [flash]
    assert attention._cur_sdpa_kernel_backends() == [attention.SDPBackend.MATH]


def test_a_bias_of_none_is_left_out():
    assert [*nn.Linear(2, 2, bias=None).state_dict()] == ["weight"]
    assert [*nn.MultiheadAttention(2, 1, bias=None).state_dict()] == [
        "in_proj_weight",
        "out_proj.weight",
    ]
