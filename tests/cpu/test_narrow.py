"""Kernels for 16-bit floats and for weights of 8 and 4 bits, against NumPy in float64."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from table import as_array, numpy_dtype, widen

import paddle
from oarlock.cpu.gemm import matmul
from paddle.incubate.nn.functional import fused_rotary_position_embedding
from paddle.nn import functional as F
from paddle.nn import quant

T = paddle.to_tensor
quick = settings(derandomize=True, deadline=None, max_examples=25, database=None)
ROUNDING = {"float32": 0, "float16": 2**-11, "bfloat16": 2**-8}
each_dtype = pytest.mark.parametrize("dtype", ROUNDING)


def noise(*shape, dtype):
    return np.random.default_rng(shape).standard_normal(shape).astype(numpy_dtype(dtype))


def rounded_once(got, want, dtype, slack=1e-5):
    assert got.dtype == getattr(paddle, dtype) and got.shape == list(want.shape)
    atol = slack * abs(want).max()
    np.testing.assert_allclose(widen(as_array(got)), want, ROUNDING[dtype] * 1.01, atol)


@each_dtype
def test_products(dtype, monkeypatch):
    monkeypatch.setattr(matmul, "STREAMED", 1)

    @quick
    @given(st.sampled_from([1, 2, 5, 8, 19]), *[st.sampled_from([1, 3, 37, 150, 1100])] * 2)
    def check(m, n, k):
        a, b, c = noise(m, k, dtype=dtype), noise(k, n, dtype=dtype), noise(n, dtype=dtype)
        want = widen(a) @ widen(b)
        rounded_once(F.linear(T(a), T(b), T(c)), want + widen(c), dtype)
        rounded_once(F.linear(T(a), T(b.T).T, T(c)), want + widen(c), dtype)
        stack = T(np.stack([b.T, -b.T]))
        rounded_once(paddle.matmul(T(a.T), stack, True, True), np.stack([want, -want]), dtype)

    check()


@pytest.mark.parametrize(("dtype", "bits"), [("float32", 8), ("bfloat16", 4), ("float16", 8)])
def test_weights_of_few_bits(dtype, bits):
    @quick
    @given(
        st.sampled_from([1, 4, 8, 21]),
        st.sampled_from([2, 6, 134, 300]),
        st.sampled_from([3, 64, 200, 700]),
        st.sampled_from([-1, 64, 128]),
    )
    def check(m, n, k, group):
        x, weight, bias = (noise(*shape, dtype=dtype) for shape in ((1, m, k), (k, n), (n,)))
        levels, scales = quant.weight_quantize(T(weight), f"weight_only_int{bits}", None, group)
        whole = levels.numpy().T.astype(int)
        if bits == 4:
            whole = np.stack([(whole + 8) % 16 - 8, whole >> 4], -1).reshape(k, n)
        steps = widen(as_array(scales)).reshape(-1, n).repeat(k if group < 0 else group, 0)[:k]
        assert (abs(whole * steps - widen(weight)) <= 0.54 * steps).all()
        got = quant.weight_only_linear(T(x), levels, T(bias), scales, f"int{bits}", None, group)
        rounded_once(got, widen(x) @ (whole * steps) + widen(bias), dtype, 2e-4)

    check()


def test_the_gradient_passes_a_weight_of_few_bits():
    x = T(noise(3, 64, dtype="float32"), stop_gradient=False)
    levels, scales = quant.weight_quantize(T(noise(64, 6, dtype="float32")))
    quant.weight_only_linear(x, levels, None, scales).sum().backward()
    np.testing.assert_allclose(x.grad[1], scales.numpy() @ levels.numpy(), 1e-4, 1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("groups", "window"), [(1, 1), (1, 3), (2, 2), (16, 3)])
def test_convolutions_and_their_gradients(groups, window, dtype):
    arrays = noise(2, 16, 20, 21, dtype=dtype), noise(16, 16 // groups, window, window, dtype=dtype)
    found = []
    for given_arrays in (arrays, map(widen, arrays)):
        x, weight = (T(array, stop_gradient=False) for array in given_arrays)
        y = F.conv2d(x, weight, padding=window // 2, groups=groups)
        seed = T(noise(*y.shape, dtype=dtype)).astype(y.dtype)
        found.append([y, *paddle.grad(y, [x, weight], seed)])
    for got, want in zip(*found):
        rounded_once(got, want.numpy(), dtype)


@each_dtype
def test_attention_on_grouped_heads(dtype):
    @quick
    @given(
        st.sampled_from([(1, 1), (6, 2), (8, 1)]),
        st.sampled_from([1, 3, 8, 13]),
        st.sampled_from([1, 7, 150]),
        st.sampled_from([(5, 3), (64, 64), (200, 41)]),
        st.sampled_from(["plain", "causal", "masked"]),
    )
    def check(heads, length, keys, sizes, kind):
        q = noise(2, length, heads[0], sizes[0], dtype=dtype)
        k, v = (noise(2, keys, heads[1], size, dtype=dtype) for size in sizes)
        mask = noise(2, 1, length, keys, dtype="float32") > -0.5
        seen = {"plain": True, "causal": np.tri(length, keys, dtype=bool), "masked": mask}[kind]
        keys, values = (widen(x).repeat(heads[0] // heads[1], 2) for x in (k, v))
        scores = np.einsum("bqhd,bkhd->bhqk", widen(q), keys) / sizes[0] ** 0.5
        weights = special.softmax(np.where(seen, scores, -1e9), -1) * seen
        options = T(mask) if kind == "masked" else None, 0.0, kind == "causal"
        got = F.scaled_dot_product_attention(T(q), T(k), T(v), *options)
        rounded_once(got, np.einsum("bhqk,bkhd->bqhd", weights, values), dtype)

    check()


@each_dtype
@pytest.mark.parametrize("neighbours", [False, True])
@pytest.mark.parametrize("size", [2, 38, 64])
def test_rotary_embedding(size, neighbours, dtype):
    x = noise(2, 5, 3, size, dtype=dtype)
    sines, cosines = noise(2, 1, 5, 1, size, dtype=dtype)
    first, second = np.s_[::2, 1::2] if neighbours else np.s_[: size // 2, size // 2 :]
    partner = np.empty(x.shape)
    partner[..., first], partner[..., second] = -widen(x)[..., second], widen(x)[..., first]
    got = fused_rotary_position_embedding(T(x), None, None, T(sines), T(cosines), None, neighbours)
    rounded_once(got[0], widen(x) * widen(cosines) + partner * widen(sines), dtype)


@each_dtype
@pytest.mark.parametrize("rows", [1, 40])
def test_norms(rows, dtype):
    x, weight, bias = (noise(*shape, dtype=dtype) for shape in ((rows, 3, 37), (3, 37), (111,)))
    wide, gains = widen(x), widen(weight)
    got, factors = F.rms_norm(T(x), [3, 37], T(weight), 0.5)
    want = (np.square(wide).mean((1, 2)) + 0.5) ** -0.5
    rounded_once(got, wide * want[:, None, None] * gains, dtype)
    rounded_once(factors, want, "float32")
    centred = wide - wide.mean((1, 2), keepdims=True)
    want = centred / np.sqrt(centred.var((1, 2), keepdims=True) + 0.5) * gains
    got = F.layer_norm(T(x), [3, 37], T(weight), T(bias), 0.5)
    rounded_once(got, want + widen(bias).reshape(3, 37), dtype)


def test_reading_ahead_survives_weights_that_are_gone():
    x = paddle.ones([1, 512])
    for count in (1, 2, 3) * 3:
        weights = [paddle.full([512, 512], n) for n in range(count)]
        for _ in range(3):
            assert [float((x @ w).max()) for w in weights] == [512 * n for n in range(count)]
