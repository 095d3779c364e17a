"""The Tensor class, and its place among Python's tools and other libraries."""

import copy
import importlib
import pickle
import warnings

import numpy as np
import pytest
from table import ALL, as_array, numpy_dtype

import paddle

T = paddle.to_tensor


def test_constructor_forms():
    assert paddle.Tensor().shape == [0] and paddle.Tensor(2, 3).shape == [2, 3]
    assert paddle.Tensor([1, 2]).dtype == paddle.float32
    x = paddle.Tensor(np.ones(2), paddle.CPUPlace(), True, False, "w", False)
    assert (x.dtype, x.name, x.persistable, x.stop_gradient) == (paddle.float64, "w", True, False)
    assert paddle.Tensor(x).stop_gradient
    assert paddle.LongTensor([1.5]).tolist() == [1] and paddle.HalfTensor(2).dtype == paddle.half
    with pytest.raises(ValueError, match="float"):
        paddle.Tensor(2.5)


def body(x):
    return "\n".join(line[7:] for line in repr(x).splitlines()[1:])[:-1]


def test_text():
    assert repr(T([[1, 20]])).startswith(
        "Tensor(shape=[1, 2], dtype=int64, place=Place(cpu), stop_gradient=True,\n       [[1 , 20]]"
    )
    assert body(T([1.5, -2, np.inf])) == "[1.50000000, -2.       ,  inf.     ]"
    assert body(T([[[True]], [[False]]])) == "[[[True ]],\n\n [[False]]]"
    assert body(paddle.arange(2000)) == "[0   , 1   , 2   , ..., 1997, 1998, 1999]"
    assert body(T([1j, -2])) == "[ (0.00000000+1.00000000j), (-2.00000000+0.00000000j)]"
    assert f"{T(2.5)} {T([2.5]):.2f} {T(3):03d}" == "2.5 2.50 003"
    paddle.set_printoptions(precision=1, sci_mode=True, linewidth=25)
    try:
        assert body(T([15.0, 2, 3])) == "[1.5e+01, 2.0e+00,\n 3.0e+00]"
    finally:
        paddle.set_printoptions(precision=8, sci_mode=False, linewidth=80)


def test_to():
    x = T([1.5], stop_gradient=False)
    assert x.to("cpu") is x and x.to("float32", copy=True) is not x
    assert x.to("cpu", "int32").tolist() == [1] and x.to(T(1)).dtype == paddle.int64
    assert not x.to(dtype=paddle.float64).stop_gradient
    with pytest.raises(ValueError, match="gpu"):
        x.to("gpu")


def test_replacing_elements_keeps_a_leaf_and_its_views():
    x = paddle.zeros([2]).requires_grad_()
    first, source = x[0], T([1.0, 2.0])
    x.set_value(source)
    source.zero_()
    assert first.item() == 1
    x.copy_(T([3, 4]))
    assert first.item() == 3
    x.data = T([5.0, 6.0, 7.0])
    (x * x).sum().backward()
    assert x.is_leaf and x.grad.tolist() == [10, 12, 14]
    x.clear_grad()
    assert x.grad.tolist() == [0, 0, 0]
    x.clear_gradient(False)
    assert x.grad is None


def test_older_ways_to_feed_and_set():
    x = paddle.tensor.create_tensor("float32")
    x.value().get_tensor().set(np.ones([2, 1]), paddle.CPUPlace())
    assert np.array(x.get_tensor()).tolist() == [[1], [1]] and x.get_tensor().shape() == [2, 1]
    x.reconstruct_from_(T([3]))
    assert x.tolist() == [3]
    assert list(paddle.batch(lambda: range(5), 2)()) == [[0, 1], [2, 3], [4]]
    assert list(paddle.batch(lambda: range(5), 2, drop_last=True)()) == [[0, 1], [2, 3]]


def test_layout():
    x = paddle.arange(24.0).reshape([2, 3, 4])
    part = x[1, :, ::2]
    assert (x.strides, part.stride(), part.stride(-1), part.offset) == ([12, 4, 1], [4, 2], 2, 48)
    assert part.data_ptr() - x.data_ptr() == 48
    assert x.is_contiguous() and x.contiguous() is x and not part.is_contiguous()
    assert (
        part.as_strided([2], [5], 4).tolist()
        == part.detach().as_strided([2], [5], 4).tolist()
        == [1, 6]
    )
    assert T([1.0]).view("uint8").tolist() == list(np.float32([1]).tobytes())
    for refused in (
        lambda: x.T.view([24]),
        lambda: x.as_strided([25], [1]),
        lambda: x.as_strided([2], [-1]),
    ):
        with pytest.raises(ValueError):
            refused()
    assert x.clone().resize_([26]).tolist() == [*range(24), 0, 0]
    assert paddle.ones([1]).set_(x, [2], [2], 4).tolist() == [1, 3]


def test_a_layout_that_a_kernel_chose_stays_hidden():
    array = np.arange(6.0).reshape(2, 3)
    for look in (np.from_dlpack, lambda x: x.view([6]).numpy().reshape(2, 3)):
        x = T(array)
        x._data = np.asfortranarray(array)
        assert x.is_contiguous() and x.strides == [3, 1]
        assert look(x).flags.c_contiguous and (look(x) == array).all()


def test_limits():
    assert (paddle.finfo("bfloat16").eps, paddle.finfo("complex64").bits) == (2**-7, 32)
    assert (paddle.finfo(paddle.half).max, paddle.iinfo("int8").min) == (65504, -128)
    with pytest.raises(ValueError, match="finfo"):
        paddle.iinfo("float32")


