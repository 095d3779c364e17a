"""The undocumented members of tensors, parameters and layers. The values are Paddle's."""

import copy
import hashlib
import pickle
import subprocess
import sys

import numpy as np
import pytest

import paddle
from paddle import nn
from paddle.nn.initializer.lazy_init import lazy_init_helper


@pytest.fixture
def x():
    return paddle.arange(6.0).reshape([2, 3])


def test_size_is_a_number_and_a_method(x):
    count = x.size
    x.reshape_([6])
    assert (count, count(), count(1), count(dim=-2), x.size()) == (6, [2, 3], 3, 2, [6])
    assert type(count + 1) is type(pickle.loads(pickle.dumps(count))) is int
    assert (x / count * count).reshape([count]).tolist() == pytest.approx(range(6))
    assert paddle.to_tensor(count).dtype == (paddle.arange(2) * count).dtype == paddle.int64
    assert paddle.full([count], count).tolist() == [6] * 6
    assert paddle.arange(8)[count].item() == paddle.arange(count + 1)[-1].item() == 6
    with pytest.raises(IndexError):
        count(2)


def test_a_size_in_a_checkpoint(x, tmp_path):
    paddle.save({"count": x.size}, path := str(tmp_path / "state"))
    assert paddle.load(path) == {"count": 6}


@pytest.mark.parametrize("full_graph", [False, True])
def test_size_in_a_graph(full_graph):
    def flat(x):
        return (x + 1).reshape([x.size(0), -1]) / x.size

    spec = [paddle.static.InputSpec([None, 2, 2])]
    static = paddle.jit.to_static(flat, input_spec=spec, full_graph=full_graph)
    for rows in (1, 2):
        assert static(paddle.ones([rows, 2, 2])).tolist() == [[0.5 / rows] * 4] * rows


def test_methods_do_not_depend_on_what_was_imported():
    code = "import paddle; x = paddle.eye(2); x.pinv(), x.cov(), x.slogdet(), x.matrix_power(2)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("how", ["_clear", "_clear_data", "_clear_to_zero_allocation"])
def test_a_released_tensor_cannot_be_read_until_it_is_set(x, how):
    row = x[1]
    getattr(x, how)()
    assert (x._is_initialized(), x._holder_size(), x.dtype) == (False, 0, paddle.float32)
    with pytest.raises(ValueError, match="released"):
        x + 1
    x.set_value(np.ones([2, 3], "float32"))
    assert type(x) is paddle.Tensor and x._is_initialized()
    assert (x.sum().item(), row.tolist()) == (6, [3, 4, 5])


def test_backward_passes_through_released_tensors():
    w = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    hidden = w * 3
    result = hidden * hidden
    hidden._clear_data()
    result._clear_dataptr()
    result.backward(paddle.ones([2]))
    assert w.grad.tolist() == [18, 36]


def test_releasing_under_to_static():
    @paddle.jit.to_static
    def work(x):
        doubled = x * 2
        result = doubled + 1
        doubled._clear_data()
        return result

    assert [work(paddle.ones([1])).item() for _ in range(3)] == [3] * 3


def test_a_released_parameter_is_loaded_or_lent_memory():
    layer, other = nn.Linear(2, 2), nn.Linear(2, 2)
    for parameter in layer.parameters():
        parameter.value().get_tensor()._clear()
    layer.bias.get_tensor()._share_data_with(other.bias.get_tensor())
    layer.set_state_dict(other.state_dict())
    assert layer.bias._is_shared_buffer_with(other.bias)
    layer(paddle.ones([2])).sum().backward()
    assert layer.weight.tolist() == other.weight.tolist() and layer.bias.grad.tolist() == [1, 1]


def test_sharing_memory(x):
    y = paddle.zeros([2, 2], "int32")
    x._share_buffer_to(y)
    y[0] = 9
    x._slice(1, 2).zero_()
    assert (x.tolist(), y.tolist()) == ([[9, 9, 2], [0, 0, 0]], [[9, 9], [2, 0]])
    assert x._is_shared_buffer_with(y) and not x._is_shared_buffer_with(x.clone())
    assert not x._is_shared_underline_tensor_with(y)
    x._share_underline_tensor_to(y)
    assert x._is_shared_underline_tensor_with(y) and y.shape == [2, 3]
    assert (x[1]._offset(), x[1]._holder_size(), x._numel()) == (12, 24, 6)
    y.get_tensor()._set_dims([6])
    assert y.tolist() == [9, 9, 2, 0, 0, 0] and y.data_ptr() == x.get_tensor()._ptr()
    with pytest.raises(ValueError, match="needs 7 elements"):
        x._share_buffer_to(paddle.zeros([7]))


