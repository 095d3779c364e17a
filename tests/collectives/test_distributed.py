"""Jobs of several processes. Each launch runs many checks, from the scripts in `tests/ranks`."""

import os
import signal
import sys
import textwrap

import pytest
from jobs import RANKS, launcher, needs_mpi, passes, run, wait_until

import paddle.distributed as dist
from oarlock.collectives import mpiexec

pytestmark = needs_mpi


def test_communication(tmp_path):
    output = passes(tmp_path, launcher(3, "--log_dir=lög s", RANKS / "communication.py"), 3)
    assert "output of rank 0, one of 3" in output and "output of rank 2" not in output
    assert "output of rank 2" in (tmp_path / "lög s" / "workerlog.2").read_text()


def test_training_and_resuming_with_other_numbers_of_ranks(tmp_path):
    script = RANKS / "training.py"
    passes(tmp_path, launcher(4, script), 4)
    words, env = mpiexec.command([sys.executable, str(script)], 2)  # without the launcher
    passes(tmp_path, words, 2, **env)
    passes(tmp_path, [sys.executable, script, "resume"], 1)
    with pytest.warns(match="nothing asked for"):
        dist.load_state_dict(state := {"step": 0}, tmp_path / "checkpoint")
    assert state == {"step": 6}


def test_sharded_and_pipelined_models_resume_with_other_numbers_of_ranks(tmp_path):
    for ranks in (4, 3, 2):
        passes(tmp_path, launcher(ranks, RANKS / "spreading.py"), ranks)
    passes(tmp_path, [sys.executable, RANKS / "spreading.py", "resume", "pipeline"], 1)


def test_each_rank_is_given_its_card(tmp_path):
    code = "import paddle.distributed as d; open(f'{d.get_rank()}.{d.ParallelEnv().dev_id}', 'w')"
    (tmp_path / "job.py").write_text(code)
    status, output = run(tmp_path, [*launcher(2)[:3], "--gpus=5,3", "job.py"])
    assert status == 0 and (tmp_path / "0.5").exists() and (tmp_path / "1.3").exists(), output


@pytest.mark.parametrize("call", ["recv(x, 1)", "recv(x, None)", "send(x, 1)"])
def test_waiting_for_a_rank_that_has_ended_raises_at_once(tmp_path, call):
    code = f"""
        import paddle, paddle.distributed as dist, pytest, time

        dist.init_parallel_env()
        x = paddle.full([1 << 20], dist.get_rank())
        if dist.get_rank() == 1:
            dist.isend(x, 0)
        else:
            time.sleep(0.5)
            dist.recv(x, 1)  # what it has sent still arrives
            with pytest.raises(RuntimeError, match="rank 1 is at the end of its program"):
                dist.{call}
            print("raised, after", x.sum().item())
    """
    (tmp_path / "job.py").write_text(textwrap.dedent(code))
    _, output = run(tmp_path, launcher(2, "job.py"))
    assert f"raised, after {1 << 20}" in output, output


FAILING = """
import os, signal, sys, time
from pathlib import Path
import paddle, paddle.distributed as dist

class Rows(paddle.io.Dataset):
    __len__, __getitem__ = lambda self: 100, lambda self, i: i

dist.init_parallel_env()
next(rows := iter(paddle.io.DataLoader(Rows(), num_workers=1)))
dist.barrier()
if dist.get_rank() == 1:
    Path("started").touch()
    {}
dist.all_reduce(paddle.to_tensor([1]))
Path("finished").touch()
"""


@pytest.mark.parametrize(
    "death, cause",
    [
        ("raise ValueError('bad sample')", "ValueError: bad sample"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "Rank 1 was killed by signal 9"),
        ("sys.exit(0)", "rank 1 is at the end of its program"),
    ],
    ids=["raises", "killed", "leaves early"],
)
def test_a_failing_rank_ends_the_job(tmp_path, death, cause):
    (tmp_path / "job.py").write_text(FAILING.format(death))
    status, output = run(tmp_path, launcher(2, "job.py"))
    assert status != 0 and cause in output, output
    assert not (tmp_path / "finished").exists()


def test_a_rank_that_raises_ends_a_job_of_bare_mpiexec(tmp_path):
    (tmp_path / "job.py").write_text(FAILING.format("raise ValueError('bad sample')"))
    words, env = mpiexec.command([sys.executable, "job.py"], 2)
    status, output = run(tmp_path, words, **env)
    assert status != 0 and "ValueError: bad sample" in output, output


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_stopping_the_launcher_ends_the_job(tmp_path, name):
    def stop(job):
        wait_until((tmp_path / "started").exists, 120, "the job did not start")
        os.killpg(job.pid, getattr(signal, name))

    (tmp_path / "job.py").write_text(FAILING.format("time.sleep(600)"))
    status, output = run(tmp_path, launcher(2, "job.py"), stop)
    assert status != 0 and not (tmp_path / "finished").exists(), output


def test_spawn(tmp_path):
    code = """
        import paddle, paddle.distributed as dist, pytest

        def work(base):
            dist.init_parallel_env()
            dist.all_gather_object(found := [], base / (dist.get_rank() - 1 + base))
            return found[dist.get_rank()]

        if __name__ == "__main__":
            job = dist.spawn(work, (3,), nprocs=2, join=False)
            with pytest.raises(RuntimeError, match="(?s)Rank 1 raised.*ZeroDivisionError"):
                dist.spawn(work, (0,), nprocs=2)
            assert job.join() and [queue.get() for queue in job.return_queues] == [1.5, 1]
    """
    (tmp_path / "job.py").write_text(textwrap.dedent(code))
    status, output = run(tmp_path, [sys.executable, "job.py"])
    assert status == 0, output