class Tagged(paddle.Tensor):
    pass


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_class_and_attributes(duplicate):
    x = Tagged(np.ones(2), stop_gradient=False, name="w")
    x.notes = {"owner": x}
    first, second = duplicate([x, x])
    assert first is second is first.notes["owner"] and type(first) is Tagged
    assert first.name.startswith("w") and first.is_leaf
    (first * 2).sum().backward()
    first.set_value(np.zeros(2))
    assert x.grad is None and x.tolist() == [1, 1] and first.grad.tolist() == [2, 2]
    part = duplicate(T([1, 2, 3], "bfloat16")[::-2])
    assert part.tolist() == [3, 1] and part.dtype == paddle.bfloat16 and part.is_contiguous()


class Foreign:
    """Another library's array, which shows only the protocol."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


@pytest.mark.parametrize("dtype", ALL)
@pytest.mark.parametrize("export", [paddle.to_dlpack, Foreign])
def test_dlpack_round_trip_shares_memory(dtype, export):
    x = paddle.zeros([2, 3], dtype)
    y = paddle.from_dlpack(export(x[:, 1]))
    y[0] = 1
    assert y.dtype == x.dtype
    want = np.array([[0, 1, 0], [0, 0, 0]]).astype(numpy_dtype(dtype))
    np.testing.assert_array_equal(as_array(x), want)


@pytest.mark.parametrize("adopt", [paddle.from_numpy, lambda a: paddle.from_dlpack(Foreign(a))])
def test_adopting_arrays(adopt):
    array = np.arange(6.0).reshape(2, 3)
    adopt(array[::-1, ::2]).add_(T(10.0))
    assert array.tolist() == [[10, 1, 12], [13, 4, 15]]
    array.flags.writeable = False
    x = adopt(array)
    for write in (x.zero_, lambda: x.__setitem__(0, 1), lambda: x[0].add_(T(1.0))):
        with pytest.raises(ValueError, match="read-only"):
            write()
    unaligned = np.zeros(17, "u1")[1:].view(float)
    unaligned[:] = [1, 2]
    assert (adopt(unaligned) * 2).tolist() == [2, 4]
    with pytest.raises(BufferError):
        paddle.from_dlpack(unaligned, copy=False)


def test_exported_memory_follows_writes():
    x = paddle.zeros([2])
    array = np.from_dlpack(x)
    x.add_(T(1.0))
    assert array.tolist() == [1, 1]
    capsule = paddle.utils.dlpack.to_dlpack(x)
    paddle.from_dlpack(capsule)
    with pytest.raises(ValueError, match="only once"):
        paddle.from_dlpack(capsule)
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(x.requires_grad_())


def test_module_paths():
    from paddle.tensor.manipulation import concat, fill_

    assert concat is paddle.concat and fill_ is paddle.Tensor.fill_
    assert importlib.import_module("paddle.tensor.math").add is paddle.tensor.add is paddle.add
    assert paddle.tensor([1.0], requires_grad=True).requires_grad
    assert paddle.tensor.fill_constant([2], "int32", 3).tolist() == [3, 3]
    assert not hasattr(paddle.tensor.math, "nn")


def test_devices_and_flags():
    assert paddle.set_device("cpu").is_cpu_place() and paddle.get_device() == "cpu"
    assert T(1).device == paddle.device("cpu") and paddle.ones([1], device=T(1).device).shape == [1]
    with pytest.raises(ValueError, match="gpu"):
        paddle.set_device("gpu")
    paddle.set_flags({"FLAGS_cudnn_exhaustive_search": True})
    assert paddle.get_flags("FLAGS_cudnn_exhaustive_search") == {
        "FLAGS_cudnn_exhaustive_search": True
    }
    with pytest.raises(NotImplementedError):
        paddle.set_flags({"FLAGS_check_nan_inf": True})


def test_utils():
    utils, nest = paddle.utils, {"b": (1, [2]), "a": 3}
    assert utils.pack_sequence_as(nest, utils.flatten(nest)) == nest
    assert utils.map_structure(lambda a, b: a + b, nest, nest) == {"b": (2, [4]), "a": 6}
    with pytest.raises(TypeError):
        utils.assert_same_structure(nest, {"b": [1, [2]], "a": 3})
    with utils.unique_name.guard():
        assert utils.unique_name.generate("fc") == "fc_0"
        with utils.unique_name.guard("inner_"):
            assert utils.unique_name.generate("fc") == "inner_fc_0"
        assert utils.unique_name.generate("fc") == "fc_1"
    utils.require_version("2.5", paddle.version.full_version)
    with pytest.raises(RuntimeError):
        utils.require_version("99")
    with pytest.raises(ImportError, match="advice"):
        utils.try_import("no_such_module", "advice")
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert utils.deprecated("new", level=1)(abs)(-1) == 1
    assert "Use new" in str(caught[0].message)


@pytest.mark.parametrize(
    "see", [lambda g: g, lambda g: g.detach(), lambda g: g[:], np.from_dlpack], ids=range(4)
)
def test_a_cleared_gradient_stays_the_one_that_the_program_holds(see):
    x = paddle.ones([2]).requires_grad_()
    (x * x).sum().backward()
    seen = see(x.grad)
    x.clear_grad()
    assert seen.tolist() == [0, 0]
    (3 * x).sum().backward()
    assert seen.tolist() == x.grad.tolist() == [3, 3]


def test_a_gradient_that_was_only_looked_at_is_not_zeroed_and_added_to():
    x = paddle.ones([2]).requires_grad_()
    (x * x).sum().backward()
    assert x.grad.detach().tolist() == x.grad[:].tolist() == [2, 2]
    x.clear_grad()
    assert x._edge.grad is None and x.grad.tolist() == [0, 0]
