"""Sparse tensors against dense NumPy, SciPy and finite differences."""

import copy
import inspect
import io
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import paddle
from paddle import sparse
from paddle.sparse.nn import functional as F

T = paddle.to_tensor
FIXTURE = Path(__file__).parents[1] / "fixtures" / "sparse.pdparams"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.1, 0.9, shape)


def holes(*shape, seed=0, sparse_dim=None):
    stored = noise(*shape[:sparse_dim], seed=seed + 100) > 0.5
    return noise(*shape, seed=seed) * stored.reshape(
        stored.shape + (1,) * (len(shape) - stored.ndim)
    )


def repeated(x):
    """Each position twice, out of order."""
    x = x.to_sparse_coo(x.ndim)
    indices = paddle.concat([x.indices().flip(1), x.indices()], 1)
    values = paddle.concat([x.values().flip(0) * 0.25, x.values() * 0.75])
    return sparse.sparse_coo_tensor(indices, values, x.shape, stop_gradient=x.stop_gradient)


LAYOUTS = {
    "coo": lambda x: x.to_sparse_coo(x.ndim),
    "csr": lambda x: x.to_sparse_csr(),
    "slices": lambda x: x.to_sparse_coo(x.ndim - 1),
    "repeated": repeated,
}
each_layout = pytest.mark.parametrize("make", LAYOUTS.values(), ids=LAYOUTS)


def check(function, reference, *arrays):
    """Values, and the derivative along a random direction that keeps the zeros."""
    inputs = [T(array, stop_gradient=False) for array in arrays]
    got, want = function(*inputs).to_dense(), reference(*arrays)
    np.testing.assert_allclose(got.numpy(), want, atol=1e-9, strict=True)
    weights = noise(*want.shape, seed=9)
    (got * T(weights)).sum().backward()
    for at, (x, array) in enumerate(zip(inputs, arrays)):
        step = 1e-6 * noise(*array.shape, seed=8) * (array != 0)
        up, down = (reference(*arrays[:at], array + s, *arrays[at + 1 :]) for s in (step, -step))
        slope = ((up - down) * weights).sum() / 2
        assert (x.grad.numpy() * step).sum() == pytest.approx(slope, rel=1e-5, abs=1e-13)


def test_the_parts_are_scipys():
    array = holes(5, 7)
    coo, csr, want = (
        T(array).to_sparse_coo(2),
        T(array).to_sparse_csr(),
        scipy.sparse.csr_array(array),
    )
    assert coo.indices().tolist() == np.array(array.nonzero()).tolist() and coo.nnz() == want.nnz
    assert (csr.crows().tolist(), csr.cols().tolist()) == (list(want.indptr), list(want.indices))
    made = sparse.sparse_csr_tensor(want.indptr, want.indices, want.data, array.shape)
    assert made.cols().dtype == paddle.int32 and made.numpy().tolist() == array.tolist()
    assert [x.is_sparse_coo() for x in (coo, csr, T(array))] == [True, False, False]
    assert repeated(T(array)).to_sparse_csr().cols().tolist() == list(want.indices)
    batch = sparse.sparse_csr_tensor([0, 1, 2, 0, 0, 1], [1, 0, 2], [1, 2, 3])
    assert batch.numpy().tolist() == [[[0, 1, 0], [2, 0, 0]], [[0, 0, 0], [0, 0, 3]]]
    assert batch.crows().tolist() == [0, 1, 2, 0, 0, 1]


def test_printing():
    assert str(T([[0, 1.0], [2, 0]]).to_sparse_coo(2)).splitlines() == [
        "Tensor(shape=[2, 2], dtype=paddle.float32, place=Place(cpu), stop_gradient=True, ",
        "       indices=[[0, 1],",
        "                [1, 0]], ",
        "       values=[1., 2.])",
    ]


UNARY = "sin tan asin atan sinh tanh asinh atanh sqrt square log1p abs expm1 deg2rad rad2deg"


@pytest.mark.parametrize("name", UNARY.split())
def test_unary(name):
    check(lambda x: getattr(sparse, name)(repeated(x)), getattr(np, name), holes(4, 5))


def dense_softmax(x, axis, stored):
    weights = np.exp(x) * stored
    return weights / np.maximum(weights.sum(axis, keepdims=True), 1e-300)


