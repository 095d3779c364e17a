"""These run on whichever `cupy` is imported. `run.py` picks the real one or the stand-in."""

import cupy
import pytest

import paddle


def pytest_addoption(parser):
    parser.addoption(
        "--without-pool", action="store_true", help="a pool hides overruns from compute-sanitizer"
    )


def pytest_configure(config):
    if config.getoption("--without-pool"):
        cupy.cuda.set_allocator(None)


@pytest.fixture(autouse=True)
def on_the_gpu():
    paddle.set_device("gpu")
    yield
    paddle.set_device("cpu")
