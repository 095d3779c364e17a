"""Jobs of several processes. Each launch runs many checks, from the scripts in `tests/ranks`."""

import os
import shlex
import shutil
import signal
import subprocess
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


ADDRESSES = ["10.77.0.1", "10.77.0.2"]


@pytest.fixture
def machines():
    """The names of two new network namespaces, joined to each other and to nothing else."""
    if not (shutil.which("ip") and shutil.which("unshare")):
        pytest.skip("needs the programs ip and unshare")
    names = [f"oarlock-{os.getpid()}-{address}" for address in ADDRESSES]
    if subprocess.run(["ip", "netns", "add", names[0]], capture_output=True).returncode:
        pytest.skip("needs the right to make network namespaces")
    lines = [
        f"netns add {names[1]}",
        f"link add wire netns {names[0]} type veth peer name wire netns {names[1]}",
    ]
    for name, address in zip(names, ADDRESSES):
        steps = f"address add {address}/24 dev wire", "link set wire up", "link set lo up"
        lines += [f"-n {name} {step}" for step in steps]
    try:
        for line in lines:
            subprocess.run(["ip", *line.split()], check=True)
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_two_machines_over_tcp(tmp_path, machines):
    shell = tmp_path / "remote-shell"  # in place of ssh, with a host name for each namespace
    shell.write_text(
        '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nhost=$1; shift\n'
        f'exec ip netns exec oarlock-{os.getpid()}-$host unshare --uts sh -c "hostname $host; $*"\n'
    )
    shell.chmod(0o755)
    env = {"OMPI_MCA_plm_rsh_agent": str(shell), "HYDRA_LAUNCHER_EXEC": str(shell)}
    env |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "UCX_TLS": "self,tcp"}
    checks = "data_parallel", "sync_batch_norm", "tensor_parallel"
    options = "--nnodes=2", f"--ips={','.join(ADDRESSES)}", f"--master={ADDRESSES[0]}:6070"
    command = " ".join(map(shlex.quote, launcher(1, *options, RANKS / "training.py", *checks)))

    status, output = run(tmp_path, [shell, ADDRESSES[1], command], **env)
    assert status == 0 and "The first machine starts" in output, output
    passes(tmp_path, [shell, ADDRESSES[0], command], 2, **env)
    counter = ["cat", "/sys/class/net/wire/statistics/rx_packets"]
    assert int(subprocess.check_output(["ip", "netns", "exec", machines[1], *counter])) > 500
