import os
import subprocess
import sys
import textwrap

import pytest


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