X, Y, M = holes(2, 4, 5), holes(2, 4, 5, seed=1), holes(2, 5, 3, seed=2)
CASES = {  # each gets the function that makes a tensor sparse
    "pow": (lambda s, x: sparse.pow(s(x), 3), lambda x: x**3, X),
    "relu6": (lambda s, x: F.relu6(s(x) * 10), lambda x: np.minimum(x * 10, 6), X),
    "leaky_relu": (lambda s, x: F.leaky_relu(-s(x), 0.1), lambda x: -0.1 * x, X),
    "add": (lambda s, x, y: s(x) + y.to_sparse_coo(2), np.add, X, Y),
    "subtract": (lambda s, x, y: s(x) - s(y), np.subtract, X, Y),
    "multiply": (lambda s, x, y: s(x) * s(y), np.multiply, X, Y),
    "by dense": (lambda s, x, y: y * s(x), np.multiply, X, noise(4, 1)),
    "over dense": (lambda s, x, y: s(x) / y, np.divide, X, noise(5)),
    "divide": (lambda s, x, y: s(x) / s(y), np.divide, X, noise(2, 4, 5, seed=3)),
    "matmul": (lambda s, x, y: s(x) @ y, np.matmul, X, noise(2, 5, 3)),
    "one matrix": (lambda s, x, y: s(x) @ y, np.matmul, X, noise(5, 3)),
    "dense first": (lambda s, x, y: x @ s(y), np.matmul, noise(2, 4, 5), M),
    "dense batch": (lambda s, x, y: x @ s(y), np.matmul, noise(2, 4, 5), M[0]),
    "both sparse": (lambda s, x, y: s(x) @ s(y), np.matmul, X, M),
    "mv": (lambda s, x, y: sparse.mv(s(x), y), np.matmul, X[0], noise(5)),
    "addmm": (
        lambda s, a, x, y: sparse.addmm(s(a), s(x), s(y), 2, 3),
        lambda a, x, y: 2 * a + 3 * x @ y,
        *(holes(2, 4, 3), X, M),
    ),
    "transpose": (
        lambda s, x: sparse.transpose(s(x), [2, 0, 1]),
        lambda x: x.transpose(2, 0, 1),
        X,
    ),
    "reshape": (lambda s, x: sparse.reshape(s(x), [-1, 5]), lambda x: x.reshape(8, 5), X),
    "reshape across": (
        lambda s, x: sparse.reshape(s(x), [0, 10, 2]),
        lambda x: x.reshape(2, 10, 2),
        X,
    ),
    "slice": (
        lambda s, x: sparse.slice(s(x), [1, -1], [1, -4], [9, -1]),
        lambda x: x[:, 1:, 1:4],
        X,
    ),
    "empty slice": (lambda s, x: sparse.slice(s(x), [1], [3], [1]), lambda x: x[:, 3:1], X),
    "sum": (lambda s, x: sparse.sum(s(x), 1), lambda x: x.sum(1), X),
    "sum kept": (
        lambda s, x: sparse.sum(s(x), [0, 2], keepdim=True),
        lambda x: x.sum((0, 2), keepdims=True),
        X,
    ),
}


@each_layout
@pytest.mark.parametrize("name", CASES)
def test_op(name, make):
    function, reference, *arrays = CASES[name]
    check(lambda *xs: function(make, *xs), reference, *arrays)
    empty = function(make, T(arrays[0] * 0), *map(T, arrays[1:]))
    np.testing.assert_allclose(empty.numpy(), reference(arrays[0] * 0, *arrays[1:]), atol=1e-12)
    if empty.is_sparse_csr():
        x = function(make, *map(T, arrays))
        again = sparse.sparse_csr_tensor(x.crows(), x.cols(), x.values(), x.shape)
        np.testing.assert_allclose(again.numpy(), reference(*arrays))


