import os
import subprocess
import sys
import textwrap

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--generate-all", action="store_true", help="generate kernels for small tensors too"
    )


def pytest_configure(config):
    if config.getoption("--generate-all"):
        from oarlock.cpu import loops
        from oarlock.cpu.kernels import copying, selection

        loops.LARGE = copying.LARGE = selection.LARGE = 1


@pytest.fixture
def in_child(tmp_path):
    """Run code in a fresh interpreter, with extra environment variables, and return its output."""

    def run(code, **env):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            capture_output=True,
            text=True,
            timeout=300,
            cwd=tmp_path,
            env=os.environ | {name: str(value) for name, value in env.items()},
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout.strip()

    return run