def test_copies_and_conversions(x):
    w = nn.Parameter.from_tensor(x, name="w", trainable=True)
    twin = w._copy_to(paddle.CPUPlace(), False)
    assert w.data_ptr() == x.data_ptr() != twin.data_ptr()
    assert (type(twin), twin.name, twin.stop_gradient) == (nn.Parameter, "w", False)
    assert (w * 1)._copy_to(paddle.CPUPlace(), True).stop_gradient
    assert x._to("cpu") is x and w._to(dtype="float64").dtype == paddle.float64
    assert x.T._md5sum() == hashlib.md5(x.numpy(False).T.tobytes()).hexdigest()
    assert x._getitem_from_offset(1, 1) == 4 and x.placements is x.process_mesh is None


def test_hooks():
    w, seen = paddle.to_tensor([1.0], stop_gradient=False), []
    w._register_backward_hook(lambda: seen.append(w._grad_ivar().item()))
    number = w._register_grad_hook(lambda grad: grad * 2)
    (w + w).backward()
    assert w._remove_grad_hook(number) and not w._remove_grad_hook(number)
    w.sum().backward()
    assert seen == [4, 5]


def test_lazy_parameters_and_initializers():
    class Sevens(nn.initializer.Initializer):
        def __call__(self, var, block):
            var.set_value(np.full(var.shape, 7, "float32"))

    with paddle.LazyGuard():
        assert lazy_init_helper()._state
        layer = nn.Linear(1, 1, Sevens())
    assert not (lazy_init_helper().state or layer.weight._is_initialized())
    layer.weight.initialize()
    nn.initializer.Constant(2)(layer.bias, layer.bias.block)
    assert layer.bias._is_initialized() and layer(paddle.ones([1])).item() == 9


def test_a_layer_builds_once():
    class Late(nn.Layer):
        def _build_once(self, x):
            self.inner = nn.Linear(x.shape[-1], 1)

        def forward(self, x):
            return self.inner(x)

    layer, x = copy.deepcopy(Late()), paddle.ones([3])
    assert layer(x).item() == layer._dygraph_call_func(x).item()


def test_private_conversions_of_a_layer():
    net = nn.Sequential(nn.Linear(2, 2))
    net.register_buffer("steps", paddle.zeros([1], "int32"), persistable=False)
    net._to_impl(dtype="float64", include_sublayers=False)
    assert (net.steps.dtype, net[0].weight.dtype) == (paddle.float64, paddle.float32)
    net._apply(net._transform, None, "float16", None)
    state = net._state_dict_impl(include_non_persistable_buffer=True)
    assert [x.dtype for x in state.values()] == [paddle.float16] * 3


def test_private_options_of_layers_take_effect():
    shuffle, pool = nn.PixelShuffle(1), nn.AdaptiveAvgPool2D(1)
    shuffle._upscale_factor, pool.output_size = 2, 3
    assert pool(shuffle(paddle.ones([1, 4, 3, 3]))).shape == [1, 1, 3, 3]
    conv = nn.Conv2D(1, 1, 3, padding=[1, 2], data_format="NHWC")
    assert (conv._updated_padding, conv._channel_dim) == ([1, 2], 3)
    assert conv._reversed_padding_repeated_twice == [2, 2, 1, 1]
    assert nn.init._calculate_fan_in_and_fan_out(conv.weight) == (9, 9)
    assert nn.Conv2D(1, 1, 3, padding="same")._padding_algorithm == "SAME"


def test_inner_constructors_of_a_tensor(x):
    assert paddle.Tensor(x.get_tensor()).data_ptr() == x.data_ptr()
    made = paddle.Tensor(paddle.int32, [2, 3], "a", x.type, True)
    assert (made.shape, made.dtype, made.name) == ([2, 3], paddle.int32, "a") and made.persistable
    assert paddle.Tensor(dtype="float64", dims=[], type=x.type).shape == []


def test_the_helper_of_a_layer_runs_op_types(x):
    helper = nn.Layer()._helper
    out = helper.create_variable_for_type_inference(helper.input_dtype(x))
    helper.append_op("scale", {"X": x}, {"Out": out}, {"scale": -1.0, "bias": 1.0})
    assert helper.append_activation(out, "relu").tolist() == [[1, 0, 0], [0, 0, 0]]


def test_tables_of_hooks():
    layer = nn.ReLU()
    layer.register_forward_pre_hook(print)
    handle = layer.register_forward_post_hook(print, with_kwargs=True)
    assert layer._forward_post_hooks_with_kwargs_flag == {handle._hook_id: True}
    assert not (
        layer._forward_pre_hooks_with_kwargs_flag or layer._forward_post_hooks_always_called
    )
