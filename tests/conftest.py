import os
import random
import subprocess
import sys
import textwrap

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--generate-all", action="store_true", help="generate kernels for small tensors too"
    )
    parser.addoption("--without-llvmlite", action="store_true", help="as if it were not installed")
    parser.addoption("--programs", type=int, default=60, help="how many random programs to compile")
    parser.addoption("--fuzz-rounds", type=int, default=2, help="odd inputs for each op")
    parser.addoption("--seed", type=int, default=0, help="of those inputs")
    parser.addoption(
        "--guard-pages", choices=["before", "after"], help="make a stray access end the process"
    )
    parser.addoption("--mach-o", action="store_true", help="compile each kernel for macOS too")
    parser.addoption(
        "--registers",
        metavar="COUNTxBYTES",
        help="shape kernels for other vector registers, such as 32x64, but run them here",
    )


def verified(rewrite):
    from oarlock.ir.verify import verify

    def run(graph):
        verify(result := rewrite(graph))
        return result

    return run


def pytest_configure(config):
    if config.getoption("--without-llvmlite"):
        sys.modules["llvmlite"] = None
        from oarlock.cpu import runtime

        with pytest.warns(UserWarning, match="llvmlite cannot be imported"):
            runtime.is_available()
    from oarlock.compiler import passes

    passes.PASSES[:] = map(verified, passes.PASSES)
    if config.getoption("--mach-o") or config.getoption("--guard-pages"):
        from oarlock.cpu import cache

        cache.fingerprint = lambda: None  # these change kernels, so a name no longer finds one
    if config.getoption("--mach-o"):
        import mach_o

        mach_o.install()
    if registers := config.getoption("--registers"):
        from oarlock.cpu import target

        count, size = map(int, registers.split("x"))
        other = target.host()._replace(registers=count, vector_bytes=size)
        target.host = lambda: other
    if config.getoption("--generate-all"):
        from oarlock.cpu import loops, selection
        from oarlock.cpu.kernels import copying

        loops.LARGE = copying.LARGE = selection.LARGE = 1
    if side := config.getoption("--guard-pages"):
        import guard_pages

        guard_pages.install(side)


@pytest.fixture(autouse=True)
def _same_random_numbers():
    """A test must not pass or fail by the draw, nor by the tests that ran before it."""
    import numpy as np

    import paddle

    paddle.seed(0)
    np.random.seed(0)
    random.seed(0)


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
