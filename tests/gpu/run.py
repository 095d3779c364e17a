"""Check the CUDA back end, on a GPU or on the stand-in for CuPy. `make test-cuda` chooses."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SUITES = ROOT.parent / "shared/seeds/run"  # Paddle's own test files, which are not ours to ship
PYTEST = [sys.executable, "-m", "pytest", "-q", "-n", "auto"]
DEMO = "import paddle, digits; paddle.set_device('gpu'); assert digits.main() > 0.95"
SPEEDS = {"large/": 1.0, "model/": 0.8, "model/ --compiled": 1.2}
GPU_SECONDS = 600


def run(*command, deadline=None, **env):
    print("$", *command, flush=True)
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    timeout = deadline and deadline - time.monotonic()
    if subprocess.run(command, cwd=ROOT, env=os.environ | env, timeout=timeout).returncode:
        sys.exit("That step failed.")


def without_a_gpu():
    with tempfile.TemporaryDirectory() as kernels:
        env = {"PYTHONPATH": str(HERE / "standin"), "STANDIN_KERNELS": kernels}
        run(*PYTEST, HERE, **env)
        if SUITES.exists():
            run(SUITES, **env)
        run(sys.executable, HERE / "nvrtc.py", kernels)
    run(sys.executable, "benchmarks/launches.py", "--check")
    run(sys.executable, HERE / "cards.py", PYTHONPATH=str(ROOT / "benchmarks"))
    print("Passed WITHOUT a GPU: run on a stand-in, compiled by NVRTC, and counted on CuPy.")


def with_a_gpu(torch):
    if not shutil.which("compute-sanitizer"):
        sys.exit("Put the CUDA toolkit's compute-sanitizer on the PATH.")
    deadline = time.monotonic() + GPU_SECONDS
    run(*PYTEST, HERE, deadline=deadline)
    if SUITES.exists():
        run(SUITES, deadline=deadline)
    run(sys.executable, "-c", DEMO, deadline=deadline, PYTHONPATH=str(ROOT / "examples"))
    sanitizer = "compute-sanitizer --error-exitcode 1 --target-processes all".split()
    tests = HERE / "test_table.py", HERE / "test_training.py"
    run(*sanitizer, *PYTEST, *tests, "--without-pool", deadline=deadline)
    compare = [sys.executable, "benchmarks/compare.py", "--gpu", "--torch", torch]
    for rows, mean in SPEEDS.items():
        run(*compare, "--mean", str(mean), "--only", *rows.split(), deadline=deadline)
    print("Passed WITH a GPU: tests, the demo, compute-sanitizer and the benchmark.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", metavar="PYTHON", help="with PyTorch; asks for the GPU's part")
    torch = parser.parse_args().torch
    with_a_gpu(torch) if torch else without_a_gpu()
