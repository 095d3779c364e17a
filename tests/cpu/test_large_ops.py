"""Ops that get a kernel only when they are large, against NumPy, SciPy or their small selves."""

import contextlib
import gc
import itertools

import numpy as np
import pytest
import scipy.fft
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_checks import T, agrees_with_float64, close, laid_out, noise, quick
from table import listed

import paddle
import paddle.nn.functional as F
from oarlock.cpu import selection
from oarlock.ops.define.primitive import Primitive
from paddle.vision import ops

LINES = st.sampled_from([(70, 33, 17), (3, 2600, 5), (5, 7, 1000), (40_000, 1, 1), (1, 9000, 4)])
IMAGES = [(3, 19, 37, 23), (1, 2, 130, 140)]
few = settings(quick, max_examples=25)


def any_layout(array, data):
    return laid_out(array, data.draw(st.permutations(range(array.ndim))))


def forget_kernels():
    for op in gc.get_objects():
        if issubclass(type(op), Primitive):
            op._kernels.clear()
            op.shortcuts.clear()


@contextlib.contextmanager
def on_reference_kernels():
    """Those of the op table, which it checks against loops and finite differences."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "LARGE", np.inf)
        forget_kernels()
        yield
    forget_kernels()


def agrees_with_reference(function, *arrays, tolerance=2e-5):
    """Results and gradients in float32, row-major and channels-last, beside float64."""

    def run(tensors):
        for x in tensors:
            x.stop_gradient = False
        results = listed(function(*tensors))
        ends = [y for y in results if not y.stop_gradient]
        seeds = [T(noise(*y.shape), y.dtype) for y in ends]
        return [*results, *paddle.grad(ends, tensors, seeds)]

    with on_reference_kernels():
        wanted = run([T(x, "float64") for x in arrays])
    last = [laid_out(x, (0, *range(2, x.ndim), 1)) if x.ndim > 2 else T(x) for x in arrays]
    for tensors in ([*map(T, arrays)], last):
        for got, want in zip(run(tensors), wanted, strict=True):
            close(got, want.numpy(), tolerance)


@few
@given(LINES, st.integers(0, 2), st.data())
def test_scans(shape, axis, data):
    array = noise(*shape).round(1)
    array.flat[array.size // 2 :: 9973] = np.nan
    x, wide = any_layout(array, data), array.astype(float)
    with np.errstate(all="ignore"):
        close(x.logcumsumexp(axis), np.logaddexp.accumulate(wide, axis))
    close((1 + x / 99).cumprod(axis), np.cumprod(1 + array / np.float32(99), axis, float))
    close((1 + x / 99).prod(axis), np.prod(1 + array / np.float32(99), axis, float))
    close((x > 0).cumsum(axis), np.cumsum(array > 0, axis), 0)
    for name, running in (("cummax", np.maximum), ("cummin", np.minimum)):
        values, places = getattr(x, name)(axis)
        close(values, best := running.accumulate(array, axis), 0)
        leads = ((array == best) | np.isnan(array)) * np.indices(shape)[axis]
        close(places, np.maximum.accumulate(leads, axis), 0)


@pytest.mark.parametrize("axis", [0, 1])
def test_gradients_of_scans(axis):
    agrees_with_reference(
        lambda x: [(1 + x / 99).cumprod(axis), x.logcumsumexp(axis)], noise(190, 203)
    )


@pytest.mark.parametrize("shape", [(4, 9, 1000), *IMAGES, (2, 17, 9, 10, 13)])
def test_pooling(shape):
    rank, ties = len(shape) - 2, noise(*shape).round(1)
    pool, adapt, average = (
        getattr(F, f"{name}_pool{rank}d") for name in ("max", "adaptive_max", "adaptive_avg")
    )

    def results(x):
        sliding = *pool(x, 3, 2, 1, return_mask=True, ceil_mode=True), pool(x, 2, 1)
        return [*sliding, *adapt(x, 7, True), average(x, 5), average(x, 11)]

    agrees_with_reference(results, ties)


def test_pooling_finds_the_same_nan():
    x = noise(*IMAGES[0])
    x[x > 1] = np.nan

    def places():
        return [F.max_pool2d(T(x), 3, return_mask=True)[1], F.adaptive_max_pool2d(T(x), 4, True)[1]]

    with on_reference_kernels():
        wanted = places()
    for got, want in zip(places(), wanted):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("shape", IMAGES)
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic", "area"])
def test_resizing(mode, shape):
    options = {"mode": mode, "antialias": mode == "bicubic"}
    sizes = (50, 171), (7, 200), (12, 5)
    agrees_with_reference(lambda x: [F.interpolate(x, s, **options) for s in sizes], noise(*shape))


@few
@given(
    st.sampled_from([*IMAGES, (2, 3, 4, 20_000)]), st.sampled_from(["f4", "i1", "f8"]), st.data()
)
def test_padding_and_rolling(shape, dtype, data):
    array = (noise(*shape) * 30).astype(dtype)
    x, amounts = any_layout(array, data), data.draw(st.tuples(*[st.integers(0, 3)] * 4))
    pairs = (0, 0), (0, 0), amounts[2:], amounts[:2]
    modes = {"reflect": "reflect", "replicate": "edge", "circular": "wrap", "constant": "constant"}
    for ours, theirs in modes.items():
        np.testing.assert_array_equal(F.pad(x, amounts, ours), np.pad(array, pairs, theirs))
    axes = data.draw(st.lists(st.integers(0, 3), min_size=1, max_size=3))
    shifts = [data.draw(st.integers(-50, 50)) for _ in axes]
    np.testing.assert_array_equal(x.roll(shifts, axes), np.roll(array, shifts, axes))
    np.testing.assert_array_equal(x.roll(shifts[0]), np.roll(array, shifts[0]))


@pytest.mark.parametrize("inner", [1, 3, 40])
def test_subscripts_of_several_tensors(inner):
    array, rng = noise(2, 90, 70, inner), np.random.default_rng(0)
    i, j = rng.integers(-90, 90, (200, 1)), rng.integers(-70, 70, 100).astype("int32")
    x, values = T(array, stop_gradient=False), noise(2, 200, 100, inner)
    close(picked := x[:, T(i), T(j)], array[:, i, j], 0)
    sums = np.zeros(array.shape)
    np.add.at(sums, np.s_[:, i, j], values)
    close(paddle.grad(picked, x, T(values))[0], sums)
    assigned = array[0].copy()
    for row, column in np.ndindex(200, 100):
        assigned[i[row, 0], j[column]] = values[0, row, column]
    close(x[0].index_put((T(i), T(j)), T(values[0])), assigned, 0)
    with pytest.raises(IndexError, match="index 70 is out of range for axis 2"):
        x[:, T(i), T(np.maximum(j, 70))]


@pytest.mark.parametrize("bar", [-9, 0, 2.5, 9])
def test_nonzero(bar):
    for shape in [(50_000,), (300, 1, 170), (9000, 4)]:
        mask = noise(*shape) > bar
        np.testing.assert_array_equal(T(mask * 0.5).nonzero(), np.argwhere(mask))


def test_many_of_the_largest():
    x = noise(3, 70_000).round(2)
    order = np.argsort(-x, kind="stable")[:, :200]
    np.testing.assert_array_equal(T(x).topk(200)[1], order)


def test_ctc():
    rng = np.random.default_rng(0)
    labels = T(rng.integers(1, 4, (9, 21)), "int32")
    frames, lengths = T([60, 60, 33, 0, 1, 5, 41, 60, 21]), T([21, 0, 8, 0, 1, 7, 20, 3, 21])
    agrees_with_reference(
        lambda x: F.ctc_loss(x, labels, frames, lengths, 0, "none", True), noise(60, 9, 67)
    )


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_gradients_of_sampling(mode, padding):
    arrays = noise(2, 19, 9, 14), noise(2, 17, 19, 2)
    agrees_with_float64(lambda x, grid: F.grid_sample(x, grid, mode, padding, False), arrays)


def test_deformable_convolution():
    arrays = noise(2, 22, 9, 14), noise(2, 36, 9, 14) * 2, noise(5, 22, 3, 3), noise(2, 18, 9, 14)

    def convolve(x, offset, weight, mask):
        return ops.deform_conv2d(x, offset, weight, padding=1, deformable_groups=2, mask=mask)

    agrees_with_float64(convolve, arrays)


@pytest.mark.parametrize(("ratio", "aligned"), [(-1, True), (2, False)])
def test_roi_align(ratio, aligned):
    boxes = np.sort(noise(30, 2, 2) * 20 + 15, 1).reshape(30, 4)

    def align(x):
        return ops.roi_align(x, T(boxes), T([11, 0, 19]), (3, 5), 0.5, ratio, aligned)

    agrees_with_float64(align, [noise(3, 45, 13, 17)])


@pytest.mark.parametrize(("n", "columns"), [(1, 1), (3, 2), (8, 9), (23, 1)])
def test_many_small_systems(n, columns):
    a, b = noise(40_000 // n**2, n, n, dtype="float64"), noise(40_000 // n**2, n, columns)
    close(paddle.linalg.solve(T(a), T(b, "float64")), np.linalg.solve(a, b), 1e-9)
    close(paddle.linalg.inv(T(a)), np.linalg.inv(a), 1e-9)
    a[-1, :, 0] = 0
    with pytest.raises(ValueError, match="singular"):
        paddle.linalg.inv(T(a))


@pytest.mark.parametrize(("groups", "outputs"), [(1, 20), (2, 6), (18, 18)])
@pytest.mark.parametrize("name", ["conv3d", "conv3d_transpose"])
def test_convolution_of_volumes(name, groups, outputs):
    sides = (outputs, 18 // groups) if name == "conv3d" else (18, outputs // groups)
    for geometry in ({"padding": 1}, {"stride": [2, 1, 3], "dilation": [2, 2, 1], "padding": 3}):
        agrees_with_float64(
            lambda *xs, more=geometry: getattr(F, name)(*xs, groups=groups, **more),
            [noise(2, 18, 7, 11, 13), noise(*sides, 3, 3, 2), noise(outputs)],
        )


@pytest.mark.parametrize(("inputs", "outputs", "groups"), [(3, 20, 1), (48, 48, 6), (20, 9, 1)])
def test_convolution_of_many_pixels(inputs, outputs, groups):
    arrays = noise(5, inputs, 61, 47), noise(outputs, inputs // groups, 3, 2), noise(outputs)
    options = {"padding": [2, 1, 1, 0], "stride": [1, 2], "groups": groups}
    agrees_with_reference(lambda *xs: F.conv2d(*xs, **options), *arrays)
    with on_reference_kernels():
        want = F.conv2d(*[T(x, "float64") for x in arrays], **options).numpy()
    close(F.conv2d(*[T(x, "float64") for x in arrays], **options), want, 1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("m, k, n", [(1, 70_001, 1), (300, 170, 1), (300, 1, 170), (21, 9001, 35)])
def test_thin_and_deep_products(m, k, n, dtype):
    a, b = noise(m, k, dtype=dtype), noise(k, n, dtype=dtype)
    want, tolerance = a.astype(float) @ b.astype(float), 1e-2 if "16" in dtype else 1e-5
    for x, y in itertools.product([False, True], repeat=2):
        close(paddle.matmul(T(a.T if x else a), T(b.T if y else b), x, y), want, tolerance)
    close(paddle.matmul(T(a).expand([2, m, k]), T(b))[1], want, tolerance)
    close(F.linear(T(a), T(b), T(b[0])), want + b[0].astype(float), tolerance)


@pytest.mark.parametrize("shape", [(5, 18, 21, 19), (2, 24, 70, 71), (900, 6, 2, 4)])
def test_norms_of_each_sample(shape):
    def norms(x, weight, bias, gains):
        return [
            F.group_norm(x, 6, 1e-5, weight, bias),
            F.instance_norm(x, weight=weight, bias=bias),
            F.layer_norm(x, shape[-1], gains, gains * 2),
            F.rms_norm(x, [shape[-1]], gains)[0],
        ]

    affine = noise(shape[1]), noise(shape[1]) * 2, noise(shape[-1])
    agrees_with_reference(norms, noise(*shape) + 3, *affine, tolerance=1e-4)


@pytest.mark.parametrize("batch", [1, 2, 15])
@pytest.mark.parametrize("kind", ["LSTM", "GRU", "SimpleRNN"])
def test_recurrent_layers(kind, batch):
    layer, lengths = getattr(paddle.nn, kind)(5, 27, direction="bidirect"), np.arange(batch) % 7 + 1

    def outputs(x):
        y, final = layer.to(dtype=x.dtype)(x, sequence_length=T(lengths) if batch > 1 else None)
        return y + sum(state.sum((0, 2)) for state in listed(final))[:, None, None]

    agrees_with_float64(outputs, [noise(batch, 7, 5)])


@pytest.mark.parametrize("dtype, tolerance", [("float32", 2e-6), ("float64", 1e-14)])
@pytest.mark.parametrize("length", [2, 4, 6, 10, 14, 45, 400, 512, 1000, 4096, 8192])
def test_fourier_transforms_of_many_rows(length, dtype, tolerance):
    real = noise(3, 30_000 // length + 2, length, dtype=dtype)
    both, norms = real + 1j * real[::-1, ::-1], itertools.cycle(["backward", "ortho", "forward"])
    for name, x in [("rfft", real), ("irfft", both), ("fft", both), ("ifft", both)] * 3:
        options = {"n": length, "norm": next(norms)}
        want = getattr(scipy.fft, name)(x.astype(np.result_type(x, float)), **options)
        for tensor in (T(x), laid_out(x, (2, 0, 1))):
            got = getattr(paddle.fft, name)(tensor, **options).numpy()
            assert got.shape == want.shape and got.real.dtype == dtype
            assert abs(got - want).max() <= tolerance * abs(want).max()


def test_spectra_have_gradients_and_are_served(tmp_path):
    def power(x):
        return paddle.fft.irfft(paddle.fft.rfft(x).abs() ** 2 + 0j)

    agrees_with_reference(power, signals := noise(101, 400))
    spec = paddle.static.InputSpec([None, 400])
    paddle.jit.save(paddle.jit.to_static(power, [spec]), str(tmp_path / "model"))
    predictor = paddle.inference.create_predictor(paddle.inference.Config(str(tmp_path), "model"))
    for scale in range(1, 8):
        want = scipy.fft.irfft(abs(scipy.fft.rfft(scale * signals)) ** 2)
        close(predictor.run([T(scale * signals)])[0], want)


def test_reference_kernels_run_in_pieces():
    x = noise(37, 41, 211)
    close(laid_out(x, (2, 0, 1)).sort(0), np.sort(x, 0), 0)
    close(T(x).argsort(1), np.argsort(x, 1, kind="stable"), 0)
    close(T(x).argmax(-1), x.argmax(-1), 0)
    close(paddle.fft.rfft2(T(x)), scipy.fft.rfft2(x))
    close(
        paddle.linalg.svdvals(T(x[..., :60]).tile([2, 1, 1]))[:37], np.linalg.svdvals(x[..., :60])
    )
    whole = (x * 99).astype("int64")
    close(T(whole) % T(abs(whole[0]) + 1), whole % (abs(whole[0]) + 1), 0)
    with pytest.raises(ZeroDivisionError, match="divided by zero"):
        T(whole) // T(np.where(np.arange(37) == 30, 0, 1)[:, None, None])


@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8"])
@pytest.mark.parametrize("width", [2, 7, 15])
def test_short_rows_broadcast(width, dtype):
    a, b = noise(3, 7001, 1, dtype=dtype), noise(3, 1, width, dtype=dtype)
    whole = np.zeros((3, 7001, width), dtype)
    np.testing.assert_array_equal(T(whole) + T(a) - T(b), a - b)


@few
@given(st.sets(st.integers(0, 2), min_size=1), st.data())
def test_reversed_copies(axes, data):
    array = noise(33, 41, 29)
    x = any_layout(array, data)
    x.stop_gradient = False
    np.testing.assert_array_equal(y := x.flip([*axes]), np.flip(array, [*axes]))
    np.testing.assert_array_equal(paddle.grad(y, x, any_layout(array, data))[0], y)
    np.testing.assert_array_equal(x[x > 0, None], array[array > 0, None])


def test_complex_views_whose_rows_lie_half_an_element_off():
    array = noise(40_000, 3)
    z, want = paddle.as_complex(T(array)[:, :2]), array[:, 0] + 1j * array[:, 1]
    np.testing.assert_array_equal(z.clone(), want)
    np.testing.assert_array_equal(paddle.concat([z, z]), np.tile(want, 2))
    paddle.assign(T(want * 2), z)
    np.testing.assert_array_equal(z, want * 2)