@each_layout
@pytest.mark.parametrize("axis", [0, 2])
def test_ops_on_a_pattern(make, axis):
    x = holes(3, 4, 5, sparse_dim=2 if make is LAYOUTS["slices"] else 3)
    mask = make(T(x))
    check(lambda x: F.softmax(make(x), axis), lambda a: dense_softmax(a, axis, x != 0), x)
    check(lambda a: sparse.mask_as(a, mask), lambda a: a * (x != 0), noise(3, 4, 5))
    pair = noise(3, 4, 2), noise(3, 2, 5)
    check(lambda a, b: sparse.masked_matmul(a, b, mask), lambda a, b: a @ b * (x != 0), *pair)
    assert np.isfinite(F.softmax(mask * 1e4, axis).numpy()).all()


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "bfloat16", "complex64"])
def test_dtypes(dtype):
    x = sparse.sparse_coo_tensor([[1, 0, 1], [0, 1, 0]], T([1, 2, 3]).astype(dtype))
    want = T([[0, 2], [4, 0]]).astype(dtype)
    assert x.dtype == want.dtype and x.to_dense().tolist() == want.tolist()
    assert (x @ paddle.eye(2).astype(dtype)).tolist() == want.tolist()
    assert pickle.loads(pickle.dumps(x)).to_dense().tolist() == want.tolist()
    assert sparse.sum(x).to_dense().tolist() == [want.sum().item()]


def test_gradients_of_a_sparse_leaf_and_of_the_second_order():
    x = sparse.sparse_coo_tensor([[1, 0], [0, 1]], [2.0, 3], stop_gradient=False)
    x.register_hook(lambda grad: grad * 10)
    sparse.square(x).backward(T([[9.0, 1], [2, 9]]))
    assert x.grad.is_sparse_coo() and x.grad.numpy().tolist() == [[0, 60], [80, 0]]
    x.clear_gradient(False)
    assert x.grad is None and x.detach().stop_gradient
    v = T([1.0, 2], stop_gradient=False)
    (slope,) = paddle.grad((x.detach() @ v).square().sum(), v, create_graph=True)
    assert paddle.grad(slope.sum(), v)[0].tolist() == [8, 18]


def dense_windows(x, window, stride, padding, dilation, fill=0.0):
    """[batch, *positions, channels, *window]"""
    rank = len(window)
    x = np.pad(x, [(0, 0), *[(padding, padding)] * rank, (0, 0)], constant_values=fill)
    reach = [dilation * (k - 1) + 1 for k in window]
    view = np.lib.stride_tricks.sliding_window_view(x, reach, range(1, rank + 1))
    return view[:, *[slice(None, None, stride)] * rank, :, *[slice(None, None, dilation)] * rank]


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize(
    "subm, stride, padding, dilation", [(0, 1, 0, 1), (0, 2, 1, 2), (1, 1, 1, 1), (1, 1, 2, 2)]
)
def test_convolution(rank, subm, stride, padding, dilation):
    window, geometry = (3,) * rank, (stride, padding, dilation)
    x = holes(2, *(5, 6, 4)[:rank], 2, sparse_dim=-1) * (noise(2, *(5, 6, 4)[:rank], 1) > 0.7)
    met = dense_windows(x, window, *geometry).any(tuple(range(-rank - 1, 0)))
    stored = (x.any(-1) if subm else met)[..., None]
    conv = getattr(F, f"{'subm_' * subm}conv{rank}d")

    def reference(x, w, b):
        patches = dense_windows(x, window, *geometry)
        return (np.tensordot(patches, np.moveaxis(w, -2, 0), rank + 1) + b) * stored

    w, b = noise(*window, 2, 3), noise(3)
    for dim in (rank + 1, rank + 2):
        check(lambda x, w, b: conv(x.to_sparse_coo(dim), w, b, *geometry), reference, x, w, b)  # noqa: B023
    assert conv(T(x * 0).to_sparse_coo(rank + 1), T(w), T(b), *geometry).nnz() == 0


def test_pooling_sees_only_stored_sites():
    def reference(x):
        windows = dense_windows(np.where(x == 0, -9, x), (2, 3, 2), 2, 1, 1, -9)
        return np.where((largest := windows.max((-3, -2, -1))) == -9, 0, largest)

    x = -holes(2, 4, 5, 4, 3, sparse_dim=4)
    check(lambda x: sparse.nn.MaxPool3D([2, 3, 2], 2, 1)(x.to_sparse_coo(4)), reference, x)
    assert F.max_pool3d(T(x).to_sparse_coo(4), 2, ceil_mode=True).shape == [2, 2, 3, 2, 3]


