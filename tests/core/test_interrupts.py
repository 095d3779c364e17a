"""Ctrl-C and the errors of signal handlers, at each point where Python can deliver one."""

import contextlib
import ctypes
import io
import itertools
import sys
import threading

import numpy as np
import pytest

import paddle
from oarlock.core.interrupts import ignoring, is_interrupt
from oarlock.core.state import State, state
from oarlock.cpu import cache, runtime
from paddle import nn, static
from paddle.nn import parameter
from paddle.utils import unique_name

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def interrupted(work, kind=KeyboardInterrupt, stride=1):
    """Run `work` with an interrupt at its first point, its second, and so on until it is through.

    After each it yields, while the error is alive as in a notebook. None may be lost or reworded.
    """
    work()
    for point in itertools.count(0, stride):
        points, sent = itertools.count(), []

        def handler(number, frame, sent=sent):
            sent.append(kind("too late"))
            raise sent[0]

        def watch(frame, event, _, points=points, point=point):
            is_ours = frame.f_globals["__name__"].startswith(("oarlock", "paddle", "contextlib"))
            is_closing = frame.f_code.co_name == "<genexpr>"  # perhaps in a finalizer
            is_point = event in ("call", "c_return") and is_ours and not is_closing
            if is_point and next(points) == point:
                handler(0, sys._getframe())

        try:
            sys.setprofile(watch)
            work()
        except kind as error:
            assert error is sent[0]
            yield point
        else:
            sys.setprofile(None)
            assert not sent, f"the interrupt at point {point} was lost"
            assert point
            return
        finally:
            sys.setprofile(None)


def modes():
    fields = "grad_enabled place autocast mode below saved_hooks".split()
    shared = State.mode, static.default_main_program(), unique_name.generator
    return [getattr(state, name) for name in fields], shared, parameter.defaults.lazy


BLOCKS = {
    "no_grad": paddle.no_grad,
    "auto_cast": paddle.amp.auto_cast,
    "saved_tensors_hooks": lambda: paddle.autograd.saved_tensors_hooks(lambda x: x, lambda x: x),
    "program_guard": lambda: static.program_guard(static.Program()),
    "static mode": paddle.pir_utils.IrGuard,
    "dygraph guard": lambda: paddle.base.dygraph.guard("cpu"),
    "unique_name": unique_name.guard,
    "LazyGuard": paddle.LazyGuard,
}


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_leaves_the_modes_as_they_were(name):
    def work():
        with BLOCKS[name](), BLOCKS[name]():
            paddle.ones([2])

    before = modes()
    for _ in interrupted(work):
        assert modes() == before
    with contextlib.ExitStack() as stack:
        stack.enter_context(BLOCKS[name]())
        assert modes() != before or name in ("auto_cast", "dygraph guard")
    assert modes() == before
    assert BLOCKS[name]()(lambda: 3)() == 3 and modes() == before


@pytest.mark.parametrize("kind", [KeyboardInterrupt, TimeoutError])
@pytest.mark.parametrize("how", ["eager", "recorded", "traced"])
def test_training_goes_on_after_an_interrupt(how, kind):
    plain = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1D(3))
    x = paddle.to_tensor(np.random.default_rng(0).normal(size=(4, 3)).astype("float32"))
    want = plain(x).numpy()
    run = plain if how == "eager" else paddle.jit.to_static(plain, full_graph=how == "traced")
    sgd = paddle.optimizer.SGD(0.0, parameters=plain.parameters())

    def work():
        (y := run(x)).sum().backward()
        sgd.step()
        sgd.clear_grad()
        return y.numpy()

    work()
    before = modes()
    for _ in interrupted(work, kind, stride=1 if how == "recorded" else 3):
        assert modes() == before
        np.testing.assert_allclose(work(), want, atol=1e-5)
        assert all(np.isfinite(value.numpy()).all() for value in plain.state_dict().values())


def test_an_interrupted_export_leaves_the_layer_as_it_was(tmp_path):
    net, before = nn.Sequential(nn.Linear(2, 2), nn.Dropout()), modes()
    spec = [static.InputSpec([None, 2])]
    for _ in interrupted(lambda: paddle.jit.save(net, str(tmp_path / "m"), spec), TimeoutError, 97):
        assert modes() == before
        assert all(part.training and "forward" not in vars(part) for part in net.sublayers())


def test_an_interrupted_load_is_not_called_damage():
    paddle.save({"w": paddle.ones([2])}, stream := io.BytesIO())
    assert [*interrupted(lambda: paddle.load(io.BytesIO(stream.getvalue())), TimeoutError, 7)]


def test_the_kernel_cache_does_not_take_a_time_limit_for_a_bad_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    assert [*interrupted(lambda: cache.cached("source", lambda: b"code"), TimeoutError)]


def test_only_a_handlers_error_counts_as_an_interrupt():
    def handler(*args):
        raise OSError

    with ignoring(OSError):
        handler(0, None)
    with pytest.raises(OSError) as caught, ignoring(OSError):
        handler(0, sys._getframe())
    assert is_interrupt(caught.value)


def test_an_error_sent_by_another_thread_is_not_swallowed():
    class TooLateError(Exception):
        pass

    def send(x):
        thread, kind = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(TooLateError)
        if armed and armed.pop():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, kind)
        return x

    runtime.is_available()
    x, armed = paddle.to_tensor([1.0], stop_gradient=False), []
    with paddle.autograd.saved_tensors_hooks(send, lambda x: x):
        x * x, x * x
        armed.append(True)
        with pytest.raises(TooLateError):
            x * x


def test_paddle_works_after_ctrl_c_during_its_first_use(in_child):
    told = in_child("""
        import signal, sys, paddle

        class Impatient:
            def find_spec(self, name, *_):
                if name == "oarlock.ops.math":
                    sys.meta_path.remove(self)
                    signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.meta_path.insert(0, Impatient())
        try:
            paddle.nn
        except KeyboardInterrupt:
            (paddle.nn.Linear(2, 3)(paddle.ones([2])) * 2).sum().backward()
            print(signal.getsignal(signal.SIGINT).__name__)
    """)
    assert told == "default_int_handler"
