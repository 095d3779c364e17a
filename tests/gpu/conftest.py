"""These run on whichever `cupy` is imported. `run.py` picks the real one or the stand-in."""

import pytest

import paddle


@pytest.fixture(autouse=True)
def on_the_gpu():
    paddle.set_device("gpu")
    yield
    paddle.set_device("cpu")
