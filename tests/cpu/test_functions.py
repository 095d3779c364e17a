"""Generated scalar functions against NumPy and SciPy, over the whole range of each dtype."""

import itertools
import sys

import numpy as np
import pytest
from scipy import special

import paddle
from oarlock.cpu.loops import LARGE

T = paddle.to_tensor
EDGES = [0.0, 1, 0.5, 2, 3, 10, 1e-40, 88.7, 88.8, 89.4, 103, 104, 709.7, 710.4, np.inf, np.nan]
EDGES += [-x for x in EDGES]
UNARY = "exp expm1 log log2 log10 log1p sinh cosh tanh asinh acosh atanh erf sin cos tan asin acos"
FLOATS = pytest.mark.parametrize("dtype", ["float32", "float64"])


def numbers(dtype, seed=0):
    """Any bits, then ordinary numbers, then those near 1."""
    rng = np.random.default_rng(seed)
    wild = rng.integers(0, 256, 1 << 20, np.uint8).view(dtype)
    usual = rng.standard_normal(1 << 17) * 10 ** rng.uniform(-2, 2.5, 1 << 17)
    return np.concatenate([wild, usual.astype(dtype), (1 + usual / 1e3).astype(dtype)])


def pairs(dtype):
    edges = np.array([*itertools.product(EDGES, EDGES)], dtype).T
    return [np.append(numbers(dtype, seed), edges[seed]) for seed in (0, 1)]


def assert_within(units, name, reference, *arrays):
    with np.errstate(all="ignore"):
        want = reference(*(x.astype(float) for x in arrays)).astype(arrays[0].dtype)
    got, ordinary = getattr(paddle, name)(*map(T, arrays)).numpy(), np.isfinite(want)
    np.testing.assert_array_equal(got[~ordinary], want[~ordinary])
    np.testing.assert_array_max_ulp(got[ordinary], want[ordinary], units)
    zeros = (want == 0) & (got == 0)
    np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]))


@FLOATS
@pytest.mark.parametrize("name", [*UNARY.split(), "atan"])
def test_functions_are_within_four_units(name, dtype):
    x = np.append(numbers(dtype), np.array(EDGES, dtype))
    assert_within(4, name, getattr(np, name, None) or getattr(special, name), x)


@FLOATS
@pytest.mark.parametrize("name", ["pow", "atan2", "hypot"])
def test_functions_of_two_numbers(name, dtype):
    x, y = pairs(dtype)
    quiet = [np.where(a == a, a, np.nan) for a in (x, y)]  # C has other rules for signalling NaN
    assert_within(4, name, getattr(np, name), *quiet)


@FLOATS
def test_results_that_can_be_exact_are(dtype):
    def large(values):
        return T(np.resize(np.array(values, dtype), LARGE))

    powers = np.arange(11)
    assert paddle.log10(large(10.0**powers)).equal_all(large(powers))
    assert paddle.log2(large(2.0**-powers)).equal_all(large(-powers))
    assert paddle.pow(large([-3]), large(powers)).equal_all(large((-3) ** powers))
    assert paddle.hypot(large([3, 5]), large([4, 12])).equal_all(large([5, 13]))
    assert (paddle.cos(large([0])) == 1).all() and (paddle.cosh(large([0])) == 1).all()


@FLOATS
def test_remainders_and_parts_have_numpys_bits(dtype):
    x, y = pairs(dtype)
    with np.errstate(all="ignore"):
        mantissa, exponent = np.frexp(x)
        exponent[~np.isfinite(x)] = 0  # C leaves it open, and Windows gives -1
        wanted = *np.divmod(x, y), mantissa, exponent, np.signbit(x)
    for got, want in zip((T(x) // T(y), T(x) % T(y), *T(x).frexp(), T(x).signbit()), wanted):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
def test_shifts_by_any_count(dtype):
    x, count = np.random.default_rng(0).integers(-99, 99, (2, LARGE)).astype(dtype)
    np.testing.assert_array_equal(T(x) << T(count), x << count)
    np.testing.assert_array_equal(T(x) >> T(count), x >> count)
    unsigned = [a.view(f"u{a.itemsize}") for a in (x, count)]
    got = T(x).bitwise_right_shift(T(count), is_arithmetic=False)
    np.testing.assert_array_equal(got, np.right_shift(*unsigned).view(dtype))


@FLOATS
@pytest.mark.parametrize("name", ["erfinv", "i0", "i0e", "i1", "i1e", "lgamma"])
def test_special_functions(name, dtype):
    x = np.append(numbers(dtype), np.array(EDGES, dtype))
    x = x[~((abs(x) > 700) & (abs(x) < 720))]  # where SciPy's own `i0` overflows too soon
    with np.errstate(all="ignore"):
        want = getattr(special, name.replace("lgamma", "gammaln"))(x.astype(float)).astype(dtype)
    if name == "lgamma":
        want[(x == -np.inf) | (abs(x) < 1e-300)] = np.nan  # C and SciPy differ there
        x = np.where(want == want, x, np.nan)
    tolerance, tiny = {"float32": 1e-6, "float64": 1e-13}[dtype], np.finfo(dtype).tiny
    if name == "lgamma" and sys.platform == "win32":
        tolerance *= 2  # negative numbers go to the C library
    got = getattr(paddle, name)(T(x)).numpy()
    np.testing.assert_allclose(got, want, tolerance, 1e-14 if name == "lgamma" else tiny)


@FLOATS
@pytest.mark.parametrize("n", [0, 1, 2, 5, 8, 9])
def test_polygamma(n, dtype):
    poles, rng = [0, -1, -7, -0.5, np.inf, np.nan, 1e20], np.random.default_rng(0)
    x = np.concatenate([poles, rng.uniform(-9, 30, LARGE), 10 ** rng.uniform(-3, 9, 99)])
    x = x.astype(dtype)
    with np.errstate(all="ignore"):
        want = special.polygamma(n, x.astype(float)).astype(dtype)
    tolerance = {"float32": 3e-7, "float64": 1e-11}[dtype]
    np.testing.assert_allclose(paddle.polygamma(T(x), n), want, tolerance, 1e-13 * 8**n)
