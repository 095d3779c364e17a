"""A rank takes its own card: the real CuPy, on the counting driver's two devices."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import counting_driver
import pytest

import paddle

counting_driver.install()
os.environ["FLAGS_selected_gpus"] = "1"  # noqa: SIM112  as the launcher sets it

first = paddle.CUDAPlace(0)  # naming a card does not take it
assert paddle.device.cuda.device_count() == 2 and first != paddle.CUDAPlace(1)
paddle.set_device("gpu")
paddle.device.synchronize(0), paddle.device("cuda:0")  # nor does a question about one
paddle.set_cuda_rng_state(paddle.get_cuda_rng_state())
assert paddle.device.get_available_device()[-2:] == ["gpu:0", "gpu:1"]
x = paddle.ones([3])
assert (paddle.get_device(), x.device, x.get_device()) == ("gpu:1", "cuda:1", 1)
assert x.place == paddle.CUDAPlace(1) == pickle.loads(pickle.dumps(x.place))
assert x.__dlpack_device__() == (2, 1)

import cupy  # noqa: E402

assert cupy.asarray(x).data.ptr == x.data_ptr()
with ThreadPoolExecutor() as threads:
    assert cupy.asarray(threads.submit(x.exp).result()).device.id == 1
with pytest.raises(ValueError, match="has tensors on gpu:1, so it cannot use gpu:0"):
    x.to(first)
del x
assert paddle.to_tensor([1.0], place=first).place == first
print("Each place has its own card.")
counting_driver.leave(0)
