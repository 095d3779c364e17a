"""Tensors, streams and memory on the GPU, and bad input."""

import copy
import gc
import pickle
import threading

import cupy
import numpy as np
import pytest

import paddle
from paddle.nn import functional as F

GPU, CPU = "Place(gpu:0)", "Place(cpu)"


def places(*tensors):
    return {str(x.place) for x in tensors}


def test_new_tensors_go_to_the_current_device():
    assert paddle.is_compiled_with_cuda() and paddle.get_device() == "gpu:0"
    made = [paddle.to_tensor([1.0]), paddle.ones([2]), paddle.rand([2]), paddle.eye(2)]
    made += [
        paddle.Tensor([1.0]),
        paddle.arange(3),
        paddle.randperm(3),
        paddle.nn.Linear(1, 1).bias,
    ]
    assert places(*made) == {GPU} and made[0].place == paddle.CUDAPlace(0) != paddle.CPUPlace()
    assert made[0].is_cuda and made[0].device == "cuda:0" and made[0].get_device() == 0
    assert "place=Place(gpu:0)" in repr(made[0])
    on_host = [paddle.to_tensor([1.0], place=paddle.CPUPlace()), paddle.ones([2], device="cpu")]
    on_host += [paddle.zeros_like(on_host[0]), paddle.from_numpy(np.ones(2)), made[0].cpu()]
    with paddle.device("cpu"):
        on_host += [paddle.eye(2), paddle.rand([2])]
        assert places(paddle.ones_like(made[0]), paddle.eye(2, device="gpu")) == {GPU}
    assert places(*on_host) == {CPU}


def test_a_layers_device_holds_for_its_bias_too():
    nn = paddle.nn
    for kind, sizes in (nn.Conv2D, [1, 1, 1]), (nn.LayerNorm, [2]), (nn.GroupNorm, [1, 2]):
        assert places(*kind(*sizes, device="cpu").parameters()) == {CPU}


def test_the_device_holds_for_other_threads():
    found = []
    thread = threading.Thread(target=lambda: found.append(paddle.ones([2]) + 1))
    thread.start(), thread.join()
    assert places(*found) == {GPU}


def test_gradients_come_back_across_a_move():
    x = paddle.to_tensor([1.0, 2.0], place="cpu", stop_gradient=False)
    y = x.cuda()
    assert (
        y.cuda() is y and y.to("gpu:0") is y and places(x.to(y), x.to("cuda", "float64")) == {GPU}
    )
    (y * y).sum().cpu().backward()
    assert places(x.grad) == {CPU} and x.grad.tolist() == [2, 4]


@pytest.mark.parametrize("op", [paddle.add, paddle.matmul, lambda a, b: paddle.concat([a, b])])
@pytest.mark.parametrize("wrap", [lambda f: f, paddle.jit.to_static])
def test_mixing_devices_names_both(op, wrap):
    x = paddle.ones([2, 2])
    with pytest.raises(ValueError, match=r"Place\(gpu:0\).*Place\(cpu\).*\.cuda\(\)"):
        wrap(lambda a, b: op(a + 1, b))(x, x.cpu())
    assert (x * paddle.to_tensor(3.0, place="cpu")).tolist() == [[3, 3], [3, 3]]


def test_other_devices_and_dtypes_are_refused():
    with pytest.raises(ValueError, match="there is no gpu:99"):
        paddle.set_device("gpu:99")
    with pytest.raises(ValueError, match="'xpu' is not supported"):
        paddle.set_device("xpu")
    with pytest.raises(ValueError, match="float8"):
        paddle.ones([2]).astype("float8_e4m3fn")
    assert paddle.get_device() == "gpu:0"


@pytest.mark.parametrize("bad", [3, -4, 2**40])
def test_an_index_out_of_range_raises_and_changes_nothing(bad):
    x, index = paddle.arange(6.0).reshape([3, 2]), paddle.to_tensor([0, bad])
    grid, ones = index.reshape([1, 2]), paddle.ones([1, 2])
    for call in [
        lambda: x[index],
        lambda: x[index, index * 0],
        lambda: x.__setitem__(index, 1.0),
        lambda: paddle.take_along_axis(x, grid, 0),
        lambda: paddle.put_along_axis(x, grid, ones, 0),
        lambda: x.put_along_axis_(grid, ones, 0, "add"),
        lambda: F.embedding(index, x),
        lambda: F.cross_entropy(x.T, index),
    ]:
        with pytest.raises((IndexError, ValueError, RuntimeError), match=str(bad)):
            call()
    assert x.tolist() == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize("wait", [lambda y: y.tolist(), lambda y: paddle.device.synchronize()])