def test_windows_give_the_sizes_of_dense_ones():
    x = paddle.ones([1, 5, 5, 5, 1]).to_sparse_coo(4)
    assert F.conv3d(x, paddle.ones([3, 3, 3, 1, 1]), None, 1, "SAME", 2).shape == x.shape
    assert F.max_pool3d(x, 2, padding=1, ceil_mode=True).shape == [1, 3, 3, 3, 1]


def test_indices_that_outgrow_their_dtype_widen():
    x = sparse.cast(paddle.ones([20, 20]).to_sparse_coo(2), "int8")
    assert x.indices().dtype == paddle.int8
    assert sparse.reshape(x, [-1]).indices().tolist() == [[*range(400)]]
    assert x.to_sparse_csr().crows().tolist() == [*range(0, 401, 20)]


def test_addmm_keeps_integers_and_drops_an_input_times_zero():
    x, y = T([[2]]).to_sparse_csr(), T([[3]])
    assert sparse.addmm(y, x, y).dtype == paddle.int64
    assert sparse.addmm(T([[np.nan]]), x, y, beta=0.0).tolist() == [[6]]


def test_requires_grad_and_cast():
    x = T(X).to_sparse_csr()
    assert not x.requires_grad
    x.requires_grad = True
    assert x.cast("float32").requires_grad and x.cast("float32").dtype == paddle.float32


def test_attention():
    pairs, padding, allowed = holes(4, 5, 5), noise(2, 5) > 0.3, np.tri(5)
    kept = (pairs.reshape(2, 2, 5, 5) != 0) * padding[:, None, None] * allowed
    masks = T(pairs).to_sparse_csr(), T(padding * 1.0), T(allowed)
    check(
        lambda q, k, v: F.attention(q, k, v, *masks),
        lambda q, k, v: dense_softmax(q @ k.mT / 3**0.5, -1, kept) @ v,
        *(noise(2, 2, 5, 3, seed=seed) for seed in range(3)),
    )


def test_principal_directions():
    x = holes(12, 5)
    u, s, v = (part.numpy() for part in sparse.pca_lowrank(T(x).to_sparse_coo(2), 5))
    np.testing.assert_allclose(u * s @ v.T, x - x.mean(0), atol=1e-9)
    np.testing.assert_allclose(s, np.linalg.svd(x - x.mean(0))[1])


@pytest.mark.parametrize("compiled", [False, True])
def test_a_network_trains(compiled):
    paddle.seed(0)
    layers = sparse.nn.SubmConv3D(2, 4, 3), sparse.nn.BatchNorm(4), sparse.nn.ReLU()
    net = paddle.nn.Sequential(*layers, sparse.nn.Conv3D(4, 1, 2))
    x = T(holes(2, 4, 4, 4, 2, sparse_dim=4), "float32").to_sparse_coo(4)
    normal = net[:2](x).values().numpy()
    np.testing.assert_allclose([normal.mean(0), normal.std(0)], [[0] * 4, [1] * 4], atol=1e-3)
    net = sparse.nn.SyncBatchNorm.convert_sync_batchnorm(net)
    assert type(net[1]) is sparse.nn.SyncBatchNorm
    net = paddle.jit.to_static(net) if compiled else net
    optimizer, losses = paddle.optimizer.Adam(0.05, parameters=net.parameters()), []
    for _ in range(15):
        losses.append((net(x).values() - 1).square().mean())
        losses[-1].backward()
        optimizer.step()
        optimizer.clear_grad()
    assert losses[-1] < losses[0] / 4


def test_costs_follow_the_stored_elements():
    n, rng = 10**6, np.random.default_rng(0)
    x = sparse.sparse_coo_tensor(
        rng.integers(0, n, [2, 99]), noise(99), [n, n], stop_gradient=False
    )
    cloud = sparse.sparse_coo_tensor(rng.integers(0, 9, [4, 99]), noise(99, 2), [9, n, n, 999, 2])
    x.coalesce(), F.max_pool3d(cloud, 2)  # imports and kernels
    tracemalloc.start()
    y = F.softmax(x @ sparse.transpose(x, [1, 0]) + x * sparse.sin(x), 0)
    sparse.sum(sparse.slice(sparse.reshape(y, [-1]), [0], [5], [n * n])).backward()
    weight = T(noise(3, 3, 3, 2, 2))
    assert F.max_pool3d(F.conv3d(F.subm_conv3d(cloud, weight), weight), 2).nnz() < 27 * 99
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.grad.nnz() == 99 and peak < 8 * n


