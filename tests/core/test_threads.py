"""Threads that begin together or write while others read, and forks in the middle of that."""

import os

import numpy as np
import pytest

import paddle
from oarlock.ops.define import writes

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


def test_threads_may_each_begin_with_another_part(in_child):
    results = in_child("""
        import sys, threading, paddle
        from concurrent.futures import ThreadPoolExecutor

        jobs = [
            "made = paddle.ones([2]) + 1",
            "made = paddle.nn.Linear(2, 2)",
            "made = paddle.inference.Config()",
            "import paddle.nn.functional as F; made = F.relu(paddle.ones([2]))",
            "from paddle.static.program import Program; made = Program()",
            "from paddle.optimizer.lr import StepDecay; made = StepDecay(1.0, 1)",
        ]
        together = threading.Barrier(len(jobs))
        sys.setswitchinterval(1e-4)

        def begin(job):
            together.wait()
            exec(job, names := {"paddle": paddle})
            return type(names["made"]).__name__

        print(*ThreadPoolExecutor(len(jobs)).map(begin, jobs))
    """)
    assert results == "Tensor Linear Config Tensor Program StepDecay"


@forks
def test_a_fork_in_the_middle_of_the_first_use(in_child):
    status = in_child("""
        import os, signal, sys, threading, time, paddle

        threading.Thread(target=lambda: paddle.nn).start()
        while "oarlock.ops" not in sys.modules:
            time.sleep(0.001)
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(paddle.nn.Linear(2, 7).weight.shape[1])
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """)
    assert status == "7"


@forks
@pytest.mark.parametrize(
    "lock",
    [
        "paddle.Generator()._lock",
        "oarlock.compiler.function._tracing",
        "paddle.jit.conversion.calls._swapping",
    ],
)
def test_a_child_goes_on_whatever_another_thread_held(in_child, lock):
    status = in_child(f"""
        import os, signal, threading, oarlock, paddle, paddle.jit.conversion

        held, forked = threading.Event(), threading.Event()

        def hold():
            with {lock}:
                held.set()
                forked.wait()

        threading.Thread(target=hold).start()
        held.wait()
        if not (child := os.fork()):
            signal.alarm(60)
            with {lock}:
                os._exit(paddle.rand([7]).size)
        forked.set()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """)
    assert status == "7"


@pytest.mark.parametrize("how", ["step", "setitem", "set_value"])
def test_weights_that_were_read_during_a_write_are_packed_again(how, monkeypatch):
    conv, x = paddle.nn.Conv2D(8, 8, 3, bias_attr=False), paddle.ones([1, 8, 3, 3])
    sgd = paddle.optimizer.SGD(1.0, parameters=conv.parameters())
    conv.weight.sum().backward()
    conv.weight.detach()  # so that every write goes to its memory
    writable_array = writes.writable_array

    def with_a_reader(target):
        array = writable_array(target)
        with paddle.no_grad():
            conv(x)
        return array

    monkeypatch.setattr(writes, "writable_array", with_a_reader)
    with paddle.no_grad():
        if how == "step":
            sgd.step()
        elif how == "setitem":
            conv.weight[paddle.to_tensor([0, 3])] = 2.0
        else:
            conv.weight.set_value(paddle.ones([8, 8, 3, 3]))
        want = conv.weight.numpy().sum((1, 2, 3))
        np.testing.assert_allclose(conv(x).numpy().ravel(), want, atol=1e-4)