@pytest.mark.parametrize(
    ("op", "message"),
    [
        (F.embedding, "embedding: each id must be from 0 to 2, got 7"),
        (
            lambda at, x: paddle.gather(x, at),
            "gather: index 7 is out of range for axis 0 of size 3",
        ),
    ],
)
def test_a_graph_reports_a_bad_index_at_the_next_wait(op, message, wait):
    x, compiled = paddle.ones([3, 2]), paddle.jit.to_static(op, full_graph=True)
    for _ in range(2):
        result = compiled(paddle.to_tensor([0, 7]), x)
        with pytest.raises(ValueError, match=message):
            wait(result)
        assert compiled(paddle.to_tensor([0, 2]), x).tolist() == [[1, 1], [1, 1]]


def test_the_cuda_array_interface_shares_memory():
    x = paddle.zeros([3])
    cupy.asarray(x)[1] = 5
    assert x.tolist() == [0, 5, 0] and not hasattr(x.cpu(), "__cuda_array_interface__")


def test_a_trained_tensor_can_be_copied():
    assert paddle.to_tensor(paddle.ones([1]).requires_grad_()).tolist() == [1]


def test_linear_algebra_on_16_bits_and_stiff_matrices():
    x = paddle.to_tensor([[2, 1], [0, 4]], "float16")
    solved = paddle.linalg.triangular_solve(x, x)
    assert solved.dtype == paddle.linalg.lu(x)[0].dtype == paddle.float16
    assert solved.tolist() == [[1, 0], [0, 1]]
    stiff = paddle.linalg.matrix_exp(paddle.to_tensor([[0.0, 0], [0, -200]]))
    np.testing.assert_allclose(stiff.numpy(), [[1, 0], [0, 0]], atol=1e-5)


def test_a_python_integer_may_fill_uint64():
    x = paddle.to_tensor(np.array([1, 2], np.uint64))
    assert (x + (2**63 + 5)).tolist() == [2**63 + 6, 2**63 + 7]


def test_running_out_of_memory_leaves_the_process_going():
    with pytest.raises(MemoryError):
        paddle.ones([1 << 20, 1 << 20])
    assert paddle.ones([2]).sum().item() == 2


def test_views_and_writes():
    x = paddle.zeros([3, 4])
    row = x[1]
    row.add_(paddle.ones([4]))
    x[:, ::-2] = paddle.to_tensor([5.0, 6.0])
    x[[0, 0], [0, 0]] = paddle.to_tensor([7.0, 8.0])  # the last one wins
    x[x == 1] = 2
    x.T[0, 2:].set_value(np.array([9], "float32"))
    assert x.tolist() == [[8, 6, 0, 5], [2, 6, 2, 5], [9, 6, 0, 5]]
    assert row.tolist() == [2, 6, 2, 5] and row.data_ptr() == x.data_ptr() + 16
    x.copy_(paddle.ones([3, 4], device="cpu"))
    assert places(x) == {GPU} and row.tolist() == [1] * 4


def test_memory_statistics():
    cuda = paddle.device.cuda
    cuda.reset_max_memory_allocated()
    before = cuda.memory_allocated()
    x = paddle.empty([1 << 20])
    assert cuda.memory_reserved() >= cuda.memory_allocated() >= before + (3 << 20)
    del x
    assert cuda.memory_allocated() <= before <= cuda.max_memory_allocated() - (3 << 20)
    cuda.empty_cache()
    assert cuda.memory_reserved() < cuda.max_memory_reserved()
    assert cuda.get_device_properties().total_memory > 0 and cuda.get_device_capability() >= (6, 0)


def test_streams_and_events():
    device = paddle.device
    first, side, x = device.current_stream(), device.Stream(priority=1), paddle.ones([100])
    start, end = (device.Event(enable_timing=True) for _ in range(2))
    with pytest.raises(ValueError, match="record"):
        start.elapsed_time(end)
    side.wait_stream(first)
    with device.stream_guard(side):
        assert device.current_stream() == side != first
        assert cupy.cuda.get_current_stream().ptr == side.cuda_stream
        start.record()
        y = x * 2
        end.record()
    first.wait_event(end)
    assert device.current_stream() == first and y.sum().item() == 200
    device.synchronize()
    assert start.elapsed_time(end) >= 0 and end.query() and side.query()


def test_dlpack_shares_memory():
    x = paddle.zeros([3])
    assert x.__dlpack_device__() == (2, 0)
    theirs = cupy.from_dlpack(x)
    theirs[0] = 1
    paddle.from_dlpack(theirs)[1] = 2
    paddle.from_dlpack(paddle.to_dlpack(x))[2] = 3
    copied = paddle.to_tensor(theirs)
    copied += 1
    assert x.tolist() == [1, 2, 3] and copied.tolist() == [2, 3, 4] and places(copied) == {GPU}


