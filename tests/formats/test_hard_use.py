"""Checkpoints and predictors under exits, forks, threads and copies."""

import copy
import io
import os
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from oarlock.formats import checkpoints
from paddle import inference, nn
from paddle.static import InputSpec

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


def test_the_first_save_may_come_at_the_exit(in_child, tmp_path):
    in_child("""
        import atexit, paddle

        @atexit.register
        def last():
            net = paddle.nn.Linear(2, 2, paddle.nn.initializer.Constant(3))
            paddle.save(net.state_dict(), "plain")
            paddle.jit.save(net, "model", [paddle.static.InputSpec([1, 2])])
            paddle.distributed.save_state_dict(net.state_dict(), "sharded")
            paddle.async_save(net.state_dict(), "background")
    """)
    for name in ("plain", "background"):
        assert paddle.load(tmp_path / name)["weight"].tolist() == [[3, 3], [3, 3]]
    assert paddle.jit.load(str(tmp_path / "model"))(paddle.ones([1, 2])).tolist() == [[6, 6]]
    assert any((tmp_path / "sharded").iterdir())


def test_the_first_save_may_come_from_a_late_thread(in_child, tmp_path):
    in_child("""
        import threading, paddle

        def late():
            threading.main_thread().join()
            paddle.async_save(paddle.ones([2]), "late")

        threading.Thread(target=late).start()
    """)
    assert paddle.load(tmp_path / "late").tolist() == [1, 1]


@forks
def test_a_forked_worker_saves_in_the_background(in_child, tmp_path):
    in_child("""
        import multiprocessing, paddle
        paddle.async_save(paddle.zeros([2]), "parent")
        context = multiprocessing.get_context("fork")
        context.Process(target=paddle.async_save, args=[paddle.ones([2]), "child"]).start()
    """)
    assert paddle.load(tmp_path / "child").tolist() == [1, 1]


def test_a_background_save_keeps_its_folder_and_its_turn(tmp_path, monkeypatch):
    go, write = threading.Event(), checkpoints.write

    def held_up(*args):
        if threading.current_thread() is not threading.main_thread():
            go.wait()
        write(*args)

    monkeypatch.setattr(checkpoints, "write", held_up)
    monkeypatch.chdir(tmp_path)
    paddle.async_save({"epoch": 1}, "latest")
    paddle.async_save({"epoch": 1}, "best")
    os.mkdir("other")
    monkeypatch.chdir("other")
    threading.Timer(0.05, go.set).start()
    paddle.save({"epoch": 2}, tmp_path / "latest")
    assert paddle.load(tmp_path / "best") == {"epoch": 1}
    paddle.clear_async_save_task_queue()
    assert paddle.load(tmp_path / "latest") == {"epoch": 2}


def test_a_failed_background_save_does_not_cost_the_next(tmp_path):
    paddle.async_save({"epoch": 1}, tmp_path / "state", protocol=9)
    with pytest.raises(ValueError, match="protocol"):
        paddle.async_save({"epoch": 2}, tmp_path / "state")
        paddle.clear_async_save_task_queue()
    paddle.clear_async_save_task_queue()
    assert paddle.load(tmp_path / "state") == {"epoch": 2}


def peak_of(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["flat", "nested", "safetensors"])
def test_loading_needs_little_more_than_the_file(tmp_path, kind):
    state = {str(at): paddle.full([2**17], at) for at in range(12)}
    paddle.save([state] if kind == "nested" else state, tmp_path / "s", safetensors=kind[0] == "s")
    loaded, peak = peak_of(lambda: paddle.load(tmp_path / "s"))
    assert peak < 1.3 * os.path.getsize(tmp_path / "s")
    assert (loaded[0] if kind == "nested" else loaded)["7"].add_(state["1"]).mean() == 8


def test_saving_a_state_dict_copies_one_tensor_at_a_time(tmp_path):
    state = {str(at): paddle.full([2**17], at) for at in range(12)}
    _, peak = peak_of(lambda: paddle.save(state | {"schedule": {"step": 3}}, tmp_path / "s"))
    assert peak < 0.3 * os.path.getsize(tmp_path / "s")


def test_tensors_that_were_saved_from_one_are_loaded_apart():
    x = paddle.zeros([1000])
    paddle.save({"a": x, "b": x}, stream := io.BytesIO())
    loaded = paddle.load(io.BytesIO(stream.getvalue()))
    loaded["a"][0] = 1
    assert (loaded["a"].sum(), loaded["b"].sum()) == (1, 0)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("doubling") / "model"
    net = nn.Linear(1, 1, nn.initializer.Constant(2))
    paddle.jit.save(net, str(prefix), [InputSpec([None, 1], name="x")])
    return inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")


class Service:
    def __init__(self, config):
        self.predictor = inference.create_predictor(config)
        self.input = self.predictor.get_input_handle("x")
        self.output = self.predictor.get_output_handle(self.predictor.get_output_names()[0])

    def feed(self, number):
        self.input.copy_from_cpu(np.full((number, 1), number, "float32"))

    def run(self):
        self.predictor.run()

    def read(self):
        shape, array = self.output.shape(), self.output.copy_to_cpu()
        assert shape == [*array.shape]
        return array[0, 0]


def test_threads_that_share_a_predictor_get_their_own_answers(config):
    service, together = Service(config), threading.Barrier(3, timeout=60)

    def ask(number):
        for step in (lambda: service.feed(number), service.run, service.run, service.read):
            step()
            together.wait()
        return service.read()

    with ThreadPoolExecutor(3) as pool:
        assert [*pool.map(ask, [1, 2, 3, 4, 5, 6])] == [2, 4, 6, 8, 10, 12]


@pytest.mark.parametrize("elsewhere", ["feed", "run", "read", "feed run", "run read", "feed read"])
@pytest.mark.parametrize("warm", [False, True])
def test_threads_may_split_one_request(config, elsewhere, warm):
    service = Service(config)
    if warm:
        service.feed(9), service.run(), service.read()
    with ThreadPoolExecutor(1) as pool:
        for number in (1, 2, 3):
            for name, args in [("feed", [number]), ("run", []), ("read", [])]:
                step = getattr(service, name)
                got = pool.submit(step, *args).result() if name in elsewhere else step(*args)
            assert got == 2 * number


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_predictor_is_copied_with_its_handles(config, duplicate):
    service = Service(config)
    service.feed(1)
    twin = duplicate(service)
    service.feed(2), service.run(), twin.run()
    assert (service.read(), twin.read()) == (4, 2)
    twin.feed(3), twin.run()
    assert (service.read(), twin.read()) == (4, 6)


def test_a_shared_input_follows_its_tensor(config):
    service, x = Service(config), paddle.ones([1, 1])
    service.input.share_external_data(x)
    for write in (x.set_value, x.copy_, x.add_, lambda new: x.__setitem__(0, new[0])):
        write(x + 1)
        service.run()
        assert service.read() == 2 * x.item()
