"""What the tests of tuned kernels share."""

import numpy as np
from hypothesis import settings
from table import as_array, numpy_dtype, widen

import paddle

T = paddle.to_tensor
quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def noise(*shape, dtype="float32"):
    values = np.random.default_rng(shape).standard_normal(shape)
    return (values if "float" in dtype else values * 20).astype(numpy_dtype(dtype))


def close(got, want, tolerance=1e-5):
    got, want = widen(as_array(got)), np.asarray(want)
    assert got.shape == want.shape
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale)


def laid_out(array, order):
    """A view that equals `array`, whose axes lie in memory in that order."""
    return T(array.transpose(order)).transpose(np.argsort(order).tolist())


def agrees_with_float64(function, arrays, tolerance=2e-5):
    """Values and gradients. The float64 path has other kernels, which the op table checks."""
    found = []
    for dtype in ("float32", "float64"):
        tensors = [T(array, dtype, stop_gradient=False) for array in arrays]
        result = function(*tensors)
        found.append(
            [result, *paddle.grad(result, tensors, T(np.cos(noise(*result.shape) * 99), dtype))]
        )
    for got, want in zip(*found):
        close(got, want.numpy(), tolerance)