@pytest.mark.parametrize(
    "make, words",
    [
        (lambda: sparse.sparse_coo_tensor([[0, 3]], [1, 2], [3]), "index 3 is out of range"),
        (lambda: sparse.sparse_coo_tensor([[0, -1]], [1, 2]), "index -1"),
        (lambda: sparse.sparse_coo_tensor([[0.5]], [1]), "integers"),
        (lambda: sparse.sparse_coo_tensor([[0, 1]], [1]), "one value for each"),
        (lambda: sparse.sparse_coo_tensor([[0], [0]], [1], [2**32, 2**32]), r"2\*\*63"),
        (lambda: sparse.sparse_csr_tensor([0, 2, 1], [0], [1], [2, 2]), "must rise"),
        (lambda: sparse.sparse_csr_tensor([1, 2], [0], [1], [1, 2]), "must rise"),
        (lambda: sparse.sparse_csr_tensor([0, 1], [0], [1], [2, 2]), "needs 3 crows"),
        (lambda: sparse.sparse_csr_tensor([0, 1], [2], [1], [1, 2]), "index 2"),
        (lambda: sparse.cast(sparse.sparse_coo_tensor([[300]], [1]), "uint8"), "300"),
        (lambda: sparse.sin(T(X)), "sin: x must be a sparse tensor"),
        (lambda: T(X).to_sparse_csr() + 1, "y must be a sparse tensor"),
        (lambda: T(X).to_sparse_csr() + T(M).to_sparse_csr(), "shapes must be equal"),
        (lambda: T(X).to_sparse_csr() @ T(X), r"\[2, 4, 5\] and \[2, 4, 5\]"),
        (lambda: sparse.reshape(T(X).to_sparse_csr(), [-1]), "Use COO"),
        (lambda: sparse.reshape(T(X).to_sparse_csr(), [-1, 7]), "cannot become"),
        (lambda: T(X).to_sparse_csr().indices(), "to_sparse_coo"),
        (lambda: T(X).values(), "dense"),
    ],
)
def test_bad_input(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_dense_ops_refuse_or_are_right():
    array, tried = holes(3, 3).astype("float32"), 0
    for name, op in inspect.getmembers(paddle.Tensor, inspect.isfunction):
        if name.startswith(("_", "is_")) or name in vars(type(T(array).to_sparse_csr())):
            continue
        for others in ([], [T(array)]):
            try:
                paddle.seed(0)
                want = op(T(array), *others)
                paddle.seed(0)
            except Exception:
                continue
            tried += 1
            try:
                got = op(T(array).to_sparse_csr(), *others)
            except TypeError as error:
                assert "to_dense()" in str(error), name
                continue
            if isinstance(want, paddle.Tensor) and "empty" not in name:
                np.testing.assert_array_equal(got.numpy(), want.numpy(), name)
    assert tried > 200


@each_layout
def test_copies_and_checkpoints(make):
    x = make(T(X, stop_gradient=False))
    copies = [pickle.loads(pickle.dumps(x)), copy.deepcopy(x)]
    for whole in ({"x": x, "w": T(Y)}, {"x": x, "w": T(Y), "epoch": 3}):
        paddle.save(whole, stream := io.BytesIO())
        loaded = paddle.load(io.BytesIO(stream.getvalue()))
        assert loaded["w"].tolist() == Y.tolist()
        copies.append(loaded["x"])
    assert all(str(twin) == str(x) for twin in copies)


def test_a_stored_checkpoint_opens_and_its_indices_are_checked():
    stored = paddle.load(FIXTURE)
    assert [x.is_sparse_csr() for x in stored.values()] == [False, True]
    assert [x.numpy().tolist() for x in stored.values()] == [[[0, 1.5], [2, 0]]] * 2
    x = sparse.sparse_coo_tensor([[77]], [1.0])
    paddle.save(x, stream := io.BytesIO())
    damaged = stream.getvalue().replace(np.int64(77).tobytes(), np.int64(99).tobytes())
    with pytest.raises(ValueError, match="index 99"):
        paddle.load(io.BytesIO(damaged))
