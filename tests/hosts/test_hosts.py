"""The manual's recipe for several machines, over ssh and TCP. It needs root."""

import subprocess
import sys
import time

import pytest
from jobs import RANKS, passes, run, wait_until

TIMEOUT = 6  # seconds
GRACE = 10  # for MPI to wind the job up


def launch(hosts, on, *words):
    ips = ",".join(host.address for host in hosts)
    return hosts[on].command(
        sys.executable, "-m", "paddle.distributed.launch", f"--ips={ips}", *words
    )


def test_training_across_two_hosts(tmp_path, hosts):
    words = "--nproc_per_node=2", RANKS / "training.py", "data_parallel", "tensor_parallel"
    status, output = run(tmp_path, launch(hosts, 1, *words))
    assert status == 0 and "The first machine starts" in output, output
    passes(tmp_path, launch(hosts, 0, *words), 4)
    passes(tmp_path, launch(hosts, 0, RANKS / "spreading.py", "resume", "pipeline"), 2)
    counter = hosts[1].command("cat", "/sys/class/net/wire/statistics/rx_packets")
    assert int(subprocess.check_output(counter)) > 500


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        # MPI's words depend on whether ssh or its daemon goes first. Both name the host.
        (lambda host: host.kill(), "{address}"),
        (lambda host: host.ip("link set wire down"), f"did not answer within {TIMEOUT} s"),
    ],
    ids=["the host dies", "the link is cut"],
)
def test_a_failure_ends_the_job_which_then_resumes(tmp_path, hosts, harm, cause):
    command, harmed = launch(hosts, 0, RANKS / "lasting.py"), []
    cause = cause.format(address=hosts[1].address)

    def meanwhile(job):
        wait_until((tmp_path / "under way").exists, 60, "training did not start")
        harm(hosts[1])
        harmed.append(time.monotonic())
        job.wait(TIMEOUT + GRACE)

    status, output = run(tmp_path, command, meanwhile, OARLOCK_TIMEOUT=str(TIMEOUT))
    assert status != 0 and cause in output, output
    assert time.monotonic() - harmed[0] < TIMEOUT + GRACE

    hosts[1].kill()
    hosts[1].ip("link set wire up")
    hosts[1].boot()
    output = passes(tmp_path, command, 2)
    assert "resumed after step" in output and cause not in output, output
