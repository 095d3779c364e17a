"""Threads that begin together or write while others read, and forks in the middle of that."""

import os

import pytest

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
