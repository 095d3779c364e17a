"""Asking for a GPU that cannot be had. The tests that use one are in `gpu/`."""

from pathlib import Path

import pytest

STANDIN = Path(__file__).parents[1] / "gpu" / "standin"
ASK = """
import paddle
x = paddle.ones([2])
asks = [lambda: paddle.CUDAPlace(0), lambda: paddle.set_device("gpu"), x.cuda, lambda: x.to("cuda")]
asks += [lambda: paddle.zeros([1], device="gpu:0"), paddle.device.Stream, paddle.nn.ReLU().cuda]
for ask in asks:
    try:
        ask()
    except ValueError as error:
        print(error)
assert not paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() == 0
assert not paddle.cuda.is_available()
assert paddle.get_device() == "cpu" and (x + x).tolist() == [2, 2]
"""


@pytest.mark.parametrize(
    "setup, cause",
    [
        ("sys.modules['cupy'] = None", 'CuPy is not installed. Get it with: pip install "oarlock'),
        ("import cupy; cupy.__version__ = '13.6.0'", "CuPy 13.6.0 is older"),
        ("import cupy; cupy.cuda.runtime.driverGetVersion = int", "no NVIDIA driver"),
        ("os.environ['CUDA_VISIBLE_DEVICES'] = ''", "the driver sees no device"),
    ],
)
def test_the_error_names_what_is_missing(in_child, setup, cause):
    lines = in_child(f"import os, sys\nsys.path.insert(0, {str(STANDIN)!r})\n{setup}{ASK}")
    assert [cause in line for line in lines.splitlines()] == [True] * 7


def test_cupy_loads_only_for_a_gpu(in_child):
    code = f"""
        import sys
        sys.path.insert(0, {str(STANDIN)!r})
        import paddle
        paddle.nn.Linear(2, 2)(paddle.rand([1, 2])).sum().backward()
        for _ in range(3):  # long enough for the native shortcut, which must then be forgotten
            paddle.ones([2]), paddle.arange(2)
        print("cupy" in sys.modules)
        paddle.set_device("gpu")
        print(paddle.ones([2]).place, paddle.arange(2).place)
    """
    assert in_child(code).splitlines() == ["False", "Place(gpu:0) Place(gpu:0)"]