def test_random_state():
    paddle.seed(1)
    state, first = paddle.get_cuda_rng_state(), paddle.rand([50])
    paddle.set_cuda_rng_state(state)
    assert first.tolist() == paddle.rand([50], device="cpu").tolist()
    normal = paddle.randn([40_000]).numpy()
    assert abs(normal.mean()) < 0.03 and abs(normal.std() - 1) < 0.03
    assert abs(np.mean(abs(normal) < 1) - 0.6827) < 0.01
    assert list(range(50)) == sorted(shuffled := paddle.randperm(50).tolist()) != shuffled
    assert abs(F.dropout(paddle.ones([10_000]), 0.25).mean().item() - 1) < 0.05
    drawn = [paddle.multinomial(first, 3), paddle.poisson(first), paddle.bernoulli(first)]
    assert places(*drawn, paddle.randint(0, 5, [3]), paddle.uniform([2])) == {GPU}


def test_files_and_copies(tmp_path):
    x = paddle.to_tensor([1.5, 2.5], "bfloat16")
    paddle.save({"x": x}, path := str(tmp_path / "x.pdparams"))
    twins = [paddle.load(path)["x"], pickle.loads(pickle.dumps(x)), copy.deepcopy(x)]
    assert places(*twins) == {GPU} and all(y.tolist() == [1.5, 2.5] for y in twins)
    with paddle.device("cpu"):
        assert places(paddle.load(path)["x"]) == {CPU} and places(copy.deepcopy(x)) == {GPU}


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize("axis", [None, 0, 1, 2, (0, 2)])
def test_reductions_of_several_launches(dtype, axis):
    array = np.random.default_rng(0).integers(-4, 5, (70, 3, 1100)).astype(dtype)
    x, wide = paddle.to_tensor(array), array.astype("float64")
    for y, a in [(x, wide), (x.transpose([2, 1, 0])[::2], wide.T[::2])]:
        np.testing.assert_allclose(y.sum(axis).numpy(), a.sum(axis), rtol=1e-3)
        np.testing.assert_array_equal(y.max(axis).numpy(), a.max(axis))


def test_linear_algebra_reports_failures():
    singular = paddle.ones([2, 2])
    for call in (paddle.linalg.inv, paddle.linalg.cholesky, lambda x: paddle.linalg.solve(x, x)):
        with pytest.raises(ValueError, match=r"singular|positive definite"):
            call(singular)


def test_sparse_tensors_stay_on_the_cpu():
    x = paddle.sparse.sparse_coo_tensor([[0, 1, 0], [1, 0, 1]], [1.0, 2, 3], stop_gradient=False)
    y = paddle.sparse.matmul(x.to_sparse_csr(), paddle.ones([2, 2], device="cpu"))
    y.sum().backward()
    assert places(x, y, x.indices(), x.grad, x.to_dense(), paddle.sparse.sin(x), x + x) == {CPU}
    assert y.tolist() == [[4, 4], [2, 2]] and x.grad.values().tolist() == [2, 2, 2]
    for call in [
        x.cuda,
        paddle.ones([2]).to_sparse_coo,
        lambda: paddle.sparse.sparse_coo_tensor([[0]], [1.0], place="gpu"),
        lambda: paddle.sparse.matmul(x, paddle.ones([2, 2])),
    ]:
        with pytest.raises(ValueError, match=r"cpu\(\)"):
            call()


def test_a_python_function_in_a_program_gets_numpy_arrays():
    paddle.enable_static()
    try:
        with paddle.static.program_guard(program := paddle.static.Program()):
            x, y = paddle.static.data("x", [2]), paddle.zeros([2])
            paddle.static.py_func(lambda a: np.asarray(a) * 2, x, y)
        (got,) = paddle.static.Executor(paddle.CUDAPlace(0)).run(program, {"x": [1.0, 2]}, [y])
    finally:
        paddle.disable_static()
    assert got.tolist() == [2, 4]


def test_a_gradient_that_only_other_ranks_have_lands_beside_its_parameter():
    from oarlock.collectives.communicator import Communicator
    from oarlock.collectives.reducer import Bucket

    weight = paddle.nn.Linear(2, 2).weight
    Bucket([weight], Communicator()).deliver({weight})
    assert places(weight.grad) == {GPU}


def test_the_manual_lists_the_ops_that_go_through_the_host(request):
    from oarlock.collectives.differentiable import all_gather_op, all_reduce_op, reduce_scatter_op
    from oarlock.cuda.device import COLLECTIVES
    from oarlock.ops.define import Primitive
    from oarlock.ops.define.native import all_natives

    assert (all_reduce_op.name, all_gather_op.name, reduce_scatter_op.name) == COLLECTIVES
    all_natives()  # this imports every op
    hosted = [op for op in gc.get_objects() if isinstance(op, Primitive) and op.runs_on_host]
    names = [*COLLECTIVES, *(op.name for op in hosted)]
    text = (request.config.rootpath / "docs" / "cuda.md").read_text("utf-8")
    assert [name for name in names if f"`{name}`" not in text] == []
